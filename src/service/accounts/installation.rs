//! What a file knows of itself: its purpose, and the keys of the whole server.

use super::Role;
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

/// The API keys that belong to no organization.
pub struct ServerKeys {
    pub admin: String,
    pub metrics: String,
}

impl ServerKeys {
    pub fn random() -> Self {
        Self { admin: key::for_server(Role::Admin), metrics: key::for_server(Role::Metrics) }
    }

    /// A sandbox's.
    pub fn well_known() -> Self {
        Self { admin: key::well_known(Role::Admin), metrics: key::well_known(Role::Metrics) }
    }
}

pub fn create(tx: &Tx, purpose: Purpose, keys: &ServerKeys) -> Result<()> {
    insert! { tx, "installation",
        only_row: 1, purpose, admin_key_hash: key::hash(&keys.admin),
        metrics_key_hash: key::hash(&keys.metrics), signing_seed: key::random_bytes()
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

/// Whether it is the admin key or the metrics key.
pub fn is_server_key(tx: &Tx, api_key: &str) -> Result<bool> {
    let sql = "SELECT ?1 IS admin_key_hash OR ?1 IS metrics_key_hash FROM installation";
    tx.value(sql, [key::hash(api_key)])
}

pub fn replace_admin_key(tx: &Tx) -> Result<String> {
    let admin_key = key::for_server(Role::Admin);
    tx.run("UPDATE installation SET admin_key_hash = ?", [key::hash(&admin_key)])?;
    Ok(admin_key)
}

/// The admin key and the metrics key.
pub fn take_keys_from(tx: &Tx, other: &Tx) -> Result<()> {
    let admin: KeyHash = other.value("SELECT admin_key_hash FROM installation", [])?;
    let metrics: Option<KeyHash> = other.value("SELECT metrics_key_hash FROM installation", [])?;
    let sql = "UPDATE installation SET admin_key_hash = ?, metrics_key_hash = ?";
    tx.run(sql, (admin, metrics)).map(drop)
}
