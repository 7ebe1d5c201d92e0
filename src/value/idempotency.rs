//! What every API with idempotency keys has: a form of key, the phases of a write, and the results
//! that a key can give.

use serde::{Deserialize, Serialize};

use super::choice;

choice! {
    /// Where a write stands.
    Phase {
        /// Its key is not yet claimed.
        Before = "before",
        /// Its key is claimed and nothing is committed.
        InFlight = "in_flight",
        /// Its answer is ready and not yet sent.
        AfterCommit = "after_commit",
    }
}

choice! {
    /// What became of a request.
    #[derive(Default)]
    KeyResult as "Fate" {
        #[default]
        Fresh = "fresh",
        Replay = "replay",
        Reused = "reused",
        InFlight = "in_flight",
        Refused = "refused",
    }
}

#[derive(Clone, Copy, Serialize, Deserialize, derive_more::Display)]
#[serde(rename_all = "snake_case")]
pub enum KeyForm {
    /// Printable ASCII, of a length within these bounds.
    #[display("{least} to {most} printable ASCII characters")]
    Text { least: usize, most: usize },
    #[display("a UUID, such as 0b9f0c4e-6f1d-4a5e-9a3c-2d7e8f1a6b42")]
    Uuid,
}

impl KeyForm {
    /// Gives a well-formed key in the one spelling under which it is known. A key in quotes, as the
    /// IETF draft writes it, is the same key as bare. If what stands in the quotes is no key once
    /// its escapes are read, it is taken letter for letter.
    pub fn read(self, sent: &str) -> Option<String> {
        let escaped = unquote(sent).filter(|inside| inside.contains('\\'));
        let unescaped = escaped.and_then(unescape).and_then(|key| self.normalize(&key));
        unescaped.or_else(|| self.read_literally(sent))
    }

    /// As [`Self::read`], but a backslash is a character like any other.
    pub fn read_literally(self, sent: &str) -> Option<String> {
        self.normalize(unquote(sent).unwrap_or(sent))
    }

    fn normalize(self, key: &str) -> Option<String> {
        match self {
            Self::Text { least, most } => {
                let is_printable = key.bytes().all(|byte| matches!(byte, b' '..=b'~'));
                (is_printable && (least..=most).contains(&key.len())).then(|| key.to_owned())
            }
            Self::Uuid => key.parse::<uuid::fmt::Hyphenated>().ok().map(|uuid| uuid.to_string()),
        }
    }
}

/// A random UUID, which every API takes.
pub fn fresh_key() -> String {
    uuid::Builder::from_random_bytes(fastrand::u128(..).to_le_bytes()).into_uuid().to_string()
}

fn unquote(text: &str) -> Option<&str> {
    text.strip_prefix('"')?.strip_suffix('"')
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
