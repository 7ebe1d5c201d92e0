//! An answer, held whole so that it can be read, stored and replayed.

use hyper::body::Bytes;
use hyper::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderMap, HeaderValue};
use serde_json::Value;

use crate::check::provider::{Canned, Scope};

#[derive(Clone, Default)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// Whether the stub gave it with nothing to go by.
    pub is_a_guess: bool,
}

impl Answer {
    pub fn empty(status: u16) -> Self {
        Self { status, ..Self::default() }
    }

    pub fn json(status: u16, body: &Value) -> Self {
        Self::empty(status).with_body("application/json", body.to_string())
    }

    pub fn with_body(mut self, media_type: &'static str, body: String) -> Self {
        self.headers.insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
        self.headers.remove(CONTENT_ENCODING);
        Self { body: body.into(), ..self }
    }

    /// Replaces the parts that `canned` has.
    pub fn with(mut self, canned: &Canned, scope: &Scope) -> Self {
        let media_type = canned.media_type.as_ref().map(|media_type| media_type.fill(scope));
        let is_markup =
            media_type.as_ref().is_some_and(|m| m.contains("xml") || m.contains("html"));
        let escape = |text: String| if is_markup { escape_markup(&text) } else { text };
        if let Some(json) = canned.json.as_ref().and_then(|json| json.fill(scope)) {
            self = self.with_body("application/json", json.to_string());
        } else if let Some(body) = &canned.body {
            self = self.with_body("text/plain", body.fill_with(scope, escape));
        }
        let replaced = |text: String| {
            canned.replace.iter().fold(text, |text, (old, new)| text.replace(old, &new.fill(scope)))
        };
        let named = canned.headers.iter();
        let named = named.map(|(header, text)| (&header.name, replaced(text.fill(scope))));
        for (name, text) in media_type.map(|text| (&CONTENT_TYPE, text)).into_iter().chain(named) {
            // A request's value with a line break in it makes no header.
            if let Ok(value) = HeaderValue::try_from(text) {
                self.headers.insert(name, value);
            }
        }
        Self { status: canned.status_or(self.status), ..self }
    }

    /// About how much memory it takes.
    pub fn weight(&self) -> usize {
        let headers = self.headers.iter().map(|(name, value)| name.as_str().len() + value.len());
        self.body.len() + headers.map(|bytes| bytes + 100).sum::<usize>()
    }
}

fn escape_markup(text: &str) -> String {
    let entities = [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("\"", "&quot;"), ("'", "&#39;")];
    entities.iter().fold(text.to_owned(), |text, (plain, entity)| text.replace(plain, entity))
}
