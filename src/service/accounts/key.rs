//! API keys: random, shown once, and stored only as a hash.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use ring::rand::{SecureRandom, SystemRandom};
use sha2::{Digest, Sha256};

use super::Role;
use crate::value::secrets::{API_KEY_MARK, TEST_KEY_PREFIX};
use crate::value::{Id, OrganizationId};

pub type KeyHash = [u8; 32];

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
    format!("{organization}{API_KEY_MARK}{}", BASE64_URL_SAFE_NO_PAD.encode(random_bytes()))
}

/// The organization that a key starts with, whether or not it is a real key.
pub fn organization_of(key: &str) -> Option<OrganizationId> {
    OrganizationId::parse(key.split_once(API_KEY_MARK)?.0)
}

/// For a role that belongs to no organization.
pub fn for_server(role: Role) -> String {
    format!("{role}{API_KEY_MARK}{}", BASE64_URL_SAFE_NO_PAD.encode(random_bytes()))
}

pub fn well_known(role: Role) -> String {
    format!("{TEST_KEY_PREFIX}{role}")
}
