//! Every organization and live credential, in memory, so that no request reads the file to learn
//! who sent it. Changes arrive as their transactions commit.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::RwLock;

use super::installation::{self, Purpose};
use super::key::{self, KeyHash};
use super::{Actor, Credential, Organization, Role, Scope, Settings};
use crate::db::Tx;
use crate::error::{Error, Result};
use crate::value::id::OrganizationId;

const MAX_ORGANIZATIONS: usize = 100_000;

#[derive(Clone)]
pub enum Identity {
    Admin,
    Member(Arc<Credential>),
}

impl Identity {
    pub fn role(&self) -> Role {
        match self {
            Self::Admin => Role::Admin,
            Self::Member(credential) => credential.actor.role(),
        }
    }
}

pub struct Directory {
    in_sandbox: bool,
    admin: KeyHash,
    organizations: RwLock<HashMap<OrganizationId, Arc<Organization>>>,
    credentials: RwLock<HashMap<KeyHash, Arc<Credential>>>,
}

impl Directory {
    pub fn load(tx: &Tx) -> Result<Arc<Self>> {
        let in_sandbox = installation::purpose(tx)? == Purpose::Sandbox;
        let organizations: HashMap<_, _> = Organization::load_all(tx, in_sandbox)?
            .into_iter()
            .map(|organization| (organization.id, Arc::new(organization)))
            .collect();
        let credentials = tx.all(
            "SELECT id, key_hash, organization_id, role, agent_id FROM credentials
             WHERE revoked_at IS NULL",
            [],
            |row| {
                let (id, hash, organization, role, agent) = row.try_into()?;
                let actor = match (role, agent) {
                    (_, Some(agent)) => Actor::Agent(agent),
                    (Role::Owner, None) => Actor::Owner,
                    _ => Actor::Merchant,
                };
                let organization = organizations
                    .get::<OrganizationId>(&organization)
                    .ok_or_else(|| Error::not_found("organization"))?;
                Ok((hash, Arc::new(Credential::new(id, organization.clone(), actor))))
            },
        )?;
        Ok(Arc::new(Self {
            in_sandbox,
            admin: tx.value("SELECT admin_key_hash FROM installation", [])?,
            organizations: RwLock::new(organizations),
            credentials: RwLock::new(credentials.into_iter().collect()),
        }))
    }

    /// Only hashes are compared, so the time that this takes says nothing about a key.
    pub fn identify(&self, api_key: &str) -> Option<Identity> {
        let hash = key::hash(api_key);
        let member = self.credentials.read().get(&hash).cloned();
        member.map(Identity::Member).or((hash == self.admin).then_some(Identity::Admin))
    }

    pub fn organization(&self, id: OrganizationId) -> Option<Arc<Organization>> {
        self.organizations.read().get(&id).cloned()
    }

    pub fn organizations(&self) -> Vec<Arc<Organization>> {
        self.organizations.read().values().cloned().collect()
    }

    pub fn create(self: &Arc<Self>, tx: &Tx, settings: Settings) -> Result<Arc<Organization>> {
        if self.organizations.read().len() >= MAX_ORGANIZATIONS {
            return Err(Error::at_capacity(MAX_ORGANIZATIONS, "organizations"));
        }
        let organization = Arc::new(Organization::insert(tx, settings, self.in_sandbox)?);
        let (directory, added) = (self.clone(), organization.clone());
        tx.on_commit(move || drop(directory.organizations.write().insert(added.id, added)));
        Ok(organization)
    }

    /// Removes the credentials, then has `remove_rest` remove all else that the organization has,
    /// and then removes the organization.
    pub fn remove(
        self: &Arc<Self>,
        scope: &Scope,
        remove_rest: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let (directory, id) = (self.clone(), scope.org);
        let hashes = scope
            .values("DELETE FROM credentials WHERE organization_id = ? RETURNING key_hash", [id])?;
        self.remove_credentials(scope, hashes);
        remove_rest()?;
        scope.run("DELETE FROM organizations WHERE id = ?", [id])?;
        scope.on_commit(move || drop(directory.organizations.write().remove(&id)));
        Ok(())
    }

    pub(super) fn add_credential(self: &Arc<Self>, tx: &Tx, hash: KeyHash, new: Credential) {
        let directory = self.clone();
        tx.on_commit(move || drop(directory.credentials.write().insert(hash, Arc::new(new))));
    }

    pub(super) fn remove_credentials(self: &Arc<Self>, tx: &Tx, hashes: Vec<KeyHash>) {
        let directory = self.clone();
        tx.on_commit(move || {
            let mut credentials = directory.credentials.write();
            for removed in hashes.iter().filter_map(|hash| credentials.remove(hash)) {
                removed.mark_revoked();
            }
        });
    }
}
