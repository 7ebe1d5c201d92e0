//! The one thread that writes. It takes whatever is queued, runs each job in a savepoint and
//! commits once, so many requests share one wait for the disk.
//!
//! No result leaves before the commit, not even a refusal: it may rest on an earlier job's rows.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::task::{Context, Poll};
use std::thread::JoinHandle;
use std::time::Instant;

use rusqlite::Connection;
use rusqlite::config::DbConfig;
use tokio::sync::oneshot;

use super::health::Health;
use super::pairing;
use super::tx::{Callback, Tx};
use crate::error::{Code, Error, Result};
use crate::metrics::Metrics;

/// The length of the queue, and so of a batch. A write that finds the queue full gets a 503.
pub const MAX_BATCH: usize = 1024;

pub(super) struct Writer {
    queue: Option<SyncSender<Box<dyn Job>>>,
    thread: Option<JoinHandle<()>>,
    metrics: Arc<Metrics>,
}

impl Writer {
    pub fn start(
        connection: Connection,
        max_batch: usize,
        health: Arc<Health>,
        metrics: Arc<Metrics>,
    ) -> Self {
        let (queue, jobs) = sync_channel(MAX_BATCH);
        let work = Work { connection, jobs, max_batch, health, metrics: metrics.clone() };
        let thread = std::thread::Builder::new().name("writer".into()).spawn(move || {
            // A server that can read but never write again is worse than one that restarts.
            if catch_unwind(AssertUnwindSafe(|| work.run())).is_err() {
                std::process::abort();
            }
        });
        let thread = Some(thread.expect("a thread can be started"));
        Self { queue: Some(queue), thread, metrics }
    }

    pub fn submit<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Tx) -> Result<T> + Send + 'static,
    ) -> Receipt<T> {
        let (reply, receipt) = oneshot::channel();
        let job = Box::new(Pending { work: Some(work), result: None, reply });
        // A job that does not fit is dropped, which its receipt reports.
        if self.queue.as_ref().is_some_and(|queue| queue.try_send(job).is_ok()) {
            self.metrics.queue_depth.inc();
        }
        Receipt(receipt)
    }
}

impl Drop for Writer {
    /// Finishes what is queued.
    fn drop(&mut self) {
        self.queue = None;
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

/// A write's result, once it is committed. Await it, or `wait` for it on a plain thread.
pub struct Receipt<T>(oneshot::Receiver<Result<T>>);

impl<T> Receipt<T> {
    pub fn wait(self) -> Result<T> {
        self.0.blocking_recv().unwrap_or_else(queue_full)
    }
}

impl<T> Future for Receipt<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        Pin::new(&mut self.0).poll(context).map(|sent| sent.unwrap_or_else(queue_full))
    }
}

fn queue_full<T>(_: oneshot::error::RecvError) -> Result<T> {
    Err(Code::Unavailable.caused_by("the write queue is full"))
}

trait Job: Send {
    /// Does the work and keeps its result. The error is a copy, for the batch to judge.
    fn run(&mut self, tx: &Tx) -> Result<()>;

    /// Hands over the job's own result, or the failure of its batch.
    fn finish(self: Box<Self>, batch: &Result<()>);
}

struct Pending<F, T> {
    work: Option<F>,
    result: Option<Result<T>>,
    reply: oneshot::Sender<Result<T>>,
}

impl<F: FnOnce(&Tx) -> Result<T> + Send, T: Send> Job for Pending<F, T> {
    fn run(&mut self, tx: &Tx) -> Result<()> {
        let work = self.work.take().expect("a job runs once");
        let result = catch_unwind(AssertUnwindSafe(|| work(tx)))
            .unwrap_or_else(|_| Err(Code::Internal.caused_by("a write panicked")));
        self.result.insert(result).as_ref().map(|_| ()).map_err(Error::clone)
    }

    fn finish(self: Box<Self>, batch: &Result<()>) {
        let Self { work, result, reply } = *self;
        // What the job holds, such as its claim on a key, is let go before the client hears.
        drop(work);
        let result = match batch {
            Ok(()) => result.expect("every job of a committed batch has run"),
            Err(failure) => {
                drop(result);
                Err(Code::Unavailable.caused_by(failure))
            }
        };
        // The client may have hung up. That cancels nothing.
        let _ = reply.send(result);
    }
}

struct Work {
    connection: Connection,
    jobs: Receiver<Box<dyn Job>>,
    max_batch: usize,
    health: Arc<Health>,
    metrics: Arc<Metrics>,
}

impl Work {
    fn run(self) {
        while let Ok(first) = self.jobs.recv() {
            let mut batch = vec![first];
            let committed = self.commit(&mut batch);
            if committed.is_err() && !self.connection.is_autocommit() {
                self.connection.execute_batch("ROLLBACK").expect("a transaction can be ended");
            }
            self.health.commit_failed.fetch_or(committed.is_err(), SeqCst);
            self.metrics.queue_depth.dec_by(batch.len() as i64);
            self.metrics.batch_size.observe(batch.len() as f64);
            let committed = committed.map(|callbacks| callbacks.into_iter().for_each(|run| run()));
            batch.into_iter().for_each(|job| job.finish(&committed));
        }
        // Closing would otherwise remove the log, which may hold the only good copy of some pages.
        let keeps_log = self.health.sync_failed.load(SeqCst);
        let _ =
            self.connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, keeps_log);
    }

    /// Runs the batch, which grows by whatever arrives meanwhile, and commits it.
    fn commit(&self, batch: &mut Vec<Box<dyn Job>>) -> Result<Vec<Callback>> {
        let control = Tx::new(&self.connection);
        if let Err(failure) = control.run("BEGIN IMMEDIATE", []) {
            // Another process has the lock. Everyone who waited through that is told now.
            batch.extend(self.jobs.try_iter().take(MAX_BATCH));
            return Err(failure);
        }
        let changes_before = control.changes();
        let mut callbacks = Vec::new();
        loop {
            let job = batch.last_mut().expect("a batch is never empty");
            callbacks.extend(self.run_in_savepoint(&control, job.as_mut())?);
            match (batch.len() < self.max_batch).then(|| self.jobs.try_recv()) {
                Some(Ok(next)) => batch.push(next),
                _ => break,
            }
        }
        if control.changes() != changes_before {
            pairing::count_commit(&control)?;
        }
        self.health.ensure_writable()?;
        let started = Instant::now();
        control.run("COMMIT", [])?;
        self.metrics.commit_seconds.observe(started.elapsed().as_secs_f64());
        Ok(callbacks)
    }

    /// An error here is the whole batch's; a job's own error stays with the job.
    fn run_in_savepoint(&self, control: &Tx, job: &mut dyn Job) -> Result<Vec<Callback>> {
        control.run("SAVEPOINT job", [])?;
        let tx = Tx::new(&self.connection);
        let result = job.run(&tx);
        // A full disk or an I/O error can roll back the whole transaction. Going on would commit
        // the next job by itself, and report the earlier ones as done.
        if self.connection.is_autocommit() {
            return Err(result.err().unwrap_or_else(|| Code::Unavailable.into()));
        }
        if result.is_err() {
            control.run("ROLLBACK TO job", [])?;
        }
        control.run("RELEASE job", [])?;
        Ok(if result.is_ok() { tx.into_callbacks() } else { Vec::new() })
    }
}

#[cfg(test)]
mod tests;
