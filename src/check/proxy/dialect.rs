//! Dialects: all that differs between one upstream's idempotency keys and another's, as data.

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
    /// Whether the API's own SDKs raise an error, and do not retry, when half an answer arrives.
    pub sdks_give_up_on_cut_answers: bool,
    /// A header that names an account, where each account has keys of its own.
    pub account_header: Option<&'static str>,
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
    sdks_give_up_on_cut_answers: false,
    account_header: None,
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
    sdks_give_up_on_cut_answers: true,
    account_header: Some("stripe-account"),
    // Authentication, conflicts and rate limits are answered before an endpoint begins.
    unstored_statuses: &[401, 409, 429],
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
    // A lock timeout is the 429 that Stripe asks its SDKs to retry. It names no wait.
    rate_limited: ErrorAnswer {
        status: 429,
        headers: &[("stripe-should-retry", "true")],
        body: r#"{"error":{"type":"invalid_request_error","code":"lock_timeout",
                "message":"Another request is using this object. Try again."}}"#,
    },
    server_error: r#"{"error":{"type":"api_error","message":"The server could not answer."}}"#,
};

/// An API that has no keys.
static NONE: Dialect = Dialect { name: "none", methods: &[], ..IETF };
