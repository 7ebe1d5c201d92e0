//! The ways in which `semel check-server` tries a server.

use clap::builder::PossibleValue;

use crate::value::choice;

choice! {
    /// In the order in which they run. Those that can leave a server broken come last.
    Scenario {
        Repeat = "repeat",
        Concurrent = "concurrent",
        ChangedBody = "changed_body",
        Reformatted = "reformatted",
        OtherCaller = "other_caller",
        LongKeys = "long_keys",
        HangUp = "hang_up",
        Crash = "crash",
    }
}

impl Scenario {
    /// What is sent, for the report's table.
    pub fn story(self) -> &'static str {
        match self {
            Self::Repeat => "the same request again",
            Self::Concurrent => "many copies at once, in several rounds",
            Self::ChangedBody => "the same key, with one value changed",
            Self::Reformatted => "the same JSON, with other spacing and member order",
            Self::OtherCaller => "the same key, from another caller",
            Self::LongKeys => "long keys that differ only at the end",
            Self::HangUp => "the client hangs up, then retries",
            Self::Crash => "the server is killed and restarted, then the client retries",
        }
    }
}

impl clap::ValueEnum for Scenario {
    fn value_variants<'a>() -> &'a [Self] {
        Self::ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.word()))
    }
}
