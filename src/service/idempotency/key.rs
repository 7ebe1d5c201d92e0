//! An idempotency key, and how a dialect reads one from a request.

use std::sync::Arc;

use super::Dialect;
use crate::service::Result;

#[derive(Clone, Debug)]
pub struct Key {
    pub(super) text: Arc<str>,
    /// For a quoted key with escapes: how format 1, which did not read escapes, stored it.
    pub(super) format_1_text: Option<Arc<str>>,
}

impl Key {
    pub fn as_str(&self) -> &str {
        &self.text
    }
}

impl Dialect {
    /// Reads the key headers of a request, which may have none.
    pub fn key_in<'a>(&self, mut headers: impl Iterator<Item = &'a [u8]>) -> Result<Option<Key>> {
        let Some(header) = headers.next() else { return Ok(None) };
        let problem = if headers.next().is_some() {
            "is repeated; send one, with"
        } else if header.is_empty() {
            "is empty; it must be"
        } else if let Some(key) = str::from_utf8(header).ok().and_then(|text| self.key(text)) {
            return Ok(Some(key));
        } else {
            "must be"
        };
        Err(self.required.because(format!("The Idempotency-Key header {problem} {}.", self.form)))
    }

    pub fn key(&self, sent: &str) -> Option<Key> {
        let text = self.form.read(sent)?;
        let literal = sent.contains('\\').then(|| self.form.read_literally(sent)).flatten();
        let format_1_text = literal.filter(|literal| *literal != text).map(Arc::from);
        Some(Key { text: text.into(), format_1_text })
    }
}
