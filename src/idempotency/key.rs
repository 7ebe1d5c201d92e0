//! An idempotency key, and how a dialect reads one from a request.

use std::sync::Arc;

use super::Dialect;
use crate::error::Result;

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

    /// A key in quotes, as the IETF draft writes it, is the same key as bare. If what stands in the
    /// quotes is no key once its escapes are read, it is taken letter for letter.
    pub fn key(&self, text: &str) -> Option<Key> {
        let valid = |text: &str| {
            let is_printable = text.bytes().all(|byte| matches!(byte, b' '..=b'~'));
            is_printable.then(|| (self.normalize)(text))?.map(Arc::from)
        };
        let quoted = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        let literal = valid(quoted.unwrap_or(text));
        let escaped = quoted.filter(|inside| inside.contains('\\'));
        match escaped.and_then(unescape).as_deref().and_then(valid) {
            Some(text) => Some(Key { text, format_1_text: literal }),
            None => literal.map(|text| Key { text, format_1_text: None }),
        }
    }
}

/// The inside of a string of RFC 8941, where a backslash escapes a quote or another backslash.
fn unescape(inside: &str) -> Option<String> {
    let mut characters = inside.chars();
    let mut text = String::new();
    while let Some(character) = characters.next() {
        text.push(match character {
            '\\' => characters.next().filter(|next| matches!(next, '"' | '\\'))?,
            '"' => return None,
            plain => plain,
        });
    }
    Some(text)
}
