//! The one thread that writes. It takes jobs from the queue, runs each in a savepoint and commits
//! them together as a batch, so many requests share one wait for the disk.
//!
//! No result leaves before the commit, not even a refusal: it may rest on an earlier job's rows.

mod job;
mod queue;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use rusqlite::Connection;
use rusqlite::config::DbConfig;
use tokio::sync::oneshot;

pub use self::job::Receipt;
use self::job::{Job, job};
use self::queue::{Queue, Turn};
use super::checkpoint::Pauses;
use super::health::Health;
use super::tenant::{Meter, Tenant, id_of};
use super::tx::{Callback, Tx};
use super::{pairing, reserve};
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
    pub max_batch: usize,
    pub max_batch_time: Duration,
    /// The file on whose disk a reserve is kept. A temporary file needs none.
    pub reserve_for: Option<PathBuf>,
    pub health: Arc<Health>,
    pub pauses: Arc<Pauses>,
    pub metrics: Arc<Metrics>,
}

/// What the writer saw at its last commit.
#[derive(Default)]
struct LastBatch {
    commit_time: Duration,
    /// How many writes were in that batch, or waiting behind it.
    callers: usize,
}

impl LastBatch {
    /// If every caller is in one batch, the workers idle while it runs, and the writer idles while
    /// they answer. Two batches of half the size keep both busy, at the cost of a second commit.
    /// On a slow disk that costs more than it gains, so a batch runs at least as long as a commit.
    fn advises_commit(&self, jobs: usize, ran_for: Duration) -> bool {
        let half = self.callers.div_ceil(2).max(MIN_SPLIT_BATCH);
        jobs >= half && ran_for >= self.commit_time
    }
}

impl Writer {
    pub fn start(work: Work) -> Self {
        let queue = Arc::new(Queue::new(work.metrics.queue_depth.clone()));
        let jobs = queue.clone();
        let thread = Thread::spawn("writer", move || {
            // A server that can read but never write again is worse than one that restarts.
            if catch_unwind(AssertUnwindSafe(|| work.run(&jobs))).is_err() {
                std::process::abort();
            }
        });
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
    fn run(self, queue: &Arc<Queue>) {
        let mut last = LastBatch::default();
        while queue.wait() {
            let _unpaused = self.pauses.writes.lock();
            let mut batch = Vec::new();
            let committed = self.run_batch(queue, &last, &mut batch).and_then(|callbacks| {
                let commit_time = self.commit()?;
                last = LastBatch { commit_time, callers: batch.len() + queue.len() };
                callbacks.into_iter().for_each(|run| run());
                Ok(())
            });
            if committed.is_err() && !self.connection.is_autocommit() {
                self.connection.execute_batch("ROLLBACK").expect("a transaction can be ended");
            }
            self.health.commit_failed.fetch_or(committed.is_err(), SeqCst);
            self.metrics.batch_size.observe(batch.len() as f64);
            batch.into_iter().for_each(|job| job.finish(&committed));
        }
        // Closing would otherwise remove the log, which may hold the only good copy of some pages.
        let keeps_log = self.health.sync_failed.load(SeqCst);
        let _ =
            self.connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, keeps_log);
    }

    /// Begins a transaction, and runs jobs in it until none waits or the batch is long enough.
    fn run_batch(
        &self,
        queue: &Arc<Queue>,
        last: &LastBatch,
        batch: &mut Vec<Box<dyn Job>>,
    ) -> Result<Vec<Callback>> {
        let least_priority = self.reserve_for.as_deref().map(reserve::least_priority);
        let tx = Tx::for_batch(&self.connection, least_priority.unwrap_or_default());
        if let Err(failure) = tx.run("BEGIN IMMEDIATE", []) {
            // Another process has the lock. Everyone who waited through that is told now.
            *batch = queue.take_all();
            return Err(failure);
        }
        let (changes_before, mut meter) = (tx.changes(), Meter::default());
        let started = Instant::now();
        let mut now = started;
        while let Some(Turn { tenant, mut job }) = queue.next_turn() {
            let ran = meter.switch_to(&tx, tenant.as_ref()).and_then(|()| job.run(&tx));
            let began = std::mem::replace(&mut now, Instant::now());
            queue.end_turn(id_of(tenant.as_ref()), now - began);
            batch.push(job);
            ran?;
            let is_full = batch.len() == self.max_batch || now - started >= self.max_batch_time;
            if is_full || last.advises_commit(batch.len(), now - started) {
                break;
            }
        }
        tx.flush()?;
        meter.switch_to(&tx, None)?;
        if tx.changes() != changes_before {
            pairing::count_commit(&tx)?;
        }
        Ok(tx.into_callbacks())
    }

    /// Says how long it took.
    fn commit(&self) -> Result<Duration> {
        self.health.ensure_writable()?;
        let started = Instant::now();
        Tx::new(&self.connection).run("COMMIT", [])?;
        let took = started.elapsed();
        self.metrics.commit_seconds.observe(took.as_secs_f64());
        Ok(took)
    }
}

#[cfg(test)]
mod tests;
