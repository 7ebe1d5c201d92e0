//! What the sandbox keeps in memory for each organization.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{Semaphore, watch};

use super::Injector;
use super::faults::Faults;
use super::holds::Holds;
use super::journal::Journal;
use super::upstreams::{MAX_PROXIES, RunningProxy};
use crate::events::webhooks::{WebhookFault, WebhookFaults};
use crate::history::History;
use crate::proxy::Keys;
use crate::secrets::Secrets;
use crate::value::Timestamp;
use crate::value::id::{self, OrganizationId};

/// What all journals may weigh together. Past it, the largest gives up half.
const MAX_JOURNALS_BYTES: usize = 256 << 20;

#[derive(Default)]
pub struct OrganizationState {
    pub(super) faults: Faults,
    pub(super) holds: Holds,
    pub journal: Journal,
    pub injector: Option<Arc<dyn Injector>>,
    /// The idempotency keys that its proxies know.
    pub(super) keys: Arc<Keys>,
    pub(super) proxies: Vec<RunningProxy>,
    pub secrets: Arc<Secrets>,
}

impl OrganizationState {
    /// Forgets all but its upstreams and its secrets, and fails the requests that it holds. Gives
    /// the history that the journal had.
    pub fn reset(&mut self) -> History {
        let history = self.journal.history();
        let proxies = std::mem::take(&mut self.proxies);
        *self = Self { proxies, secrets: self.secrets.clone(), ..Self::default() };
        history
    }
}

pub struct State {
    organizations: Mutex<Organizations>,
    /// Signalled when a request is parked.
    pub(super) parked: watch::Sender<()>,
    /// A permit for each proxy that may yet be started.
    pub(super) proxy_permits: Arc<Semaphore>,
    /// Whether an owner may add an upstream that is not on loopback.
    pub(super) allow_remote: bool,
    started_at: Timestamp,
    /// An organization with a lower id was made by an earlier process.
    first_id: OrganizationId,
}

#[derive(Default)]
struct Organizations {
    by_id: HashMap<OrganizationId, OrganizationState>,
    journals_bytes: usize,
}

impl State {
    pub fn new(allow_remote: bool) -> Self {
        Self {
            organizations: Mutex::default(),
            parked: watch::Sender::default(),
            proxy_permits: Arc::new(Semaphore::new(MAX_PROXIES)),
            allow_remote,
            started_at: Timestamp::wall(),
            first_id: OrganizationId(id::next()),
        }
    }

    /// `visit` runs under the lock, so it must be quick.
    pub fn with<T>(
        &self,
        id: OrganizationId,
        visit: impl FnOnce(&mut OrganizationState) -> T,
    ) -> T {
        let all = &mut *self.organizations.lock();
        let organization = all.by_id.entry(id).or_insert_with(|| {
            let mut state = OrganizationState::default();
            state.journal.restarted_at = (id < self.first_id).then_some(self.started_at);
            state
        });
        all.journals_bytes -= organization.journal.bytes();
        let result = visit(organization);
        all.journals_bytes += organization.journal.bytes();
        if all.journals_bytes > MAX_JOURNALS_BYTES {
            let journals = all.by_id.values_mut().map(|organization| &mut organization.journal);
            if let Some(largest) = journals.max_by_key(|journal| journal.bytes()) {
                all.journals_bytes -= largest.bytes();
                largest.shrink_to(largest.bytes() / 2);
                all.journals_bytes += largest.bytes();
            }
        }
        result
    }

    /// Forgets an organization. Its proxies' ports are closed when this returns.
    pub fn remove(&self, id: OrganizationId) {
        let mut all = self.organizations.lock();
        let removed = all.by_id.remove(&id);
        all.journals_bytes -= removed.as_ref().map_or(0, |removed| removed.journal.bytes());
        // A proxy may be waiting for the lock, and must get it before it can stop.
        drop(all);
        drop(removed);
    }

    /// Stops every proxy. Each holds on to the server, which could otherwise not close its file.
    pub fn close(&self) {
        let organizations = std::mem::take(&mut *self.organizations.lock());
        drop(organizations);
    }
}

impl WebhookFaults for State {
    fn next(&self, organization: OrganizationId) -> Option<WebhookFault> {
        self.with(organization, |state| {
            let injected = state.injector.as_ref().and_then(|injector| injector.on_webhook());
            injected.or_else(|| state.faults.fire_on_webhook())
        })
    }
}
