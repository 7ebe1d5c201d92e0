//! Faults and holds, as a Rust test describes them.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// What a [`Fault`] does to a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// Answers with this status, from 400 to 599.
    Error(u16),
    /// Closes the connection without sending a byte.
    Close,
    /// Resets the TCP connection.
    Reset,
    /// Sends the headers and half the body. Only after the commit.
    Cut,
    /// Waits, 60 seconds at most, and then goes on.
    Delay(Duration),
    /// Parks the request until it is [released](crate::Organization::release).
    Hold,
    /// Sends the headers and half the body, and then nothing until the client hangs up, for 60
    /// seconds at most. Only after the commit.
    Stall,
    /// Delivers the next webhook twice. Only after the commit.
    RepeatWebhook,
    /// Delivers the next webhook after the one that follows it. Only after the commit.
    ReorderWebhook,
}

/// A fault to [arm](crate::Organization::arm). Unless told otherwise, it meets the next write.
///
/// ```
/// use semel::{Action, Fault};
///
/// let sandbox = semel::Sandbox::start()?;
/// sandbox.arm(Fault::after_commit(Action::Close).path("/api/v1/authorize").times(2))?;
/// // A fault that never fired proves nothing.
/// assert!(!sandbox.verdict()?.passed());
/// # Ok::<(), semel::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Fault(pub(super) Value);

impl Fault {
    /// Strikes before the request's key is claimed.
    pub fn before(action: Action) -> Self {
        Self::new("before", action)
    }

    /// Strikes while the key is claimed and nothing is committed.
    pub fn in_flight(action: Action) -> Self {
        Self::new("in_flight", action)
    }

    /// Strikes when the answer is ready and not yet sent.
    pub fn after_commit(action: Action) -> Self {
        Self::new("after_commit", action)
    }

    /// Meets only this method.
    pub fn method(self, method: &str) -> Self {
        self.with("method", method)
    }

    /// Meets only this path, in which `*` stands for one segment.
    pub fn path(self, path: &str) -> Self {
        self.with("path", path)
    }

    /// Meets only requests with this `Idempotency-Key`.
    pub fn key(self, key: &str) -> Self {
        self.with("key", key)
    }

    /// Lets this many matching requests pass first.
    pub fn skip(self, requests: u32) -> Self {
        self.with("skip", requests)
    }

    /// Fires this many times.
    pub fn times(self, times: u32) -> Self {
        self.with("times", times)
    }

    /// The wait that an [`Action::Error`] asks for.
    pub fn retry_after_seconds(self, seconds: u32) -> Self {
        self.with("retry_after_seconds", seconds)
    }

    fn new(when: &str, action: Action) -> Self {
        Self(match action {
            Action::Error(status) => json!({"do": "error", "status": status}),
            Action::Close => json!({"do": "close"}),
            Action::Reset => json!({"do": "reset"}),
            Action::Cut => json!({"do": "cut"}),
            Action::Delay(delay) => json!({"do": "delay", "delay_ms": delay.as_millis() as f64}),
            Action::Hold => json!({"do": "hold"}),
            Action::Stall => json!({"do": "stall"}),
            Action::RepeatWebhook => json!({"do": "repeat_webhook"}),
            Action::ReorderWebhook => json!({"do": "reorder_webhook"}),
        })
        .with("when", when)
    }

    fn with(mut self, member: &str, value: impl Into<Value>) -> Self {
        self.0[member] = value.into();
        self
    }
}

/// A request that an [`Action::Hold`] has parked.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Hold {
    /// What a release names it by.
    pub hold_id: String,
    /// The request's method.
    pub method: String,
    /// The request's path.
    pub path: String,
    /// The request's `Idempotency-Key`.
    pub key: Option<String>,
}

/// What a held request does once it is released.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Release {
    /// Goes on as if nothing had happened.
    Continue,
    /// Answers 503.
    Error,
    /// Closes the connection without sending a byte.
    Close,
}
