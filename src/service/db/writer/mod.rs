//! The one thread that writes. It takes jobs from the queue, runs each in a savepoint and commits
//! them together as a batch, so many requests share one wait for the disk.
//!
//! It runs the next batch while the last one is synced, and commits it once that sync has ended.
//! So a slow disk makes batches longer, and no more than one commit is ever unsynced.
//!
//! No result leaves before its batch is durable, not even a refusal: it may rest on an earlier
//! job's rows.

mod job;
mod queue;
mod syncer;

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use rusqlite::Connection;
use tokio::sync::oneshot;

pub use self::job::Receipt;
use self::job::{Batch, Job, job};
use self::queue::{Queue, Turn};
use self::syncer::{Syncer, Unsynced};
use super::checkpoint::Pauses;
use super::health::Health;
use super::tenant::{Meter, Tenant, id_of};
use super::tx::{Callback, Tx};
use super::{Gate, gather, pairing, reserve};
use crate::service::Result;
use crate::service::metrics::Metrics;
use crate::value::Thread;

/// How many writes one commit can hold, and how many one tenant can have waiting.
pub const MAX_BATCH: usize = 1024;

/// A batch with fewer jobs than this is not worth splitting.
const MIN_SPLIT_BATCH: usize = 16;

/// A batch takes no more jobs once it has run for this long.
pub(super) const MAX_BATCH_TIME: Duration = Duration::from_millis(50);

pub(super) struct Writer {
    queue: Arc<Queue>,
    _thread: Thread,
}

pub(super) struct Work {
    pub connection: Connection,
    /// The write-ahead log, if it is to be synced.
    pub log: Option<File>,
    pub gate: Arc<Gate>,
    pub max_batch: usize,
    pub max_batch_time: Duration,
    /// The file on whose disk a reserve is kept. A temporary file needs none.
    pub reserve_for: Option<PathBuf>,
    pub health: Arc<Health>,
    pub pauses: Arc<Pauses>,
    pub metrics: Arc<Metrics>,
}

/// A batch that has run, and is yet to be committed.
struct Ran {
    has_changes: bool,
    callbacks: Vec<Callback>,
}

/// What the writer saw at its last commit.
#[derive(Default)]
struct LastBatch {
    jobs: usize,
    /// How many writes were in that batch or in the one before it, or were waiting behind them.
    callers: usize,
}

impl LastBatch {
    fn followed_by(&self, jobs: usize, waiting: usize) -> Self {
        Self { jobs, callers: self.jobs + jobs + waiting }
    }

    /// If every caller is in one batch, the writer idles while that is synced and answered. So a
    /// batch ends at a little under half of them, and the rest keep the writer busy meanwhile.
    fn advises_commit(&self, jobs: usize) -> bool {
        jobs >= (self.callers * 2 / 5).max(MIN_SPLIT_BATCH)
    }
}

impl Writer {
    pub fn start(work: Work) -> Self {
        let queue = Arc::new(Queue::new(work.metrics.queue_depth.clone()));
        let jobs = queue.clone();
        // A server that can read but never write again is worse than one that restarts.
        let thread = Thread::spawn_vital("writer", move || work.run(&jobs));
        Self { queue, _thread: thread.expect("a thread can be started") }
    }

    pub fn submit<T: Send + 'static>(
        &self,
        tenant: Option<Arc<dyn Tenant>>,
        work: impl FnOnce(&Tx) -> Result<T> + Send + 'static,
    ) -> Receipt<T> {
        let (reply, receipt) = oneshot::channel();
        // The client may have hung up. That cancels nothing.
        self.queue.push(tenant, job(work, |result| drop(reply.send(result))));
        Receipt(receipt)
    }
}

impl Drop for Writer {
    /// Finishes what is queued.
    fn drop(&mut self) {
        self.queue.close();
    }
}

impl Work {
    fn run(mut self, queue: &Arc<Queue>) {
        let syncer = Syncer::start(self.log.take(), &self.gate, queue, &self.metrics);
        let mut last = LastBatch::default();
        while queue.wait_unless(|| false) {
            let _unpaused = self.pauses.writes.lock();
            let mut jobs = Vec::new();
            let ran = self.run_batch(queue, &last, &mut jobs);
            // Even a batch that changed nothing has seen the commit before it.
            queue.wait_until(|| self.gate.is_open());
            let began = Instant::now();
            let number = ran.as_ref().is_ok_and(|ran| ran.has_changes).then(|| self.gate.close());
            let committed = ran.and_then(|ran| self.commit(ran.callbacks));
            if committed.is_err() && !self.connection.is_autocommit() {
                self.connection.execute_batch("ROLLBACK").expect("a transaction can be ended");
            }
            self.health.commit_failed.fetch_or(committed.is_err(), SeqCst);
            self.metrics.batch_size.observe(jobs.len() as f64);
            last = last.followed_by(jobs.len(), queue.len());
            let batch = Batch { jobs, committed };
            match number {
                Some(number) => syncer.sync(Unsynced { number, began, batch }),
                None => batch.finish(),
            }
        }
    }

    /// Begins a transaction, and runs jobs in it until it is time to commit.
    fn run_batch(
        &self,
        queue: &Arc<Queue>,
        last: &LastBatch,
        jobs: &mut Vec<Box<dyn Job>>,
    ) -> Result<Ran> {
        let least_priority = self.reserve_for.as_deref().map(reserve::least_priority);
        let tx = Tx::for_batch(&self.connection, least_priority.unwrap_or_default());
        if let Err(failure) = tx.run("BEGIN IMMEDIATE", []) {
            // Another process has the lock. Everyone who waited through that is told now.
            *jobs = queue.take_all();
            return Err(failure);
        }
        let (changes_before, mut meter) = (tx.changes(), Meter::default());
        let mut worked = Duration::ZERO;
        while queue.wait_unless(|| self.gate.is_open())
            && let Some(Turn { tenant, mut job }) = queue.next_turn()
        {
            let began = Instant::now();
            let ran = meter.switch_to(&tx, tenant.as_ref()).and_then(|()| job.run(&tx));
            let took = began.elapsed();
            queue.end_turn(id_of(tenant.as_ref()), took);
            jobs.push(job);
            ran?;
            worked += took;
            let is_full = jobs.len() == self.max_batch || worked >= self.max_batch_time;
            if is_full || last.advises_commit(jobs.len()) && self.gate.is_open() {
                break;
            }
        }
        tx.flush()?;
        meter.switch_to(&tx, None)?;
        let has_changes = tx.changes() != changes_before;
        if has_changes {
            pairing::count_commit(&tx)?;
        }
        Ok(Ran { has_changes, callbacks: tx.into_callbacks() })
    }

    fn commit(&self, callbacks: Vec<Callback>) -> Result<()> {
        self.health.ensure_writable()?;
        gather::commit(&self.connection)?;
        callbacks.into_iter().for_each(|run| run());
        Ok(())
    }
}

#[cfg(test)]
mod tests;
