//! The line that each request gets in the log: who sent it, and what came of it.

use std::sync::Arc;
use std::time::Duration;

use actix_web::HttpRequest;
use actix_web::http::Method;

use super::{Hook, Reply};
use crate::service::Code;
use crate::service::accounts::Identity;
use crate::value::secrets::without_api_keys;
use crate::value::{KeyResult, RequestId};

/// How much of a path or a header is kept.
const MAX_CHARS: usize = 200;

pub fn request(
    id: RequestId,
    request: &HttpRequest,
    identity: Option<Identity>,
    reply: &Reply,
    took: Duration,
) {
    let result = match reply.result {
        KeyResult::Fresh if matches!(*request.method(), Method::GET | Method::HEAD) => "read",
        KeyResult::Reused | KeyResult::InFlight => "conflict",
        other => other.word(),
    };
    // An open console asks every second, which would bury what a sandbox's user is watching for.
    let is_console = || request.headers().get("sec-fetch-site").is_some_and(|s| s == "same-origin");
    let is_sandbox = request.app_data::<Arc<dyn Hook>>().is_some();
    let is_noise = is_sandbox && result == "read" && is_console();
    let level = if is_noise { log::Level::Debug } else { log::Level::Info };
    if !log::log_enabled!(level) {
        return;
    }
    let (organization_id, credential_id) = match identity {
        Some(Identity::Member(key)) => (key.organization.id.to_string(), key.id.to_string()),
        Some(of_the_server) => (String::new(), of_the_server.role().to_string()),
        None => Default::default(),
    };
    let sent = |name| header(request, name).unwrap_or_default();
    log::log!(
        level,
        method:% = request.method(),
        path:% = format_args!("{:.MAX_CHARS$}", without_api_keys(request.path())),
        status = reply.status,
        result,
        code = reply.error.map_or("", Code::name),
        ms = took.as_micros() as f64 / 1000.0,
        request_id:% = id,
        organization_id:%,
        credential_id:%,
        client:% = request.peer_addr().map(|peer| peer.ip().to_string()).unwrap_or_default(),
        forwarded_for:% = sent("x-forwarded-for"),
        x_request_id:% = sent("x-request-id"),
        traceparent:% = sent("traceparent");
        "request"
    );
}

/// A header as one word, so that it cannot pass for other fields of a line.
pub fn header(request: &HttpRequest, name: &str) -> Option<String> {
    let text = without_api_keys(request.headers().get(name)?.to_str().ok()?);
    Some(text.chars().filter(char::is_ascii_graphic).take(MAX_CHARS).collect())
}
