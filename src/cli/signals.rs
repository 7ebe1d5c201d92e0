//! The signals that ask a command to end, or to reload.

use std::io;
use std::task::Poll;

use crate::value::runtime;
use rustix::process::Signal;
use tokio::runtime::Runtime;
use tokio::signal::unix::{self, SignalKind};

pub struct Signals {
    runtime: Runtime,
    caught: Vec<(SignalKind, unix::Signal)>,
}

impl Signals {
    /// From here on, none of `kinds` kills the process.
    pub fn catch(kinds: &[SignalKind]) -> io::Result<Self> {
        let runtime = runtime()?;
        let entered = runtime.enter();
        // A write past a limit on file size then fails like one to a full disk.
        let _ = unix::signal(SignalKind::from_raw(Signal::XFSZ.as_raw()))?;
        let caught = kinds.iter().map(|&kind| Ok((kind, unix::signal(kind)?)));
        let caught = caught.collect::<io::Result<_>>()?;
        drop(entered);
        Ok(Self { runtime, caught })
    }

    /// Waits for the next one.
    pub fn wait(&mut self) -> SignalKind {
        self.runtime.block_on(std::future::poll_fn(|context| {
            let come = (self.caught.iter_mut())
                .find_map(|(kind, signal)| signal.poll_recv(context).is_ready().then_some(*kind));
            come.map_or(Poll::Pending, Poll::Ready)
        }))
    }
}
