//! The ways in which `semel check-server` tries a server.

use clap::builder::PossibleValue;

use crate::value::choice;

choice! {
    /// In the order in which they run. Those that can leave a server broken come last. A
    /// story says what is sent, for the report's table.
    Scenario, story: &'static str {
        Repeat = "repeat" => "the same request again",
        Concurrent = "concurrent" => "many copies at once, in several rounds",
        ChangedBody = "changed_body" => "the same key, with one value changed",
        Reformatted = "reformatted" => "the same JSON, with other spacing and field order",
        OtherCaller = "other_caller" => "the same key, from another caller",
        LongKeys = "long_keys" => "long keys that differ only at the end",
        HangUp = "hang_up" => "the client hangs up, then retries",
        DependencyFails = "dependency_fails" => "a provider behind it fails, then the client retries",
        DependencySlow = "dependency_slow" => "a provider behind it is slow, while retries come",
        Crash = "crash" => "the server is killed and restarted, then the client retries",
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
