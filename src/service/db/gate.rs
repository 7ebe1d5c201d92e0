//! The output gate. Readers see a commit before it is synced, and the writer goes on meanwhile. So
//! whatever is about to leave the process first waits here until the commits that it may have seen
//! are durable. Nobody then hears of a write that a loss of power could still take back.
//!
//! Three things wait: the results of a batch, each answer or piece of a stream, and each round of
//! a webhook's deliveries.
//!
//! In a cluster, every commit is in the cluster's log already. There the danger is a file that
//! lacks the writes of a newer leader, so the gate lets nothing out unless the lease still holds.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use tokio::sync::watch;

use super::membership::Lease;
use crate::service::Result;

/// Commits are numbered from 1 at each start.
#[derive(Default)]
pub struct Gate {
    /// The latest commit that anyone may have seen.
    visible: AtomicU64,
    durable: watch::Sender<u64>,
    pub(super) lease: Option<Arc<dyn Lease>>,
}

impl Gate {
    pub(super) fn under(lease: Arc<dyn Lease>) -> Self {
        Self { lease: Some(lease), ..Self::default() }
    }

    /// Waits until all that could be read before this call is durable.
    pub async fn pass(&self) -> Result<()> {
        let seen = self.visible.load(SeqCst);
        if *self.durable.borrow() < seen {
            // It fails only once the gate is dropped.
            let _ = self.durable.subscribe().wait_for(|durable| *durable >= seen).await;
        }
        self.ensure_lease()
    }

    /// A server that is in no cluster needs none.
    pub fn ensure_lease(&self) -> Result<()> {
        self.lease.as_ref().map_or(Ok(()), |lease| lease.ensure_held())
    }

    /// The latest commit, if it is durable and no other has begun.
    pub(super) fn settled_at(&self) -> Option<u64> {
        let durable = *self.durable.borrow();
        (durable == self.visible.load(SeqCst)).then_some(durable)
    }

    pub(super) fn is_open(&self) -> bool {
        self.settled_at().is_some()
    }

    /// Comes before a commit, and gives its number.
    pub(super) fn close(&self) -> u64 {
        self.visible.fetch_add(1, SeqCst) + 1
    }

    /// Comes once that commit is durable.
    pub(super) fn open(&self, commit: u64) {
        self.durable.send_replace(commit);
    }
}
