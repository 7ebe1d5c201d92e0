//! What can be found in a client's traffic, how grave it is, and what mends it.

use serde::Serialize;
use utoipa::ToSchema;

use crate::value::choice;
use crate::value::id::RequestId;

choice! {
    /// From the gravest. A `doubt` makes the verdict inconclusive.
    Severity {
        Error = "error",
        Inconclusive = "doubt",
        Warning = "warning",
    }
}

choice! {
    /// Each beats those before it.
    Grade {
        Pass = "pass",
        Inconclusive = "inconclusive",
        Fail = "fail",
    }
}

impl Grade {
    pub fn of(findings: &[Finding]) -> Self {
        match findings.iter().map(|finding| finding.severity).min() {
            Some(Severity::Error) => Self::Fail,
            Some(Severity::Inconclusive) => Self::Inconclusive,
            Some(Severity::Warning) | None => Self::Pass,
        }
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
        Overspent = "overspent",
        LostWork = "lost_work",
        UnexpectedCount = "unexpected_count",
        NoTimeout = "no_timeout",
        GaveUp = "gave_up",
        VerifyFailed = "verify_failed",
        LiveCredential = "live_credential",
        UpstreamFailed = "upstream_failed",
        ProxyLimit = "proxy_limit",
        BeforeFailed = "before_failed",
        AppFailed = "app_failed",
        RunsDiffer = "runs_differ",
        MayBeDuplicate = "may_be_duplicate",
        NeverRetried = "never_retried",
        NoTraffic = "no_traffic",
        FaultNeverFired = "fault_never_fired",
        FaultMissedWrite = "fault_missed_write",
        JournalTruncated = "journal_truncated",
        StillRunning = "still_running",
        CleanRunFailed = "clean_run_failed",
        SavedByQuote = "saved_by_quote",
        NewKeyOnRetry = "new_key_on_retry",
        DefaultKey = "default_key",
        NoBackoff = "no_backoff",
        MayHavePaidTwice = "may_have_paid_twice",
        ReferencesDiffer = "references_differ",
        SharedReference = "shared_reference",
        ReplayInCleanRun = "replay_in_clean_run",
        KeyHoldsTime = "key_holds_time",
        ValuesVary = "values_vary",
        WriteNotCounted = "write_not_counted",
        NotTested = "not_tested",
        // Only `semel check-server` finds those from here on.
        ReplayDiffers = "replay_differs",
        ServerError = "server_error",
        ChangeReplayed = "change_replayed",
        ChangeExecuted = "change_executed",
        AnswerLeaked = "answer_leaked",
        KeysCollide = "keys_collide",
        KeyStuck = "key_stuck",
        RequestFailed = "request_failed",
        CountFailed = "count_failed",
        EffectsUnknown = "effects_unknown",
        OverLimit = "over_limit",
        LocationLost = "location_lost",
        ReformatRefused = "reformat_refused",
        KeysShared = "keys_shared",
        StatusDiffers = "status_differs",
    }
}

impl FindingCode {
    pub fn because(self, message: impl Into<String>) -> Finding {
        let (severity, fix) = self.severity_and_fix();
        let message = message.into();
        Finding { code: self, severity, message, fix: fix.to_owned(), request_ids: Vec::new() }
    }

    fn severity_and_fix(self) -> (Severity, &'static str) {
        use Severity::{Error, Inconclusive, Warning};
        const ONE_KEY: &str = "Make the key from your own unit of work, such as its order id, and \
            send that key on every attempt, also after a restart.";
        const BY_CALLER: &str = "Authenticate first, and store each key with its caller's id.";
        match self {
            Self::DuplicateEffect => (Error, ONE_KEY),
            Self::KeyReused => (
                Error,
                "Build the request once and store it with its key. Other work needs another key.",
            ),
            Self::KeyMissing => {
                (Error, "Send one idempotency key, in the form that the API asks for.")
            }
            Self::RetriedDenial => (Error, "Treat a denial as final."),
            Self::RetriedApproval => (Error, "Wait for the ruling on the first request."),
            Self::RetriedUnchanged => (
                Error,
                "Retry only network errors, 5xx, 429 and the in-flight 409. Change anything else \
                 before you send it again.",
            ),
            Self::RetriedTooEarly => (Error, "Wait for the seconds in Retry-After, then retry."),
            Self::Overspent => (
                Error,
                "Ask for the whole price, with tax and shipping, before you pay. If the price has \
                 risen since, cancel the authorization and ask again.",
            ),
            Self::LostWork => (
                Error,
                "Retry a failed write under its key until it has an answer, and go on from that \
                 answer. Exit with an error if you cannot.",
            ),
            Self::UnexpectedCount => (
                Error,
                "Give each piece of work a key of its own, and send it once. If this count is \
                 right, change --expect.",
            ),
            Self::NoTimeout => {
                (Error, "Put one timeout around the whole attempt, until the body has been read.")
            }
            Self::GaveUp => (
                Error,
                "Retry network errors, 5xx, 429 and the in-flight 409 under the same key, with a \
                 timeout and backoff. Take a refusal that says the work is done as news of your \
                 first attempt.",
            ),
            Self::VerifyFailed => (Error, "Read the output of the --verify command."),
            Self::LiveCredential => (
                Inconclusive,
                "Give the program a test key. Duplicates are caused on purpose here, so a live \
                 key could move real money.",
            ),
            Self::UpstreamFailed => (
                Inconclusive,
                "See that the upstream runs at that URL and answers quickly, then retry.",
            ),
            Self::ProxyLimit => (Inconclusive, "Test with less data."),
            Self::BeforeFailed => (Inconclusive, "Read the output of the --before command."),
            Self::AppFailed => (
                Inconclusive,
                "Read its output. An --app must listen on 127.0.0.1, on the port in PORT.",
            ),
            Self::MayBeDuplicate => (
                Inconclusive,
                "If it is one piece of work, send one key on every attempt.\nIf it is two, make \
                 their bodies differ. Give each test a reset or an organization of its own.",
            ),
            Self::NeverRetried => (
                Inconclusive,
                "A write with no answer may or may not have taken effect. Retry it under its key \
                 until it has an answer, or look it up.",
            ),
            Self::FaultMissedWrite => {
                (Inconclusive, "Aim the fault at the write, with `path`, `key` or `skip`.")
            }
            Self::RunsDiffer => (
                Inconclusive,
                "Make every run start from the same state: keep the program's files in \
                 SEMEL_RUN_DIR, and reset anything else with --before.",
            ),
            Self::NoTraffic => (Inconclusive, "Give the client this sandbox's URL and its keys."),
            Self::FaultNeverFired => {
                (Inconclusive, "See that the client sends the request that the fault waits for.")
            }
            Self::JournalTruncated => (Inconclusive, "Judge less traffic at a time."),
            Self::StillRunning => (Inconclusive, "Release what is held, then ask again."),
            Self::CleanRunFailed => (Inconclusive, "Make the program pass with no fault first."),
            Self::SavedByQuote | Self::NewKeyOnRetry | Self::DefaultKey => (Warning, ONE_KEY),
            Self::NoBackoff => (Warning, "Wait between attempts, longer each time, with jitter."),
            Self::MayHavePaidTwice => {
                (Warning, "After a replay, pay only if no outcome has been reported yet.")
            }
            Self::ReferencesDiffer => (
                Warning,
                "Pay under an idempotency key that is made from your order's id, so that a second \
                 run gets the first payment back and reports that one.",
            ),
            Self::SharedReference => (Warning, "Make each order once."),
            Self::ReplayInCleanRun => (
                Warning,
                "Make the key from the piece of work, such as the bill's id, and not from what \
                 several pieces have in common, such as the customer.",
            ),
            Self::KeyHoldsTime => (
                Warning,
                "Make the key from the work alone. If it needs a date, take the date that is \
                 stored with the work, and not the clock's.",
            ),
            Self::NotTested => (
                Warning,
                "Give the program a shorter timeout for the check, or raise --patience above it.",
            ),
            Self::ValuesVary => (
                Warning,
                "If that is meant, list them under `ignore` for this upstream in --config. If an \
                 amount is among them, make it the same in every run.",
            ),
            Self::WriteNotCounted => {
                (Warning, "If this write should succeed, make the upstream accept it.")
            }
            Self::ReplayDiffers => {
                (Error, "Store the first answer's status and body, and send those to each retry.")
            }
            Self::ServerError => {
                (Error, "Answer 409 while another request holds the key, or wait and replay.")
            }
            Self::ChangeReplayed | Self::ChangeExecuted => (
                Error,
                "Look a request up by its caller and key alone. Store a hash of its method, path \
                 and body with the key, and refuse a request whose hash differs.",
            ),
            Self::AnswerLeaked => (Error, BY_CALLER),
            Self::KeysShared => (Warning, BY_CALLER),
            Self::KeysCollide => {
                (Error, "Store the whole key or its hash, or refuse a key that is too long.")
            }
            Self::KeyStuck => (
                Error,
                "Hold the key in the transaction that does the work, so that both end together.\n\
                 Let a claim on a key expire. If yours does, raise --patience above that time.",
            ),
            Self::RequestFailed => (
                Inconclusive,
                "Give a request that succeeds under every fresh key, and try it with curl first.",
            ),
            Self::CountFailed => {
                (Inconclusive, "Run the --count command by hand, and read its output.")
            }
            Self::EffectsUnknown => (
                Inconclusive,
                "Pass --count with a command that prints the number of effects so far.",
            ),
            Self::OverLimit => (Inconclusive, "Run fewer scenarios at a time, with --only."),
            Self::LocationLost => (Warning, "Store the Location header with the answer."),
            Self::ReformatRefused => (
                Warning,
                "Hash the parsed JSON with its members sorted, and not its bytes. A client may \
                 build its body anew for a retry.",
            ),
            Self::StatusDiffers => (
                Warning,
                "Answer with that status, since clients decide by it whether to retry.\n\
                 Name your API's own rules with --dialect.",
            ),
        }
    }
}

/// How findings are mended at one API, in that API's own words.
pub type Advice = &'static [(FindingCode, &'static str)];

#[derive(Clone, Serialize, ToSchema)]
pub struct Finding {
    pub code: FindingCode,
    pub severity: Severity,
    pub message: String,
    /// Where there is more than one way, each has a line of its own.
    pub fix: String,
    pub request_ids: Vec<RequestId>,
}

impl Finding {
    pub fn seen_in(self, requests: impl IntoIterator<Item = RequestId>) -> Self {
        Self { request_ids: requests.into_iter().collect(), ..self }
    }

    pub fn into_warning(self) -> Self {
        Self { severity: Severity::Warning, ..self }
    }

    pub fn into_error(self) -> Self {
        Self { severity: Severity::Error, ..self }
    }

    /// A fix that was written for this very case stays.
    pub fn advised(self, advice: Advice) -> Self {
        match advice.iter().find(|(code, _)| *code == self.code) {
            Some((code, fix)) if self.fix == code.severity_and_fix().1 => self.fixed_by(*fix),
            _ => self,
        }
    }

    /// Adds another way to mend it.
    pub fn or(self, way: impl std::fmt::Display) -> Self {
        Self { fix: format!("{}\n{way}", self.fix), ..self }
    }

    /// For a case in which the code's usual fix is not the right one.
    pub fn fixed_by(self, fix: impl Into<String>) -> Self {
        Self { fix: fix.into(), ..self }
    }
}
