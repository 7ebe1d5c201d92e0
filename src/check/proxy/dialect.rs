//! Dialects: all that differs between one upstream's idempotency keys and another's, as data.

use crate::check::FindingCode;
use crate::check::checkers::Advice;
use crate::value::KeyForm;

/// The dialects that `--dialect` offers. The first is the default.
pub static DIALECTS: &[&Dialect] = &[&IETF, &STRIPE, &NONE];

pub const WRITE_METHODS: &[&str] = &["POST", "PUT", "PATCH", "DELETE"];

type Headers = &'static [(&'static str, &'static str)];

pub struct Dialect {
    pub name: &'static str,
    /// The methods on which a key counts.
    pub methods: &'static [&'static str],
    pub key_form: KeyForm,
    /// What the API's SDKs put before a random UUID, when they make up a key.
    pub sdk_key_prefixes: &'static [&'static str],
    /// Whether its keys are written in quotes. Many servers take them bare as well, or only bare.
    pub quotes_keys: bool,
    pub advice: Advice,
    /// The statuses that leave the key free. Every other answer is stored and replayed.
    pub unstored_statuses: &'static [u16],
    /// What is added to a replay.
    pub replay_headers: Headers,
    pub error_media_type: &'static str,
    pub malformed_key: ErrorAnswer,
    pub reused_key: ErrorAnswer,
    pub in_flight: ErrorAnswer,
    pub rate_limited: ErrorAnswer,
    /// The body of any 5xx.
    pub server_error: &'static str,
}

#[derive(Clone, Copy)]
pub struct ErrorAnswer {
    pub status: u16,
    pub headers: Headers,
    pub body: &'static str,
}

/// The IETF's draft-ietf-httpapi-idempotency-key-header.
static IETF: Dialect = Dialect {
    name: "ietf",
    methods: WRITE_METHODS,
    key_form: KeyForm::Text { least: 1, most: 255 },
    sdk_key_prefixes: &[],
    quotes_keys: true,
    advice: &[],
    // The draft replays a completed operation, "success or an error". These say that none began.
    unstored_statuses: &[401, 408, 429, 503],
    replay_headers: &[("idempotent-replayed", "true")],
    error_media_type: "application/problem+json",
    malformed_key: ErrorAnswer {
        status: 400,
        headers: &[],
        body: r#"{"title":"Idempotency-Key is malformed","status":400}"#,
    },
    reused_key: ErrorAnswer {
        status: 422,
        headers: &[],
        body: r#"{"title":"Idempotency-Key is already used","status":422}"#,
    },
    in_flight: ErrorAnswer {
        status: 409,
        headers: &[],
        body: r#"{"title":"A request is outstanding for this Idempotency-Key","status":409}"#,
    },
    rate_limited: ErrorAnswer {
        status: 429,
        headers: &[("retry-after", "1")],
        body: r#"{"title":"Too Many Requests","status":429}"#,
    },
    server_error: r#"{"title":"The server could not answer"}"#,
};

/// Stripe's API v1: docs.stripe.com/api/idempotent_requests and docs.stripe.com/error-low-level.
static STRIPE: Dialect = Dialect {
    name: "stripe",
    methods: &["POST"],
    key_form: KeyForm::Text { least: 1, most: 255 },
    sdk_key_prefixes: &["stripe-node-retry-"],
    quotes_keys: false,
    advice: &[
        (
            FindingCode::DuplicateEffect,
            "Make the key from your own unit of work, such as its order id, and pass it to each \
             call of Stripe's SDK, as idempotency_key (idempotencyKey in Node).",
        ),
        (
            FindingCode::GaveUp,
            "Give Stripe's SDK max_network_retries (maxNetworkRetries in Node). It does not retry \
             a 429 or an answer that breaks off, so catch those, and call again with the same key.",
        ),
    ],
    // Invalid parameters, authentication, conflicts and rate limits are answered before an endpoint
    // begins.
    unstored_statuses: &[400, 401, 409, 429],
    replay_headers: &[("idempotent-replayed", "true"), ("stripe-should-retry", "false")],
    error_media_type: "application/json",
    malformed_key: ErrorAnswer {
        status: 400,
        headers: &[],
        body: r#"{"error":{"type":"invalid_request_error",
                "message":"An idempotency key has 255 characters at most."}}"#,
    },
    reused_key: ErrorAnswer {
        status: 400,
        headers: &[("stripe-should-retry", "false")],
        body: r#"{"error":{"type":"idempotency_error","message":
                "Keys for idempotent requests can only be used with the same parameters they were first used with."}}"#,
    },
    in_flight: ErrorAnswer {
        status: 409,
        headers: &[],
        body: r#"{"error":{"type":"invalid_request_error","code":"idempotency_key_in_use",
                "message":"There is currently another in-progress request using this Idempotent Key."}}"#,
    },
    // It names no wait. Stripe's SDKs retry only the 429 of a lock timeout, and leave this one to
    // the program: docs.stripe.com/rate-limits.
    rate_limited: ErrorAnswer {
        status: 429,
        headers: &[("stripe-rate-limited-reason", "global-rate")],
        body: r#"{"error":{"type":"invalid_request_error","code":"rate_limit",
                "message":"Too many requests were made in a short time."}}"#,
    },
    server_error: r#"{"error":{"type":"api_error","message":"The server could not answer."}}"#,
};

/// An API that has no keys.
static NONE: Dialect = Dialect {
    name: "none",
    methods: &[],
    advice: &[
        (FindingCode::GaveUp, LOOK_UP),
        (FindingCode::LostWork, LOOK_UP),
        (FindingCode::NeverRetried, LOOK_UP),
    ],
    ..IETF
};

const LOOK_UP: &str = "After a network error or a 5xx, look the write up, and send it again if it \
    is not there. Exit with an error if you cannot tell.";
