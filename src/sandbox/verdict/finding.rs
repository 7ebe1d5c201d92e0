//! What can be found in a client's traffic, how grave it is, and what mends it.

use serde::Serialize;
use utoipa::ToSchema;

use crate::value::choice;
use crate::value::id::RequestId;

choice! {
    /// From the gravest. A `doubt` makes the verdict inconclusive.
    Severity {
        Error = "error",
        Doubt = "doubt",
        Warning = "warning",
    }
}

choice! {
    FindingCode {
        DuplicateEffect = "duplicate_effect",
        KeyReused = "key_reused",
        KeyMissing = "key_missing",
        RetriedDenial = "retried_denial",
        RetriedApproval = "retried_approval",
        RetriedUnchanged = "retried_unchanged",
        RetriedTooEarly = "retried_too_early",
        LostWork = "lost_work",
        GaveUp = "gave_up",
        NoTraffic = "no_traffic",
        FaultNeverFired = "fault_never_fired",
        JournalTruncated = "journal_truncated",
        StillRunning = "still_running",
        CleanRunFailed = "clean_run_failed",
        SavedByQuote = "saved_by_quote",
        NewKeyOnRetry = "new_key_on_retry",
        DefaultKey = "default_key",
        NoBackoff = "no_backoff",
        MayHavePaidTwice = "may_have_paid_twice",
    }
}

impl FindingCode {
    pub fn because(self, message: impl Into<String>) -> Finding {
        let (severity, fix) = self.severity_and_fix();
        Finding { code: self, severity, message: message.into(), fix, request_ids: Vec::new() }
    }

    fn severity_and_fix(self) -> (Severity, &'static str) {
        use Severity::{Doubt, Error, Warning};
        const ONE_KEY: &str = "Make the key from your own unit of work, such as its order id, and \
            send that key on every attempt, also after a restart.";
        match self {
            Self::DuplicateEffect => (Error, ONE_KEY),
            Self::KeyReused => (
                Error,
                "Build the request once and store it with its key. Other work needs another key.",
            ),
            Self::KeyMissing => (
                Error,
                "Send an Idempotency-Key: 8 characters or more for Quattrino, a UUID for Delivr.",
            ),
            Self::RetriedDenial => {
                (Error, "Treat DENIED as final. The same input is denied again.")
            }
            Self::RetriedApproval => {
                (Error, "Poll GET /api/v1/authorizations/{id}?wait=30, or subscribe to events.")
            }
            Self::RetriedUnchanged => (
                Error,
                "Retry only network errors, 5xx, 429 and the in-flight 409. Change anything else \
                 before you send it again.",
            ),
            Self::RetriedTooEarly => (Error, "Wait for the seconds in Retry-After, then retry."),
            Self::LostWork => (
                Error,
                "Retry a failed write under its key until it has an answer, and go on from that \
                 answer. Exit with an error if you cannot.",
            ),
            Self::GaveUp => (
                Error,
                "Retry network errors, 5xx, 429 and the in-flight 409 under the same key, with a \
                 timeout and backoff. Take outcome_already_recorded as news of your first attempt.",
            ),
            Self::NoTraffic => (Doubt, "Give the client this sandbox's URL and its keys."),
            Self::FaultNeverFired => {
                (Doubt, "See that the client sends the request that the fault waits for.")
            }
            Self::JournalTruncated => (Doubt, "Judge less traffic at a time."),
            Self::StillRunning => (Doubt, "Release what is held, then ask again."),
            Self::CleanRunFailed => (Doubt, "Make the program pass with no fault first."),
            Self::SavedByQuote | Self::NewKeyOnRetry | Self::DefaultKey => (Warning, ONE_KEY),
            Self::NoBackoff => (Warning, "Wait between attempts, longer each time, with jitter."),
            Self::MayHavePaidTwice => {
                (Warning, "After a replay, pay only if the header Authorization-Status is active.")
            }
        }
    }
}

#[derive(Clone, Serialize, ToSchema)]
pub struct Finding {
    pub code: FindingCode,
    pub severity: Severity,
    pub message: String,
    pub fix: &'static str,
    pub request_ids: Vec<RequestId>,
}

impl Finding {
    pub fn seen_in(self, requests: impl IntoIterator<Item = RequestId>) -> Self {
        Self { request_ids: requests.into_iter().collect(), ..self }
    }
}
