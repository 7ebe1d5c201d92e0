//! `ETag` and `If-Match`, by which an edit does not overwrite one that its sender has not seen.

use crate::service::http::Body;
use crate::service::spend::service::Expected;
use crate::service::{Call, Reply};
use crate::value::{KeyResult, json};

/// Makes a field of the answer its ETag. A replay gets none, since it may show an older version.
pub fn tagged(reply: Reply, field: &str) -> Reply {
    let Body::Json(body) = &reply.body else { return reply };
    match json::value_in(body).filter(|_| reply.result != KeyResult::Replay) {
        Some(shown) => reply.with_header("etag", format!("\"{}\"", shown[field])),
        None => reply,
    }
}

/// The versions in `If-Match`. One may lack its quotes, or have the `W/` that a compressing proxy
/// adds. What is no version matches none.
pub fn expected(call: &Call) -> Expected {
    let headers = call.request.headers().get_all("if-match");
    let tags = headers.flat_map(|header| header.to_str().unwrap_or_default().split(','));
    let tags = Vec::from_iter(tags.map(str::trim));
    let version = |tag: &&str| tag.trim_start_matches("W/").trim_matches('"').parse::<i64>().ok();
    (!tags.is_empty() && tags != ["*"]).then(|| tags.iter().filter_map(version).collect())
}
