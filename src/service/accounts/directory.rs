//! Every organization and live credential, in memory, so that no request reads the file to learn
//! who sent it. Changes arrive as their transactions commit.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::RwLock;

use super::installation::Purpose;
use super::key::KeyHash;
use super::last_use::LastUses;
use super::{Credential, Organization, Record, Role, Scope, Settings, installation, key};
use crate::service::{Code, Error, Result, Tx};
use crate::value::{OrganizationId, Zone};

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
    pub last_uses: Arc<LastUses>,
}

impl Directory {
    pub fn load(tx: &Tx) -> Result<Arc<Self>> {
        let in_sandbox = installation::purpose(tx)? == Purpose::Sandbox;
        let organizations: HashMap<_, _> = Organization::load_all(tx, in_sandbox)?
            .into_iter()
            .map(|organization| (organization.id, Arc::new(organization)))
            .collect();
        let credentials =
            tx.all("SELECT * FROM credentials WHERE revoked_at IS NULL", [], |row| {
                let organization = organizations
                    .get::<OrganizationId>(&row.get("organization_id")?)
                    .ok_or_else(|| Error::not_found("organization"))?;
                let credential = Credential::new(&Record::read(row)?, organization.clone())?;
                Ok((row.get("key_hash")?, Arc::new(credential)))
            })?;
        Ok(Arc::new(Self {
            in_sandbox,
            admin: tx.value("SELECT admin_key_hash FROM installation", [])?,
            organizations: RwLock::new(organizations),
            credentials: RwLock::new(credentials.into_iter().collect()),
            last_uses: Arc::default(),
        }))
    }

    /// Only hashes are compared, so the time that this takes says nothing about a key.
    pub fn identify(&self, api_key: &str) -> Result<Identity> {
        let hash = key::hash(api_key);
        let Some(credential) = self.credentials.read().get(&hash).cloned() else {
            let unknown = || Code::Unauthorized.because("This API key is unknown or revoked.");
            return (hash == self.admin).then_some(Identity::Admin).ok_or_else(unknown);
        };
        let now = credential.organization.clock.now();
        credential.ensure_unexpired(now)?;
        if let Some(minute) = credential.mark_used(now) {
            self.last_uses.note(credential.id, minute);
        }
        Ok(Identity::Member(credential))
    }

    pub fn organization(&self, id: OrganizationId) -> Option<Arc<Organization>> {
        self.organizations.read().get(&id).cloned()
    }

    pub fn organizations(&self) -> Vec<Arc<Organization>> {
        self.organizations.read().values().cloned().collect()
    }

    pub fn create(
        self: &Arc<Self>,
        tx: &Tx,
        id: OrganizationId,
        settings: Settings,
        time_zone: Zone,
    ) -> Result<Arc<Organization>> {
        // The file also has those that were made earlier in this batch.
        let count: u32 = tx.value("SELECT count(*) FROM organizations", [])?;
        if count as usize >= MAX_ORGANIZATIONS {
            return Err(Error::at_capacity(MAX_ORGANIZATIONS, "organizations"));
        }
        let organization =
            Arc::new(Organization::insert(tx, id, settings, time_zone, self.in_sandbox)?);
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
        self.remove_credentials(scope, hashes)?;
        remove_rest()?;
        scope.run("DELETE FROM organizations WHERE id = ?", [id])?;
        scope.on_commit(move || drop(directory.organizations.write().remove(&id)));
        Ok(())
    }

    pub(super) fn add_credential(self: &Arc<Self>, tx: &Tx, hash: KeyHash, new: Credential) {
        let directory = self.clone();
        tx.on_commit(move || drop(directory.credentials.write().insert(hash, Arc::new(new))));
    }

    pub(super) fn remove_credentials(
        self: &Arc<Self>,
        tx: &Tx,
        hashes: Vec<KeyHash>,
    ) -> Result<()> {
        let directory = self.clone();
        tx.on_commit(move || {
            let mut credentials = directory.credentials.write();
            for removed in hashes.iter().filter_map(|hash| credentials.remove(hash)) {
                removed.revoked.cancel();
            }
        });
        // The cache may say that one of them is live.
        tx.flush()
    }
}
