//! What the sandbox keeps in memory for each organization.

use std::any::Any;
use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::injector::FaultInjector;
use super::journal::{Journals, Notes};
use crate::check::proxy::{MAX_PROXIES, RunningProxy};
use crate::check::recorder::Recorder;
use crate::service::http::Hook;
use crate::service::{Call, Code, Context, Result};
use crate::value::{OrganizationId, Timestamp, id};

pub struct OrganizationState {
    pub recorder: Arc<Recorder>,
    pub injector: Arc<FaultInjector>,
    pub notes: Mutex<Notes>,
    /// Each with its place among the sandbox's proxies.
    pub proxies: Mutex<Vec<(RunningProxy, OwnedSemaphorePermit)>>,
}

impl OrganizationState {
    /// That of the caller's organization.
    pub fn of(call: &Call) -> Result<Arc<Self>> {
        let organization = call.credential()?.organization.id;
        Ok(State::of(call)?.find_or_add(&call.context, organization, Arc::default))
    }

    /// Forgets all but its upstreams and its secrets, and fails the requests that it holds.
    pub fn reset(&self) {
        self.proxies.lock().iter().for_each(|(proxy, _)| proxy.proxy().reset());
        self.recorder.take_history();
        *self.notes.lock() = Notes::default();
        self.injector.reset();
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
    /// An organization with a lower id was made by an earlier process.
    first_id: OrganizationId,
}

impl State {
    pub fn new(allow_remote: bool) -> Arc<Self> {
        Arc::new(Self {
            organizations: Mutex::default(),
            journals: Arc::default(),
            proxy_permits: Arc::new(Semaphore::new(MAX_PROXIES)),
            allow_remote,
            started_at: Timestamp::wall(),
            first_id: OrganizationId(id::next()),
        })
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
            let restarted_at = (id < self.first_id).then_some(self.started_at);
            let notes = Mutex::new(Notes { restarted_at, ..Notes::default() });
            Arc::new(OrganizationState { recorder, injector, notes, proxies: Mutex::default() })
        };
        self.organizations.lock().entry(id).or_insert_with(add).clone()
    }

    /// Forgets an organization. Its proxies' ports are closed when this returns.
    pub(super) fn remove(&self, id: OrganizationId) {
        let Some(removed) = self.organizations.lock().remove(&id) else { return };
        self.journals.remove(id);
        removed.injector.reset();
        removed.proxies.lock().clear();
    }

    pub(super) fn remove_all(&self) {
        let all = Vec::from_iter(self.organizations.lock().keys().copied());
        all.into_iter().for_each(|id| self.remove(id));
    }
}
