//! Why a proxy answers a request itself, and the words in which it does.

use hyper::StatusCode;
use hyper::header::{CONTENT_TYPE, HeaderValue, RETRY_AFTER};
use serde_json::json;

use super::answer::Answer;
use crate::check::history::{Handling, ProxyError, Refusal, RefusalKind};
use crate::check::provider::{ErrorKind, Provider};
use crate::check::recorder::InjectedError;
use crate::value::{KeyResult, Object, RequestId};

#[derive(Clone)]
pub enum Problem {
    MalformedKey,
    ReusedKey,
    InFlight,
    Injected(InjectedError),
    Proxy(ProxyError),
}

impl Problem {
    /// In the upstream's words where it could have said so itself, and otherwise in semel's.
    pub fn answer(&self, provider: &Provider, request_id: RequestId, in_xml: bool) -> Answer {
        let kind = match self {
            Self::MalformedKey => ErrorKind::MalformedKey,
            Self::ReusedKey => ErrorKind::ChangedRequest,
            Self::InFlight => ErrorKind::ConcurrentRequest,
            Self::Injected(InjectedError { status: 429, .. }) => ErrorKind::RateLimited,
            Self::Injected(InjectedError { status: 500.., .. }) => ErrorKind::ServerError,
            // A provider's file has no words for other refusals.
            Self::Injected(error) => {
                let answer = self.own_error(error.status, "The request was refused.", request_id);
                return self.with_wait(answer);
            }
            Self::Proxy(error) => {
                let (status, message) = in_words(error);
                return self.own_error(status, &message, request_id);
            }
        };
        let canned = provider.error(kind);
        let status = match self {
            Self::Injected(error) if kind == ErrorKind::ServerError => error.status,
            _ => canned.status_or(kind.usual_status()),
        };
        let scope = Object::from_iter([("status".to_owned(), status.into())]);
        let mut answer = Answer { status, ..Answer::default().with(canned, &scope) };
        // A provider's own errors stand. The IETF's give way to the API's media type.
        let media_type = answer.headers.get(CONTENT_TYPE);
        if in_xml && media_type.is_some_and(|named| named == "application/problem+json") {
            answer = answer.with_body("text/xml", xml_error(status));
        }
        self.with_wait(answer)
    }

    fn with_wait(&self, mut answer: Answer) -> Answer {
        if let &Self::Injected(InjectedError { retry_after_seconds: Some(seconds), .. }) = self {
            answer.headers.insert(RETRY_AFTER, seconds.into());
        }
        answer
    }

    fn own_error(&self, status: u16, message: &str, request_id: RequestId) -> Answer {
        let (code, kind) = self.code();
        let retryable = kind == RefusalKind::Temporary;
        let body = json!({"error": {
            "code": code, "message": message, "retryable": retryable, "details": {},
            "request_id": request_id,
        }});
        let mut answer = Answer::json(status, &body);
        let should_retry = HeaderValue::from_static(if retryable { "true" } else { "false" });
        answer.headers.insert("x-should-retry", should_retry);
        answer.headers.extend(retryable.then_some((RETRY_AFTER, 1.into())));
        answer
    }

    /// Its record in the history. `status` is that of its answer.
    pub fn handling(self, status: u16) -> Handling {
        let (code, kind) = self.code();
        let (result, proxy_error) = match self {
            Self::ReusedKey => (KeyResult::Reused, None),
            Self::InFlight => (KeyResult::InFlight, None),
            Self::Proxy(error) => (KeyResult::Refused, Some(error)),
            Self::MalformedKey | Self::Injected(_) => (KeyResult::Refused, None),
        };
        let refusal = Some(Refusal { kind, code: Some(code.into()) });
        Handling { refusal, proxy_error, ..Handling::new(status, result) }
    }

    /// What the journal and the reports call it.
    fn code(&self) -> (&'static str, RefusalKind) {
        use RefusalKind::{BadKey, Final, Temporary};
        match self {
            Self::MalformedKey => ("idempotency_key_required", BadKey),
            Self::ReusedKey => ("idempotency_key_reused", Final),
            Self::InFlight => ("idempotency_key_in_flight", Temporary),
            Self::Injected(error) => match error.status {
                429 => ("rate_limited", Temporary),
                502 => ("bad_gateway", Temporary),
                503 => ("unavailable", Temporary),
                504 => ("gateway_timeout", Temporary),
                500.. => ("internal_error", Temporary),
                _ if error.is_temporary() => ("request_timeout", Temporary),
                _ => ("invalid_request", Final),
            },
            Self::Proxy(ProxyError::LiveCredential | ProxyError::Unreadable) => {
                ("forbidden", Final)
            }
            Self::Proxy(ProxyError::Limit(_)) => ("payload_too_large", Final),
            Self::Proxy(ProxyError::Upstream(_)) => ("bad_gateway", Temporary),
        }
    }
}

/// Its status and its message.
fn in_words(error: &ProxyError) -> (u16, String) {
    match error {
        ProxyError::LiveCredential => {
            (403, "semel never forwards a credential that looks live.".to_owned())
        }
        ProxyError::Unreadable => {
            (403, "semel forwards to a remote host only a body that it can read.".to_owned())
        }
        ProxyError::Limit(problem) => (413, format!("The request {problem}.")),
        ProxyError::Upstream(problem) => (502, format!("The upstream {problem}.")),
    }
}

/// For an API that speaks XML, and whose settings have no errors. It is in Amazon's form.
fn xml_error(status: u16) -> String {
    let reason = StatusCode::from_u16(status).ok().and_then(|code| code.canonical_reason());
    let reason = reason.unwrap_or("Error");
    let code = reason.replace(' ', "");
    let error = format!("<Error><Code>{code}</Code><Message>{reason}</Message></Error>");
    format!("<ErrorResponse>{error}</ErrorResponse>")
}
