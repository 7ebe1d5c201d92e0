//! The one thread that writes. It takes jobs from the queue, runs each in a savepoint and commits
//! them together as a batch, so many requests share one wait for the disk.
//!
//! It runs the next batch while the last one is synced, and commits it once that sync has ended.
//! So a slow disk makes batches longer, and no more than one commit is ever unsynced.
//!
//! No result leaves before its batch is durable, not even a refusal: it may rest on an earlier
//! job's rows.
//!
//! A cluster's leader appends each batch to the cluster's log, and only then commits it.

mod job;
mod queue;
mod syncer;

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::sync::oneshot;

pub use self::job::Receipt;
use self::job::{Batch, Job, job};
use self::queue::{Queue, Turn};
use self::syncer::{Syncer, Unsynced};
use super::checkpoint::Pauses;
use super::health::Health;
use super::membership::{Log, Membership};
use super::tenant::{Meter, Tenant, id_of};
use super::tx::{Callback, Tx};
use super::{Gate, gather, pairing, reserve};
use crate::service::metrics::Metrics;
use crate::service::{Error, Result};
use crate::value::Thread;

/// How many writes one commit can hold, and how many one tenant can have waiting.
pub const MAX_BATCH: usize = 1024;

/// A batch with fewer jobs than this is not worth splitting.
const MIN_SPLIT_BATCH: usize = 16;

/// A batch takes no more jobs once it has run for this long.
pub(super) const MAX_BATCH_TIME: Duration = Duration::from_millis(50);

/// Or once it has this much for a cluster's log.
const MAX_RECORDED_BYTES: usize = 4 << 20;

const LOOK_AT_LEASE_EVERY: Duration = Duration::from_millis(50);

pub(super) struct Writer {
    queue: Arc<Queue>,
    thread: Mutex<Option<Thread>>,
}

pub(super) struct Work {
    pub connection: Connection,
    /// The write-ahead log, if it is to be synced.
    pub log: Option<File>,
    pub cluster_log: Option<Box<dyn Log>>,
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
    /// For a cluster's log.
    recorded: Vec<u8>,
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
        Self { queue, thread: Some(thread.expect("a thread can be started")).into() }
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

    /// Finishes what is queued, and takes no more.
    pub fn close(&self) {
        self.queue.close();
        drop(self.thread.lock().take());
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.close();
    }
}

impl Work {
    fn run(mut self, queue: &Arc<Queue>) {
        let syncer = Syncer::start(self.log.take(), &self.gate, queue, &self.metrics);
        let (mut last, pauses) = (LastBatch::default(), self.pauses.clone());
        while self.wait_for_work(queue) {
            let _unpaused = pauses.writes.lock();
            let mut jobs = Vec::new();
            let ran = self.run_batch(queue, &last, &mut jobs).inspect_err(|why| self.resign(why));
            // Even a batch that changed nothing has seen the commit before it.
            queue.wait_until(|| self.gate.is_open());
            let began = Instant::now();
            let ran = ran.and_then(|ran| Ok((self.append(&ran.recorded)?, ran)));
            let number = matches!(&ran, Ok((_, ran)) if ran.has_changes).then(|| self.gate.close());
            let committed = ran.and_then(|(appended, ran)| {
                self.commit(appended, ran.callbacks).inspect_err(|why| self.resign(why))
            });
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

    /// Only the writer renews a leader's lease, so a leader whose disk has stalled loses it.
    fn wait_for_work(&mut self, queue: &Queue) -> bool {
        while let Some(log) = &mut self.cluster_log
            && queue.stays_idle_for(LOOK_AT_LEASE_EVERY)
        {
            let _ = log.renew();
        }
        queue.wait_unless(|| false)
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
        if self.cluster_log.is_some() {
            tx.start_recording();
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
            let is_full = jobs.len() == self.max_batch
                || worked >= self.max_batch_time
                || tx.recorded_bytes() >= MAX_RECORDED_BYTES;
            if is_full || last.advises_commit(jobs.len()) && self.gate.is_open() {
                break;
            }
        }
        tx.flush()?;
        meter.switch_to(&tx, None)?;
        let (has_changes, recorded) = (tx.changes() != changes_before, tx.stop_recording());
        if has_changes {
            pairing::count_commit(&tx)?;
        }
        Ok(Ran { has_changes, recorded, callbacks: tx.into_callbacks() })
    }

    /// Gives the file's new place in the cluster's log, if the batch has become an entry there.
    fn append(&mut self, recorded: &[u8]) -> Result<Option<Membership>> {
        match &mut self.cluster_log {
            None => Ok(None),
            Some(log) if recorded.is_empty() => log.renew().map(|()| None),
            Some(log) => log.append(recorded).map(Some),
        }
    }

    /// A leader whose file fails makes way for another node.
    fn resign(&mut self, cause: &Error) {
        self.cluster_log.iter_mut().for_each(|log| log.resign(cause));
    }

    fn commit(&self, appended: Option<Membership>, callbacks: Vec<Callback>) -> Result<()> {
        self.health.ensure_writable()?;
        appended.iter().try_for_each(|membership| membership.store(&Tx::new(&self.connection)))?;
        gather::commit(&self.connection)?;
        callbacks.into_iter().for_each(|run| run());
        Ok(())
    }
}

#[cfg(test)]
mod tests;
