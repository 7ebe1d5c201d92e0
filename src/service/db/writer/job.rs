//! A write that waits for the writer, and the receipt on which its caller waits.

use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::sync::oneshot;

use crate::service::db::Tx;
use crate::service::{Code, Result};

pub(super) trait Job: Send {
    /// Does the work in a savepoint, and keeps its result. An error here is the whole batch's.
    fn run(&mut self, tx: &Tx) -> Result<()>;

    /// Hands over the job's own result, or the failure of its batch.
    fn finish(self: Box<Self>, batch: &Result<()>);
}

/// `done` is given the result of `work`, once its batch has committed or failed.
pub(super) fn job<T: Send + 'static>(
    work: impl FnOnce(&Tx) -> Result<T> + Send + 'static,
    done: impl FnOnce(Result<T>) + Send + 'static,
) -> Box<dyn Job> {
    Box::new(Pending { work: Some(work), result: None, done })
}

/// The jobs that shared a transaction, and whether that was committed.
pub(super) struct Batch {
    pub jobs: Vec<Box<dyn Job>>,
    pub committed: Result<()>,
}

impl Batch {
    pub fn finish(self) {
        self.jobs.into_iter().for_each(|job| job.finish(&self.committed));
    }
}

struct Pending<W, T, D> {
    work: Option<W>,
    result: Option<Result<T>>,
    done: D,
}

impl<W, T, D> Job for Pending<W, T, D>
where
    W: FnOnce(&Tx) -> Result<T> + Send,
    T: Send,
    D: FnOnce(Result<T>) + Send,
{
    fn run(&mut self, tx: &Tx) -> Result<()> {
        let work = self.work.take().expect("a job runs once");
        self.result = Some(tx.in_savepoint(|| work(tx))?);
        Ok(())
    }

    fn finish(self: Box<Self>, batch: &Result<()>) {
        let Self { work, result, done } = *self;
        // What the job holds, such as its claim on a key, is let go before the client hears.
        drop(work);
        done(match batch {
            Ok(()) => result.expect("every job of a committed batch has run"),
            Err(failure) => {
                drop(result);
                let is_told_as_it_is = failure.code == Code::Unavailable;
                Err(if is_told_as_it_is {
                    failure.clone()
                } else {
                    Code::Unavailable.caused_by(failure)
                })
            }
        });
    }
}

/// A write's result, once it is durable. Await it, or `wait` for it on a plain thread.
pub struct Receipt<T>(pub(super) oneshot::Receiver<Result<T>>);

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
    Err(Code::Unavailable.caused_by("the write queue is full or closed"))
}
