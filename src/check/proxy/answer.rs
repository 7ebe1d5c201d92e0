//! An answer, held whole so that it can be read, stored and replayed.

use hyper::body::Bytes;
use hyper::header::{CONTENT_TYPE, HeaderMap, HeaderValue};

#[derive(Clone, Default)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Answer {
    pub fn new(status: u16, media_type: &'static str, body: impl Into<Bytes>) -> Self {
        let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static(media_type))]);
        Self { status, headers, body: body.into() }
    }

    /// Each replaces any header of its name, which must be in lower case.
    pub fn with_headers(mut self, headers: &[(&'static str, &'static str)]) -> Self {
        for &(name, value) in headers {
            self.headers.insert(name, HeaderValue::from_static(value));
        }
        self
    }

    /// About how much memory it takes.
    pub fn weight(&self) -> usize {
        let headers = self.headers.iter().map(|(name, value)| name.as_str().len() + value.len());
        self.body.len() + headers.map(|bytes| bytes + 100).sum::<usize>()
    }
}
