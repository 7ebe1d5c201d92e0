//! What a file knows of itself: its purpose, its admin key and its signing key.

use super::key::{self, KeyHash};
use crate::service::db::{FileError, insert, stored_as_word};
use crate::service::{Result, Tx};
use crate::value::choice;

stored_as_word!(Purpose);

choice! {
    Purpose {
        Sandbox = "sandbox",
        Service = "service",
    }
}

pub fn create(tx: &Tx, purpose: Purpose, admin_key: &str) -> Result<()> {
    insert! { tx, "installation",
        only_row: 1, purpose, admin_key_hash: key::hash(admin_key),
        signing_seed: key::random_bytes()
    }
}

pub fn purpose(tx: &Tx) -> Result<Purpose> {
    tx.value("SELECT purpose FROM installation", [])
}

pub fn ensure_purpose(tx: &Tx, wanted: Purpose) -> Result<(), FileError> {
    match purpose(tx)? {
        found if found == wanted => Ok(()),
        Purpose::Sandbox => Err(FileError::OfSandbox),
        Purpose::Service => Err(FileError::OfService),
    }
}

pub fn signing_seed(tx: &Tx) -> Result<[u8; 32]> {
    tx.value("SELECT signing_seed FROM installation", [])
}

pub fn replace_admin_key(tx: &Tx) -> Result<String> {
    let admin_key = key::for_admin();
    tx.run("UPDATE installation SET admin_key_hash = ?", [key::hash(&admin_key)])?;
    Ok(admin_key)
}

pub fn take_admin_key_from(tx: &Tx, other: &Tx) -> Result<()> {
    let hash: KeyHash = other.value("SELECT admin_key_hash FROM installation", [])?;
    tx.run("UPDATE installation SET admin_key_hash = ?", [hash]).map(drop)
}
