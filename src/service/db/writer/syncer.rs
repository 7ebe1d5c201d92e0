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

pub(super) struct Syncer {
    releaser: Releaser,
    /// Dropping it waits for the last sync. A file that is not synced has none.
    thread: Option<(mpsc::Sender<Unsynced>, Thread)>,
}

#[derive(Clone)]
struct Releaser {
    gate: Arc<Gate>,
    queue: Arc<Queue>,
    metrics: Arc<Metrics>,
}

impl Releaser {
    fn release(&self, Unsynced { number, began, batch }: Unsynced) {
        self.metrics.commit_seconds.observe(began.elapsed().as_secs_f64());
        self.gate.open(number);
        self.queue.wake_writer();
        batch.finish();
    }
}

impl Syncer {
    pub fn start(
        log: Option<File>,
        gate: &Arc<Gate>,
        queue: &Arc<Queue>,
        metrics: &Arc<Metrics>,
    ) -> Self {
        let releaser =
            Releaser { gate: gate.clone(), queue: queue.clone(), metrics: metrics.clone() };
        let thread = log.map(|log| {
            let (releaser, (commits, unsynced)) = (releaser.clone(), mpsc::channel());
            let thread = Thread::spawn_vital("syncer", move || {
                for commit in unsynced {
                    sync::or_exit(&log);
                    releaser.release(commit);
                }
            });
            (commits, thread.expect("a thread can be started"))
        });
        Self { releaser, thread }
    }

    pub fn sync(&self, commit: Unsynced) {
        match &self.thread {
            Some((commits, _)) => commits.send(commit).expect("the syncer outlives the writer"),
            None => self.releaser.release(commit),
        }
    }
}
