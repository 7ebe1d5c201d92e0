//! Dialects: all that differs between one API's idempotency keys and another's, as data.
//!
//! semel's own APIs speak Quattrino's and Delivr's. The proxy speaks those in [`FOR_UPSTREAMS`].

use crate::accounts::Actor;
use crate::error::Code;
use crate::value::clock::DAY_SECONDS;

/// The dialects that `--dialect` offers. The first is the default.
pub static FOR_UPSTREAMS: &[&Dialect] = &[&IETF, &STRIPE, &NONE];

type Headers = &'static [(&'static str, &'static str)];

pub struct Dialect {
    pub name: &'static str,
    /// Its mark in the file. Keys with different tags never meet.
    pub tag: &'static str,
    /// The methods on which a key counts.
    pub methods: &'static [&'static str],
    /// What a key looks like, in words.
    pub form: &'static str,
    /// Gives a well-formed key in the spelling under which it is stored.
    pub(super) normalize: fn(&str) -> Option<String>,
    /// What the API's SDKs put before a random UUID, when they make up a key.
    pub sdk_key_prefixes: &'static [&'static str],
    /// Whether the API's own SDKs raise an error, and do not retry, when half an answer arrives.
    pub sdks_give_up_on_cut_answers: bool,
    /// A header that names an account, where each account has keys of its own.
    pub account_header: Option<&'static str>,
    /// `None`: for ever.
    pub retention_seconds: Option<i64>,
    /// Whether an error with this status is stored and replayed. If not, the key is free again.
    pub stores_error: fn(u16) -> bool,
    pub replay_mark: ReplayMark,
    pub required: Code,
    pub reused: Code,
    pub in_flight: Code,
    /// `None`: errors travel in semel's own envelope.
    pub errors: Option<Errors>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReplayMark {
    /// `"idempotent_replay": true`
    Member,
    /// These headers.
    Headers(Headers),
}

/// An API's errors, in its own words.
#[derive(Clone, Copy)]
pub struct Errors {
    pub media_type: &'static str,
    pub malformed_key: ErrorAnswer,
    pub reused: ErrorAnswer,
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

const REPLAYED: (&str, &str) = ("idempotent-replayed", "true");

pub static QUATTRINO: Dialect = Dialect {
    name: "quattrino",
    tag: "q",
    methods: &["POST", "PUT", "PATCH", "DELETE"],
    form: "8 to 255 printable ASCII characters",
    normalize: |key| (8..=255).contains(&key.len()).then(|| key.to_owned()),
    sdk_key_prefixes: &["qtrn-", "qtrn-exec-"],
    sdks_give_up_on_cut_answers: false,
    account_header: None,
    retention_seconds: None,
    stores_error: |_| false,
    replay_mark: ReplayMark::Member,
    required: Code::QuattrinoKeyRequired,
    reused: Code::QuattrinoKeyReuse,
    in_flight: Code::QuattrinoInFlight,
    errors: None,
};

/// Quattrino's, with keys of its own, so that no agent can take a key before the owner uses it.
pub(super) static OWNER: Dialect = Dialect { tag: "o", ..QUATTRINO };

pub static DELIVR: Dialect = Dialect {
    name: "delivr",
    tag: "d",
    form: "a UUID, such as 0b9f0c4e-6f1d-4a5e-9a3c-2d7e8f1a6b42",
    normalize: |key| key.parse::<uuid::fmt::Hyphenated>().ok().map(|uuid| uuid.to_string()),
    sdk_key_prefixes: &[],
    retention_seconds: Some(DAY_SECONDS),
    replay_mark: ReplayMark::Headers(&[REPLAYED]),
    required: Code::DelivrKeyRequired,
    reused: Code::DelivrKeyReused,
    in_flight: Code::DelivrInFlight,
    ..QUATTRINO
};

/// The IETF's draft-ietf-httpapi-idempotency-key-header.
static IETF: Dialect = Dialect {
    name: "ietf",
    form: "1 to 255 printable ASCII characters",
    normalize: |key| (1..=255).contains(&key.len()).then(|| key.to_owned()),
    retention_seconds: None,
    // The draft replays a completed operation, "success or an error". These say that none began.
    stores_error: |status| !matches!(status, 401 | 408 | 429 | 503),
    errors: Some(Errors {
        media_type: "application/problem+json",
        malformed_key: ErrorAnswer {
            status: 400,
            headers: &[],
            body: r#"{"title":"Idempotency-Key is malformed","status":400}"#,
        },
        reused: ErrorAnswer {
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
    }),
    ..DELIVR
};

/// Stripe's API v1: docs.stripe.com/api/idempotent_requests and docs.stripe.com/error-low-level.
static STRIPE: Dialect = Dialect {
    name: "stripe",
    methods: &["POST"],
    sdk_key_prefixes: &["stripe-node-retry-"],
    sdks_give_up_on_cut_answers: true,
    account_header: Some("stripe-account"),
    // Authentication, conflicts and rate limits are answered before an endpoint begins.
    stores_error: |status| !matches!(status, 401 | 409 | 429),
    replay_mark: ReplayMark::Headers(&[REPLAYED, ("stripe-should-retry", "false")]),
    errors: Some(Errors {
        media_type: "application/json",
        malformed_key: ErrorAnswer {
            status: 400,
            headers: &[],
            body: r#"{"error":{"type":"invalid_request_error",
                "message":"An idempotency key has 255 characters at most."}}"#,
        },
        reused: ErrorAnswer {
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
    }),
    ..IETF
};

/// An API that has no keys.
static NONE: Dialect = Dialect { name: "none", methods: &[], ..IETF };

impl Dialect {
    pub fn spoken_by(&'static self, actor: Actor) -> &'static Self {
        if actor.is_staff() && self.tag == QUATTRINO.tag { &OWNER } else { self }
    }

    /// How this API words an error, with the media type, unless it leaves that to semel.
    pub fn error_answer(&self, code: Code) -> Option<(&'static str, ErrorAnswer)> {
        let errors = self.errors?;
        let answer = match code.status() {
            _ if code == self.required => errors.malformed_key,
            _ if code == self.reused => errors.reused,
            _ if code == self.in_flight => errors.in_flight,
            429 => errors.rate_limited,
            status @ 500.. => ErrorAnswer { status, headers: &[], body: errors.server_error },
            _ => return None,
        };
        Some((errors.media_type, answer))
    }

    /// The status with which this API answers `code`.
    pub fn status_of(&self, code: Code) -> u16 {
        self.error_answer(code).map_or(code.status(), |(_, answer)| answer.status)
    }

    /// Whether one of the API's SDKs made this key up.
    pub fn is_sdk_default(&self, key: &str) -> bool {
        let mut rests = self.sdk_key_prefixes.iter().filter_map(|prefix| key.strip_prefix(prefix));
        rests.any(|rest| rest.parse::<uuid::Uuid>().is_ok())
    }
}
