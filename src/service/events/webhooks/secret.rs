//! The secrets with which a webhook's deliveries are signed, and their rotation.

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use ring::hmac;

use crate::service::accounts::key;
use crate::service::db::update;
use crate::service::{Error, Json, Result, Scope, Tx};
use crate::value::{Timestamp, WebhookId, read_as, written_as_text};

const PREFIX: &str = "whsec_";

/// A rotation whose answer is lost is made again, and the receiver's secret must outlast that.
const MAX_EARLIER: usize = 8;

#[derive(Clone, PartialEq, derive_more::Display)]
#[display("{PREFIX}{}", BASE64.encode(_0))]
pub struct Secret(pub Vec<u8>);

written_as_text!(Secret);
// Standard Webhooks fixes the length.
read_as!(Secret, "whsec_ and then 24 to 64 bytes in base64", |value| {
    let bytes = BASE64.decode(value.as_str()?.strip_prefix(PREFIX)?).ok()?;
    (24..=64).contains(&bytes.len()).then_some(Self(bytes))
});

impl Secret {
    pub fn random() -> Self {
        Self(key::random_bytes().into())
    }

    pub fn sign(&self, message: &str) -> String {
        let key = hmac::Key::new(hmac::HMAC_SHA256, &self.0);
        format!("v1,{}", BASE64.encode(hmac::sign(&key, message.as_bytes())))
    }
}

/// The newest secret, and the earlier ones, each with the time until which it signs.
type Secrets = (Secret, Vec<(Secret, Timestamp)>);

fn load(tx: &Tx, id: WebhookId) -> Result<Secrets> {
    let sql = "SELECT secret, earlier_secrets FROM webhooks WHERE id = ?";
    let found = tx.first(sql, [id], |row| {
        let (newest, Json(earlier)): (_, Json<Option<_>>) = row.try_into()?;
        Ok((Secret(newest), earlier.unwrap_or_default()))
    })?;
    found.ok_or_else(|| Error::not_found("webhook"))
}

fn save(tx: &Tx, id: WebhookId, (newest, earlier): &Secrets) -> Result<()> {
    update! { tx, "webhooks", id: id, secret: newest.0, earlier_secrets: Json(earlier) }
}

/// Those that sign now, the newest first.
pub(super) fn in_use(scope: &Scope, id: WebhookId) -> Result<Vec<Secret>> {
    let (newest, earlier) = load(scope, id)?;
    let earlier = earlier.into_iter().filter(|(_, until)| *until > scope.now);
    Ok([newest].into_iter().chain(earlier.map(|(secret, _)| secret)).collect())
}

/// Gives the new secret. No earlier one signs for longer than `overlap_seconds`.
pub(super) fn rotate(scope: &Scope, id: WebhookId, overlap_seconds: i64) -> Result<Secret> {
    let (old, mut earlier) = load(scope, id)?;
    earlier.push((old, Timestamp::NEVER));
    earlier.retain_mut(|(_, until)| {
        *until = scope.now.plus_seconds(overlap_seconds).min(*until);
        *until > scope.now
    });
    if earlier.len() > MAX_EARLIER {
        return Err(Error::at_capacity(MAX_EARLIER, "earlier secrets in their overlap"));
    }
    let secrets = (Secret::random(), earlier);
    save(scope, id, &secrets)?;
    Ok(secrets.0)
}

/// For a restore. Says whether the other file had rotated the secret.
pub fn take_from(tx: &Tx, other: &Tx, id: WebhookId) -> Result<bool> {
    let (own, theirs) = (load(tx, id)?, load(other, id)?);
    save(tx, id, &theirs)?;
    Ok(own.0 != theirs.0)
}
