//! The output gate. Readers see a commit before it is synced, and the writer goes on meanwhile. So
//! whatever is about to leave the process first waits here until the commits that it may have seen
//! are durable. Nobody then hears of a write that a loss of power could still take back.
//!
//! Three things wait: the results of a batch, each answer or piece of a stream, and each round of
//! a webhook's deliveries.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use tokio::sync::watch;

/// Commits are numbered from 1 at each start.
#[derive(Default)]
pub struct Gate {
    /// The latest commit that anyone may have seen.
    visible: AtomicU64,
    durable: watch::Sender<u64>,
}

impl Gate {
    /// Waits until all that could be read before this call is durable.
    pub fn pass(&self) -> impl Future<Output = ()> + use<> {
        let seen = self.visible.load(SeqCst);
        let waiting = (*self.durable.borrow() < seen).then(|| self.durable.subscribe());
        async move {
            let Some(mut durable) = waiting else { return };
            // The writer syncs its last commit before the gate is dropped, so this cannot fail.
            let _ = durable.wait_for(|durable| *durable >= seen).await;
        }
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
