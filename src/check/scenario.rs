//! The ways in which a write can go wrong.

use clap::builder::PossibleValue;

use super::writes::Write;
use crate::value::choice;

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
    }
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
        }
    }

    /// Without a key there is no claim for a retry to meet.
    pub fn applies_to(self, write: &Write) -> bool {
        self != Self::InFlight || write.request.key.is_some()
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
