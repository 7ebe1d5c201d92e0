//! The Ed25519 keys that sign proofs, and their rotation.
//!
//! Verifiers keep a copy of the published keys for a while. So a new key is published before it
//! signs, and an earlier one stays published until its last proof has expired.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use ring::signature::{Ed25519KeyPair, KeyPair};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::key;
use crate::service::{Code, Error, Result, Tx};
use crate::value::{DAY_SECONDS, Timestamp, whole_number};

const MAX_EARLIER_KEYS: usize = 100;

whole_number!(
    /// Seconds for which an earlier key or secret stays in use.
    Overlap, 0, 30 * DAY_SECONDS
);

type Seed = [u8; 32];

fn pair(seed: &Seed) -> Result<Ed25519KeyPair> {
    Ed25519KeyPair::from_seed_unchecked(seed).map_err(|error| Code::Internal.caused_by(error))
}

fn public_key(seed: &Seed) -> Result<Vec<u8>> {
    Ok(pair(seed)?.public_key().as_ref().to_vec())
}

fn newest_seed(tx: &Tx) -> Result<Seed> {
    tx.value("SELECT signing_seed FROM installation", [])
}

/// The thumbprint of RFC 7638.
pub fn key_id(public_key: &[u8]) -> String {
    let key = json!({"crv": "Ed25519", "kty": "OKP", "x": BASE64.encode(public_key)});
    BASE64.encode(Sha256::digest(key.to_string()))
}

/// The key that signs now.
pub fn present(tx: &Tx) -> Result<Ed25519KeyPair> {
    let sql = "SELECT seed FROM earlier_signing_keys WHERE signs_until > ? ORDER BY signs_until";
    let earlier = tx.first(sql, [Timestamp::wall()], |row| Ok(row.get(0)?))?;
    pair(&earlier.map_or_else(|| newest_seed(tx), Ok)?)
}

/// The public keys that verify proofs now, the newest first.
pub fn published(tx: &Tx) -> Result<Vec<Vec<u8>>> {
    let earlier = earlier_published(tx)?.into_iter().map(|(key, _)| key);
    Ok([public_key(&newest_seed(tx)?)?].into_iter().chain(earlier).collect())
}

/// Those but the newest, each with the time until which it is published.
pub fn earlier_published(tx: &Tx) -> Result<Vec<(Vec<u8>, Timestamp)>> {
    let sql = "SELECT public_key, published_until FROM earlier_signing_keys
               WHERE published_until > ? ORDER BY signs_until DESC";
    tx.all(sql, [Timestamp::wall()], |row| Ok(row.try_into()?))
}

/// Publishes a new key, and gives its id. No earlier key signs after `signs_from`, or is published
/// after `withdrawn_at`.
pub fn rotate(tx: &Tx, signs_from: Timestamp, withdrawn_at: Timestamp) -> Result<String> {
    let (old, new) = (newest_seed(tx)?, key::random_bytes());
    tx.run(
        "UPDATE earlier_signing_keys
         SET signs_until = min(signs_until, ?), published_until = min(published_until, ?)",
        (signs_from, withdrawn_at),
    )?;
    keep(tx, &public_key(&old)?, Some(old), signs_from, withdrawn_at)?;
    tx.run("UPDATE installation SET signing_seed = ?", [new])?;
    Ok(key_id(&public_key(&new)?))
}

/// Publishes a key of another server, whose proofs have come here with their organization.
pub fn publish(tx: &Tx, foreign_key: &[u8], until: Timestamp) -> Result<()> {
    if foreign_key == public_key(&newest_seed(tx)?)? {
        return Ok(());
    }
    keep(tx, foreign_key, None, Timestamp(0), until)
}

fn keep(
    tx: &Tx,
    public_key: &[u8],
    seed: Option<Seed>,
    signs_until: Timestamp,
    published_until: Timestamp,
) -> Result<()> {
    tx.run(
        "INSERT INTO earlier_signing_keys (public_key, seed, signs_until, published_until)
         VALUES (?1, ?2, ?3, ?4)
         ON CONFLICT DO UPDATE SET published_until = max(published_until, ?4)",
        (public_key, seed, signs_until, published_until),
    )?;
    tx.run("DELETE FROM earlier_signing_keys WHERE published_until <= ?", [Timestamp::wall()])?;
    match tx.value::<u32>("SELECT count(*) FROM earlier_signing_keys", [])? as usize {
        ..=MAX_EARLIER_KEYS => Ok(()),
        _ => Err(Error::at_capacity(MAX_EARLIER_KEYS, "earlier keys that verify proofs")),
    }
}

/// For a restore, which must not bring back a key that was rotated out because it had leaked.
pub fn take_from(tx: &Tx, other: &Tx) -> Result<()> {
    tx.run("UPDATE installation SET signing_seed = ?", [newest_seed(other)?])?;
    tx.run("DELETE FROM earlier_signing_keys", [])?;
    let sql = "SELECT public_key, seed, signs_until, published_until FROM earlier_signing_keys";
    let keys: Vec<(Vec<u8>, _, _, _)> = other.all(sql, [], |row| Ok(row.try_into()?))?;
    keys.into_iter().try_for_each(|(key, seed, signs, shown)| keep(tx, &key, seed, signs, shown))
}
