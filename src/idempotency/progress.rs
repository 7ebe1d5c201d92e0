//! How far a request has come, and what its key made of it.

use crate::error::Code;
use crate::value::choice;

choice! {
    /// Where a write stands.
    Phase {
        /// Its key is not yet claimed.
        Before = "before",
        /// Its key is claimed and nothing is committed.
        InFlight = "in_flight",
        /// Its answer is ready and not yet sent.
        AfterCommit = "after_commit",
    }
}

choice! {
    /// What became of a request.
    KeyResult as "Fate" {
        Fresh = "fresh",
        Replay = "replay",
        Reused = "reused",
        InFlight = "in_flight",
        Refused = "refused",
    }
}

impl KeyResult {
    pub fn of_error(code: Code) -> Self {
        match code {
            Code::QuattrinoKeyReuse | Code::DelivrKeyReused => Self::Reused,
            Code::QuattrinoInFlight | Code::DelivrInFlight => Self::InFlight,
            _ => Self::Refused,
        }
    }
}
