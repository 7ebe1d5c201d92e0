//! All that differs between Quattrino's keys and Delivr's.

use std::sync::Arc;

use crate::accounts::Actor;
use crate::error::{Code, Result};
use crate::value::clock::DAY_SECONDS;

pub struct Dialect {
    /// Its mark in the file.
    pub tag: &'static str,
    /// What a key looks like, in words.
    pub form: &'static str,
    /// The one spelling of a well-formed key.
    normalize: fn(&str) -> Option<String>,
    /// `None`: for ever.
    pub retention_seconds: Option<i64>,
    pub replay_mark: ReplayMark,
    pub required: Code,
    pub reused: Code,
    pub in_flight: Code,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReplayMark {
    /// `"idempotent_replay": true`
    Member,
    /// `Idempotent-Replayed: true`
    Header,
}

pub static QUATTRINO: Dialect = Dialect {
    tag: "q",
    form: "8 to 255 printable ASCII characters",
    normalize: |key| (8..=255).contains(&key.len()).then(|| key.to_owned()),
    retention_seconds: None,
    replay_mark: ReplayMark::Member,
    required: Code::QuattrinoKeyRequired,
    reused: Code::QuattrinoKeyReuse,
    in_flight: Code::QuattrinoInFlight,
};

/// Quattrino's, with keys of its own, so that no agent can take a key before the owner uses it.
pub(super) static OWNER: Dialect = Dialect { tag: "o", ..QUATTRINO };

pub static DELIVR: Dialect = Dialect {
    tag: "d",
    form: "a UUID, such as 0b9f0c4e-6f1d-4a5e-9a3c-2d7e8f1a6b42",
    normalize: |key| key.parse::<uuid::fmt::Hyphenated>().ok().map(|uuid| uuid.to_string()),
    retention_seconds: Some(DAY_SECONDS),
    replay_mark: ReplayMark::Header,
    required: Code::DelivrKeyRequired,
    reused: Code::DelivrKeyReused,
    in_flight: Code::DelivrInFlight,
};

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
    pub fn spoken_by(&'static self, actor: Actor) -> &'static Self {
        if actor == Actor::Owner && self.tag == QUATTRINO.tag { &OWNER } else { self }
    }

    /// Reads the `Idempotency-Key` headers of a request, which may have none.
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
