//! The user's request, and the variations of it that are sent.

use actix_web::web::Bytes;
use hyper::Method;
use hyper::header::{HeaderMap, HeaderName};

#[derive(Clone)]
pub struct Request {
    pub method: Method,
    /// The path and the query.
    pub target: String,
    /// Without the key.
    pub headers: HeaderMap,
    pub body: Bytes,
    pub key_header: HeaderName,
    /// Whether a key is sent in quotes, as the IETF's draft writes it.
    pub quotes_keys: bool,
    /// How it differs from the user's request, for the report.
    pub difference: String,
}

impl Request {
    pub(super) fn with_body(&self, body: impl Into<Bytes>, difference: impl Into<String>) -> Self {
        Self { body: body.into(), difference: difference.into(), ..self.clone() }
    }

    /// `caller` replaces the headers of the same names.
    pub(super) fn sent_by(&self, caller: &HeaderMap) -> Self {
        let mut headers = self.headers.clone();
        headers.extend(caller.clone());
        Self { headers, difference: "from the other caller".to_owned(), ..self.clone() }
    }

    /// The method and the path. The query is left out, since it may hold a secret.
    pub fn route(&self) -> String {
        format!("{} {}", self.method, self.target.split('?').next().unwrap_or_default())
    }
}

/// A random UUID, which every API takes.
pub fn fresh_key() -> String {
    uuid::Builder::from_random_bytes(fastrand::u128(..).to_le_bytes()).into_uuid().to_string()
}

/// Two fresh keys that differ only in their last character. With a length of 36, they are UUIDs.
pub fn similar_keys(length: usize) -> [String; 2] {
    let start = String::from_iter(fresh_key().chars().cycle().take(length - 1));
    ["0", "1"].map(|last| format!("{start}{last}"))
}
