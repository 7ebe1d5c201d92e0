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
    Metrics,
    Member(Arc<Credential>),
}

impl Identity {
    pub fn role(&self) -> Role {
        match self {
            Self::Admin => Role::Admin,
            Self::Metrics => Role::Metrics,
            Self::Member(credential) => credential.actor.role(),
        }
    }
}

pub struct Directory {
    in_sandbox: bool,
    admin: KeyHash,
    metrics: RwLock<Option<KeyHash>>,
    organizations: RwLock<HashMap<OrganizationId, Arc<Organization>>>,
    credentials: RwLock<HashMap<KeyHash, Arc<Credential>>>,
    pub last_uses: Arc<LastUses>,
}

impl Directory {
    pub fn load(tx: &Tx) -> Result<Arc<Self>> {
        let in_sandbox = installation::purpose(tx)? == Purpose::Sandbox;
        let directory = Arc::new(Self {
            in_sandbox,
            admin: tx.value("SELECT admin_key_hash FROM installation", [])?,
            metrics: RwLock::new(tx.value("SELECT metrics_key_hash FROM installation", [])?),
            organizations: RwLock::default(),
            credentials: RwLock::default(),
            last_uses: Arc::default(),
        });
        for organization in Organization::load_all(tx, in_sandbox)? {
            directory.prepare_to_serve(tx, organization)?();
        }
        Ok(directory)
    }

    /// Serves an organization that has just become whole in the file, once that has committed.
    pub fn add_imported(self: &Arc<Self>, tx: &Tx, id: OrganizationId) -> Result<()> {
        tx.on_commit(self.prepare_to_serve(tx, Organization::load(tx, id, self.in_sandbox)?)?);
        Ok(())
    }

    /// Reads an organization's keys, and gives what adds it and them.
    fn prepare_to_serve(
        self: &Arc<Self>,
        tx: &Tx,
        organization: Organization,
    ) -> Result<impl FnOnce() + use<>> {
        let (directory, organization) = (self.clone(), Arc::new(organization));
        let mut credentials = Vec::new();
        for (record, hash) in Record::live(tx, organization.id)? {
            credentials.push((hash, Arc::new(Credential::new(&record, organization.clone())?)));
        }
        Ok(move || {
            directory.credentials.write().extend(credentials);
            directory.organizations.write().insert(organization.id, organization);
        })
    }

    /// The earlier one stops working.
    pub fn replace_metrics_key(self: &Arc<Self>, tx: &Tx, api_key: &str) -> Result<()> {
        let (directory, hash) = (self.clone(), key::hash(api_key));
        tx.run("UPDATE installation SET metrics_key_hash = ?", [hash])?;
        tx.on_commit(move || *directory.metrics.write() = Some(hash));
        Ok(())
    }

    /// Only hashes are compared, so the time that this takes says nothing about a key.
    pub fn identify(&self, api_key: &str) -> Result<Identity> {
        let hash = key::hash(api_key);
        let Some(credential) = self.credentials.read().get(&hash).cloned() else {
            return match hash {
                _ if hash == self.admin => Ok(Identity::Admin),
                _ if Some(hash) == *self.metrics.read() => Ok(Identity::Metrics),
                _ => Err(Code::Unauthorized.because("This API key is unknown or revoked.")),
            };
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

    /// It asks the file, which also has those that were made earlier in this batch.
    pub fn ensure_room_for_another(tx: &Tx) -> Result<()> {
        let sql = "SELECT (SELECT count(*) FROM organizations)
                          - (SELECT count(*) FROM organizations WHERE stage = 'erased')";
        match tx.value::<u32>(sql, [])? as usize {
            ..MAX_ORGANIZATIONS => Ok(()),
            _ => Err(Error::at_capacity(MAX_ORGANIZATIONS, "organizations")),
        }
    }

    pub fn create(
        self: &Arc<Self>,
        tx: &Tx,
        id: OrganizationId,
        settings: Settings,
        time_zone: Zone,
    ) -> Result<Arc<Organization>> {
        Self::ensure_room_for_another(tx)?;
        Organization::insert(tx, id, &settings, &time_zone)?;
        let organization = Arc::new(Organization::load(tx, id, self.in_sandbox)?);
        let (directory, added) = (self.clone(), organization.clone());
        tx.on_commit(move || drop(directory.organizations.write().insert(added.id, added)));
        Ok(organization)
    }

    /// Stops serving an organization whose rows are about to be deleted.
    pub fn remove(self: &Arc<Self>, scope: &Scope) -> Result<()> {
        let (directory, organization) = (self.clone(), scope.organization.clone());
        let hashes = Record::live(scope, scope.org)?.into_iter().map(|(_, hash)| hash);
        self.remove_credentials(scope, hashes.collect())?;
        scope.on_commit(move || {
            directory.organizations.write().remove(&organization.id);
            organization.mark_removed();
        });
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
