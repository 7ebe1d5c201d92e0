//! What a target did with a request.

use std::borrow::Cow;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::value::KeyResult;

/// It tells of the answer that the target had ready, whatever a fault then did to it.
#[derive(Clone, Serialize, Deserialize, Default)]
pub struct Handling {
    pub status: u16,
    pub result: KeyResult,
    pub refusal: Option<Refusal>,
    pub committed: Committed,
    /// The id of what the answer tells of.
    pub subject: Option<String>,
    /// The ids in the answer, which the client may use in later requests to an upstream.
    pub ids: Vec<String>,
    /// With the API's own word for it.
    pub decision: Option<(Decision, Cow<'static, str>)>,
    /// How the decision's subject stood at the time, also on a replay, with the API's own word.
    pub standing: Option<(Standing, Cow<'static, str>)>,
    /// Whether it may have freed money, so that a request that was over a limit may now pass.
    pub frees_money: bool,
    /// For a report of a payment above what was granted: how much above, with its currency.
    pub overspent: Option<String>,
    /// The amount of the payment that an upstream's answer tells of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub amount: Option<String>,
    /// Whether the stub had to guess the answer.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_a_guess: bool,
    /// The start of an upstream's error body.
    pub error: Option<String>,
    /// How long an upstream took over it.
    pub upstream_took: Duration,
    pub proxy_error: Option<ProxyError>,
}

impl Handling {
    /// An answer that says nothing more.
    pub fn new(status: u16, result: KeyResult) -> Self {
        Self { status, result, ..Self::default() }
    }

    pub fn decision(&self) -> Option<Decision> {
        self.decision.as_ref().map(|(decision, _)| *decision)
    }

    pub fn standing(&self) -> Option<Standing> {
        self.standing.as_ref().map(|(standing, _)| *standing)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Default)]
#[serde(rename_all = "snake_case")]
pub enum Committed {
    #[default]
    Nothing,
    /// Only its key is new.
    Key,
    /// Its key is new, but the API knew the work by something else, and gave what it had made.
    Recognized,
    /// An effect that does no harm if it is repeated.
    Change,
    /// An effect that must not happen twice.
    Creation,
}

impl Committed {
    pub fn is_effect(self) -> bool {
        matches!(self, Self::Change | Self::Creation)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Refusal {
    pub kind: RefusalKind,
    /// semel's name for it. An upstream's refusal has none.
    pub code: Option<Cow<'static, str>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RefusalKind {
    /// The same request can succeed later.
    Temporary,
    /// The same request will be refused again.
    Final,
    /// The key is missing or malformed.
    BadKey,
    /// An upstream's refusal, which may be of any of those kinds.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Granted,
    Denied,
    /// Denied for want of money, which the client itself can free.
    OverLimit,
    AwaitsApproval,
    NeedsInformation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// For the owner's approval or answer.
    Waiting,
    /// Its outcome has been reported.
    Reported,
    Other,
}

/// What kept a proxy from handling a request as the API would. It is no fault of the retry logic.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProxyError {
    /// The text continues a sentence that starts with "The upstream".
    Upstream(String),
    /// The text continues a sentence that starts with the request.
    Limit(String),
    LiveCredential,
    /// Its body could hide a live credential, and its upstream is not on loopback.
    Unreadable,
}

/// Whether an answer says that its request was carried out. A web form says so with a redirect.
pub fn is_done(method: &str, status: u16) -> bool {
    matches!(status, 200..300 | 303) || (method == "POST" && matches!(status, 301 | 302))
}
