//! What the sandbox keeps in memory for each organization.

use std::any::Any;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::injector::FaultInjector;
use super::journal::{Journals, Notes};
use super::setup::Setup;
use crate::check::proxy::{MAX_PROXIES, RunningProxy};
use crate::check::recorder::Recorder;
use crate::service::accounts::records;
use crate::service::admin::organizations::{Founded, Keys, found_as};
use crate::service::http::Hook;
use crate::service::{Call, Code, Context, Directory, Result, Tx};
use crate::value::{Object, OrganizationId, Timestamp, UpstreamId, id};

/// An upstream that an organization has added.
pub struct Added {
    pub id: UpstreamId,
    /// As they were given.
    pub settings: Object,
    pub running: RunningProxy,
    /// Its place among the sandbox's proxies.
    pub _permit: OwnedSemaphorePermit,
}

pub struct OrganizationState {
    pub recorder: Arc<Recorder>,
    pub injector: Arc<FaultInjector>,
    pub notes: Mutex<Notes>,
    pub upstreams: Mutex<Vec<Added>>,
    /// Present for the organization that a setup file describes.
    pub setup: Option<Arc<Setup>>,
}

impl OrganizationState {
    /// That of the caller's organization.
    pub fn of(call: &Call) -> Result<Arc<Self>> {
        let organization = call.credential()?.organization.id;
        Ok(State::of(call)?.find_or_add(&call.context, organization, Arc::default))
    }

    /// Forgets all but its upstreams and its secrets, and fails the requests that it holds.
    pub fn reset(&self) {
        self.upstreams.lock().iter().for_each(|added| added.running.proxy().reset());
        self.recorder.take_history();
        *self.notes.lock() = Notes::default();
        self.injector.reset();
        self.arm_the_setups_faults();
    }

    fn arm_the_setups_faults(&self) {
        for (id, fault) in self.setup.iter().flat_map(|setup| &setup.faults) {
            self.injector.faults.lock().add(*id, fault.clone());
        }
    }
}

pub struct State {
    organizations: Mutex<HashMap<OrganizationId, Arc<OrganizationState>>>,
    journals: Arc<Journals>,
    /// A permit for each proxy that may yet be started.
    pub(super) proxy_permits: Arc<Semaphore>,
    /// Whether an owner may add an upstream that is not on loopback.
    pub(super) allow_remote: bool,
    started_at: Timestamp,
    pub setup: Option<Arc<Setup>>,
    /// The organization with the well-known keys, once the file is open.
    first: OnceLock<Founded>,
    /// The organizations that an earlier process left in the file.
    inherited: OnceLock<HashSet<OrganizationId>>,
}

impl State {
    pub fn new(allow_remote: bool, setup: Option<Arc<Setup>>) -> Arc<Self> {
        Arc::new(Self {
            organizations: Mutex::default(),
            journals: Arc::default(),
            proxy_permits: Arc::new(Semaphore::new(MAX_PROXIES)),
            allow_remote,
            started_at: Timestamp::wall(),
            setup,
            first: OnceLock::new(),
            inherited: OnceLock::new(),
        })
    }

    /// `None` until its server has started.
    pub fn first(&self) -> Option<&Founded> {
        self.first.get()
    }

    /// The first organization is founded anew if a test has removed it. Otherwise it stays as it
    /// was, so its file must not be started from another setup, which would only seem to apply.
    pub(super) fn find_or_found_first(&self, tx: &Tx, directory: &Arc<Directory>) -> Result<()> {
        let inherited = || directory.organizations().iter().map(|one| one.id).collect();
        let inherited = self.inherited.get_or_init(inherited);
        let digest = self.setup.as_ref().map(|setup| setup.described.digest);
        let stored: Option<[u8; 32]> = tx.value("SELECT setup_digest FROM installation", [])?;
        if stored != digest && !inherited.is_empty() {
            let problem = "it was not started from this setup; remove it, or name another file";
            return Err(Code::InvalidRequest.because(problem));
        }
        tx.run("UPDATE installation SET setup_digest = ?", [digest])?;
        let keys = Keys::well_known();
        let first = match &self.setup {
            Some(setup) if inherited.contains(&Setup::organization_id()) => setup.founded(),
            Some(setup) => setup.found(tx, directory).map(|()| setup.founded())?,
            None => match records::agent_with(tx, &keys.agent)? {
                Some((organization_id, agent_id)) => Founded { organization_id, agent_id, keys },
                None => {
                    found_as(tx, directory, Default::default(), OrganizationId(id::next()), keys)?
                }
            },
        };
        self.first.get_or_init(|| first);
        Ok(())
    }

    /// That of the sandbox which was called.
    pub(super) fn of(call: &Call) -> Result<Arc<Self>> {
        let hook: Arc<dyn Any + Send + Sync> = call.shared::<Arc<dyn Hook>>()?.clone();
        hook.downcast().map_err(|_| Code::Internal.into())
    }

    pub(super) fn find(&self, id: OrganizationId) -> Option<Arc<OrganizationState>> {
        self.organizations.lock().get(&id).cloned()
    }

    /// `recorder` is called only if the organization has no state yet.
    pub(super) fn find_or_add(
        &self,
        context: &Arc<Context>,
        id: OrganizationId,
        recorder: impl FnOnce() -> Arc<Recorder>,
    ) -> Arc<OrganizationState> {
        let add = || {
            let recorder = recorder();
            let injector = Arc::new(FaultInjector::new(context.clone(), id, self.journals.clone()));
            recorder.add_injector(injector.clone());
            self.journals.add(id, recorder.clone());
            let is_inherited = self.inherited.get().is_some_and(|all| all.contains(&id));
            let restarted_at = is_inherited.then_some(self.started_at);
            let notes = Mutex::new(Notes { restarted_at, ..Notes::default() });
            let setup = self.setup.clone().filter(|_| id == Setup::organization_id());
            let state =
                OrganizationState { recorder, injector, notes, upstreams: Mutex::default(), setup };
            state.arm_the_setups_faults();
            Arc::new(state)
        };
        self.organizations.lock().entry(id).or_insert_with(add).clone()
    }

    /// Forgets an organization. Its proxies' ports are closed when this returns.
    pub(super) fn remove(&self, id: OrganizationId) {
        let Some(removed) = self.organizations.lock().remove(&id) else { return };
        self.journals.remove(id);
        removed.injector.reset();
        removed.upstreams.lock().clear();
    }

    pub(super) fn remove_all(&self) {
        let all = Vec::from_iter(self.organizations.lock().keys().copied());
        all.into_iter().for_each(|id| self.remove(id));
    }
}
