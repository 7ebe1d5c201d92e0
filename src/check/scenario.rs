//! The ways in which a write can go wrong, as data.

use clap::builder::PossibleValue;

use super::writes::Write;
use crate::value::choice;
use crate::value::idempotency::Phase;

choice! {
    Scenario {
        Unavailable = "unavailable",
        RateLimited = "rate_limited",
        GatewayError = "gateway_error",
        LostResponse = "lost_response",
        /// curl, Go and Java resend once by themselves, which hides a bad retry loop.
        LostTwice = "lost_twice",
        /// An SDK's own retries hide a bad loop around them.
        LostAlways = "lost_always",
        CutResponse = "cut_response",
        Timeout = "timeout",
        InFlight = "in_flight",
        Restart = "restart",
        // `--thorough` adds those from here on.
        Committed500 = "committed_500",
        Committed503 = "committed_503",
        Committed504 = "committed_504",
        Stall = "stall",
        InFlightFails = "in_flight_fails",
        KilledEarly = "killed_early",
        RestartExpired = "restart_expired",
        TwoCopies = "two_copies",
        RunAgain = "run_again",
        WebhookTwice = "webhook_twice",
    }
}

/// What a scenario does to a request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Injection {
    /// An answer with this status.
    Error(u16),
    Close,
    Cut,
    /// No answer comes until the client has stopped waiting.
    Silence,
    /// Half an answer comes, and no more until the client has stopped waiting.
    Stall,
    /// The connection closes, and the request waits for its retry. Then it commits, or it fails.
    Detach {
        commits: bool,
    },
    /// The program is killed while it waits, and started again.
    Kill,
    /// The request waits for the other copy's.
    Meet,
}

impl Scenario {
    pub fn story(self) -> &'static str {
        match self {
            Self::Unavailable => "503 before it starts",
            Self::RateLimited => "429 before it starts",
            Self::GatewayError => "commits, then 502",
            Self::LostResponse => "commits, then the connection closes",
            Self::LostTwice => "the same, twice running",
            Self::LostAlways => "every answer under its key is lost",
            Self::CutResponse => "commits, and half the body arrives",
            Self::Timeout => "commits, and no answer comes",
            Self::InFlight => "the connection closes while it runs",
            Self::Restart => "commits, then the program is killed",
            Self::Committed500 => "commits, then 500",
            Self::Committed503 => "commits, then 503",
            Self::Committed504 => "commits, then 504",
            Self::Stall => "commits, and the body stalls halfway",
            Self::InFlightFails => "its retry gets the 409, and then it fails",
            Self::KilledEarly => "the program is killed before it commits",
            Self::RestartExpired => "as restart, after the authorization has expired",
            Self::TwoCopies => "two copies of the program send it at once",
            Self::RunAgain => "(whole run) the program succeeds, and is run again",
            Self::WebhookTwice => "(whole run) each webhook is delivered twice",
        }
    }

    pub fn is_thorough(self) -> bool {
        self > Self::Restart
    }

    /// When it meets a write, and what it does. `None` if it is about the whole run.
    pub fn on_a_write(self) -> Option<(Phase, Injection)> {
        use Phase::{AfterCommit, Before, InFlight};
        Some(match self {
            Self::Unavailable => (Before, Injection::Error(503)),
            Self::RateLimited => (Before, Injection::Error(429)),
            Self::GatewayError => (AfterCommit, Injection::Error(502)),
            Self::LostResponse | Self::LostTwice | Self::LostAlways => {
                (AfterCommit, Injection::Close)
            }
            Self::CutResponse => (AfterCommit, Injection::Cut),
            Self::Timeout => (AfterCommit, Injection::Silence),
            Self::InFlight => (InFlight, Injection::Detach { commits: true }),
            Self::Restart | Self::RestartExpired => (AfterCommit, Injection::Kill),
            Self::Committed500 => (AfterCommit, Injection::Error(500)),
            Self::Committed503 => (AfterCommit, Injection::Error(503)),
            Self::Committed504 => (AfterCommit, Injection::Error(504)),
            Self::Stall => (AfterCommit, Injection::Stall),
            Self::InFlightFails => (InFlight, Injection::Detach { commits: false }),
            Self::KilledEarly => (Before, Injection::Kill),
            Self::TwoCopies => (Before, Injection::Meet),
            Self::RunAgain | Self::WebhookTwice => return None,
        })
    }

    /// How many attempts at a write it meets, at most.
    pub fn attempts(self) -> usize {
        match self {
            Self::LostTwice | Self::TwoCopies => 2,
            Self::LostAlways => 8,
            _ => 1,
        }
    }

    /// Why it cannot be tried on this write. The text follows the scenario's name.
    pub fn unmet_need(self, write: &Write) -> Option<&'static str> {
        match self {
            Self::InFlight | Self::InFlightFails if write.request.key.is_none() => {
                Some("needs a write that has a key")
            }
            Self::RestartExpired if !write.has_open_authorization => {
                Some("needs an authorization that is still open after the write")
            }
            _ => None,
        }
    }
}

impl clap::ValueEnum for Scenario {
    fn value_variants<'a>() -> &'a [Self] {
        Self::ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.word()).help(self.story()))
    }
}
