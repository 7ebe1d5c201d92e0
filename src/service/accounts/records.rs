//! Credentials as the file has them: issuing, listing and revoking.

use std::sync::Arc;

use super::key::KeyHash;
use super::{Credential, Directory, Record, Role, Scope, key};
use crate::service::db::{insert, stored_as_word};
use crate::service::{Code, Error, Page, Result, Tx, Window};
use crate::value::{AgentId, CredentialId, OrganizationId};

stored_as_word!(Role);

const MAX_LIVE_CREDENTIALS: usize = 10_000;

impl Record {
    fn with_last_use(self, directory: &Directory) -> Self {
        let last_used_at = directory.last_uses.of(self.credential_id).or(self.last_used_at);
        Self { last_used_at, ..self }
    }
}

pub fn issue(scope: &Scope, directory: &Arc<Directory>, new: &Record, hash: KeyHash) -> Result<()> {
    let live: u32 = scope.value(
        "SELECT count(*) FROM credentials WHERE organization_id = ? AND revoked_at IS NULL",
        [scope.org],
    )?;
    if live as usize >= MAX_LIVE_CREDENTIALS {
        let things = "keys in an organization that are not revoked";
        return Err(Error::at_capacity(MAX_LIVE_CREDENTIALS, things));
    }
    let Record { credential_id, role, name, agent_id, created_at, expires_at, .. } = new;
    insert! { scope, "credentials",
        id: credential_id, organization_id: scope.org, role, name, agent_id, key_hash: hash,
        created_at, expires_at
    }?;
    directory.add_credential(scope, hash, Credential::new(new, scope.organization.clone())?);
    Ok(())
}

pub fn find(scope: &Scope, directory: &Directory, id: CredentialId) -> Result<Record> {
    let sql = "SELECT * FROM credentials WHERE id = ? AND organization_id = ?";
    let found = scope.first(sql, (id, scope.org), Record::read)?;
    Ok(found.ok_or_else(|| Error::not_found("credential"))?.with_last_use(directory))
}

pub fn list(scope: &Scope, directory: &Directory, window: Window) -> Result<Page> {
    scope.page(
        "SELECT * FROM credentials WHERE organization_id = ? AND id < ? ORDER BY id DESC",
        (scope.org, window.below),
        window.limit,
        |row| Ok(Record::read(row)?.with_last_use(directory)),
    )
}

pub fn is_revoked(tx: &Tx, id: CredentialId) -> Result<bool> {
    let sql = "SELECT NOT EXISTS (SELECT 1 FROM credentials WHERE id = ? AND revoked_at IS NULL)";
    tx.value(sql, [id])
}

/// Whose an agent's key is, or was.
pub fn agent_with(tx: &Tx, api_key: &str) -> Result<Option<(OrganizationId, AgentId)>> {
    let sql = "SELECT organization_id, agent_id FROM credentials WHERE key_hash = ?";
    tx.first(sql, [key::hash(api_key)], |row| Ok(row.try_into()?))
}

/// Deletes every key that is revoked, or whose id is `end` or above.
pub fn delete_all_but_live_below(
    scope: &Scope,
    directory: &Arc<Directory>,
    end: i64,
) -> Result<()> {
    let hashes = scope.values(
        "DELETE FROM credentials WHERE organization_id = ? AND (revoked_at IS NOT NULL OR id >= ?)
         RETURNING key_hash",
        (scope.org, end),
    )?;
    directory.remove_credentials(scope, hashes)
}

pub fn revoke_all_of(scope: &Scope, directory: &Arc<Directory>, agent: AgentId) -> Result<()> {
    let hashes = scope.values(
        "UPDATE credentials INDEXED BY credentials_live SET revoked_at = ?
         WHERE organization_id = ? AND agent_id = ? AND revoked_at IS NULL RETURNING key_hash",
        (scope.now, scope.org, agent),
    )?;
    directory.remove_credentials(scope, hashes)
}

/// One owner key that never expires must remain, or the organization could be locked out.
pub fn revoke(scope: &Scope, directory: &Arc<Directory>, id: CredentialId) -> Result<()> {
    let lasting: Vec<CredentialId> = scope.values(
        "SELECT id FROM credentials
         WHERE organization_id = ? AND agent_id IS NULL AND revoked_at IS NULL
           AND role = 'owner' AND expires_at IS NULL
         LIMIT 2",
        [scope.org],
    )?;
    if lasting == [id] {
        return Err(Code::LastOwnerKey.into());
    }
    let hashes = scope.values(
        "UPDATE credentials SET revoked_at = ? WHERE id = ? RETURNING key_hash",
        (scope.now, id),
    )?;
    directory.remove_credentials(scope, hashes)
}
