//! What the sandbox keeps in memory for each organization.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;

use super::Script;
use super::faults::Faults;
use super::holds::Holds;
use super::journal::Journal;
use crate::value::id::OrganizationId;

/// What all journals may weigh together. Past it, the largest gives up half.
const MAX_JOURNALS_BYTES: usize = 256 << 20;

#[derive(Default)]
pub struct Bench {
    pub(super) faults: Faults,
    pub(super) holds: Holds,
    pub journal: Journal,
    pub script: Option<Arc<dyn Script>>,
}

#[derive(Default)]
pub struct Lab {
    state: Mutex<State>,
    /// Signalled when a request is parked.
    pub(super) parked: watch::Sender<()>,
}

#[derive(Default)]
struct State {
    benches: HashMap<OrganizationId, Bench>,
    journals_bytes: usize,
}

impl Lab {
    /// `visit` runs under the lock, so it must be quick.
    pub fn with<T>(&self, organization: OrganizationId, visit: impl FnOnce(&mut Bench) -> T) -> T {
        let state = &mut *self.state.lock();
        let bench = state.benches.entry(organization).or_default();
        state.journals_bytes -= bench.journal.bytes();
        let result = visit(bench);
        state.journals_bytes += bench.journal.bytes();
        if state.journals_bytes > MAX_JOURNALS_BYTES {
            let journals = state.benches.values_mut().map(|bench| &mut bench.journal);
            if let Some(largest) = journals.max_by_key(|journal| journal.bytes()) {
                state.journals_bytes -= largest.bytes();
                largest.shrink_to(largest.bytes() / 2);
                state.journals_bytes += largest.bytes();
            }
        }
        result
    }

    /// Forgets the organization's faults and journal, and fails the requests that it holds.
    pub fn clear(&self, organization: OrganizationId) {
        let mut state = self.state.lock();
        let cleared = state.benches.remove(&organization);
        state.journals_bytes -= cleared.map_or(0, |bench| bench.journal.bytes());
    }
}
