//! The thread that syncs each commit, while the writer runs the next batch.

use std::fs::File;
use std::sync::{Arc, mpsc};
use std::time::Instant;

use super::job::Batch;
use super::queue::Queue;
use crate::service::db::{Gate, sync};
use crate::service::metrics::Metrics;
use crate::value::Thread;

/// A commit that is in the log, and the writes that wait for it to be durable.
pub(super) struct Unsynced {
    pub number: u64,
    pub began: Instant,
    pub batch: Batch,
}

/// Dropping it waits for the last sync.
pub(super) struct Syncer {
    commits: mpsc::Sender<Unsynced>,
    _thread: Thread,
}

impl Syncer {
    pub fn start(log: File, gate: Arc<Gate>, queue: Arc<Queue>, metrics: Arc<Metrics>) -> Self {
        let (commits, unsynced) = mpsc::channel();
        let thread = Thread::spawn("syncer", move || {
            for Unsynced { number, began, batch } in unsynced {
                sync::or_exit(&log);
                metrics.commit_seconds.observe(began.elapsed().as_secs_f64());
                gate.open(number);
                queue.wake_writer();
                batch.finish();
            }
        });
        Self { commits, _thread: thread.expect("a thread can be started") }
    }

    pub fn sync(&self, commit: Unsynced) {
        self.commits.send(commit).expect("the syncer runs for as long as the writer");
    }
}
