//! Threads that their owner waits for.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread::JoinHandle;

use tokio::runtime::{Builder, Runtime};
use tokio::task::LocalSet;

/// Dropping it waits for the thread to end.
pub struct Thread(Option<JoinHandle<()>>);

impl Thread {
    pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<Self> {
        Ok(Self(Some(std::thread::Builder::new().name(name.into()).spawn(work)?)))
    }

    /// For a thread without which the process is of no use: a panic in it ends the process.
    pub fn spawn_vital(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<Self> {
        Self::spawn(name, || {
            catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| std::process::abort());
        })
    }

    /// Calls `start` in a new runtime, and goes on to run the future that it gives.
    pub fn spawn_async<F: Future>(
        name: &str,
        start: impl FnOnce() -> io::Result<F> + Send + 'static,
    ) -> io::Result<Self> {
        let (tell, told) = std::sync::mpsc::channel();
        let thread = Self::spawn(name, move || {
            let run = runtime().and_then(|runtime| {
                let work = runtime.block_on(async { start() })?;
                let _ = tell.send(Ok(()));
                LocalSet::new().block_on(&runtime, work);
                // A name that is still being looked up is not waited for.
                runtime.shutdown_background();
                Ok(())
            });
            let _ = tell.send(run);
        })?;
        told.recv().map_err(io::Error::other)?.map(|()| thread)
    }

    pub fn has_ended(&self) -> bool {
        self.0.as_ref().is_none_or(JoinHandle::is_finished)
    }

    /// Lets it run on, for as long as the process does.
    pub fn detach(mut self) {
        self.0.take();
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        let _ = self.0.take().map(JoinHandle::join);
    }
}

/// It runs on the thread that calls it.
pub fn runtime() -> io::Result<Runtime> {
    Builder::new_current_thread().enable_all().build()
}
