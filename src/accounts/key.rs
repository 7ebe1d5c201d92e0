//! API keys: random, shown once, and stored only as a hash.

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use ring::rand::{SecureRandom, SystemRandom};
use sha2::{Digest, Sha256};

use super::Role;
use crate::value::id::OrganizationId;

pub type KeyHash = [u8; 32];

/// Stands in every random key, so that one can be recognised where it does not belong.
const MARK: &str = "_sk_";

/// The start of the sandbox's well-known keys.
const TEST_PREFIX: &str = "semel_test_";

/// A key has 256 random bits, so a fast hash is enough.
pub fn hash(key: &str) -> KeyHash {
    Sha256::digest(key).into()
}

pub fn random_bytes() -> [u8; 32] {
    let mut bytes = [0; 32];
    SystemRandom::new().fill(&mut bytes).expect("the system has a random source");
    bytes
}

/// Starts with the organization's id, so that a proxy can route on it.
pub fn for_organization(organization: OrganizationId) -> String {
    format!("{organization}{MARK}{}", BASE64_URL_SAFE_NO_PAD.encode(random_bytes()))
}

pub fn for_admin() -> String {
    format!("admin{MARK}{}", BASE64_URL_SAFE_NO_PAD.encode(random_bytes()))
}

pub fn well_known(role: Role) -> String {
    format!("{TEST_PREFIX}{role}")
}

/// `text` without any key that was put there by mistake.
pub fn redact(text: &str) -> Cow<'_, str> {
    let is_secret = |text: &str| text.contains(MARK) || text.contains(TEST_PREFIX);
    replace_words(text, is_secret, |_| "[redacted]".to_owned())
}

/// Replaces each word that `is_secret`. That test must also hold of any text around such a word.
pub fn replace_words(
    text: &str,
    is_secret: impl Fn(&str) -> bool,
    replacement: impl Fn(&str) -> String,
) -> Cow<'_, str> {
    if !is_secret(text) {
        return text.into();
    }
    let ends_word = |c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-';
    text.split_inclusive(ends_word)
        .map(|piece| {
            let (word, rest) = piece.split_at(piece.trim_end_matches(ends_word).len());
            if is_secret(word) { replacement(word) + rest } else { piece.to_owned() }
        })
        .collect()
}
