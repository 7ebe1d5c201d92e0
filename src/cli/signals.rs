//! The signals that ask a command to end.

use std::io;

use rustix::process::Signal;
use tokio::runtime::{Builder, Runtime};
use tokio::signal::unix::{self, SignalKind};

pub struct Signals {
    runtime: Runtime,
    endings: Vec<unix::Signal>,
}

impl Signals {
    /// From here on, none of `endings` kills the process.
    pub fn catch(endings: &[SignalKind]) -> io::Result<Self> {
        let runtime = Builder::new_current_thread().enable_io().build()?;
        let entered = runtime.enter();
        // A write past a limit on file size then fails like one to a full disk.
        let _ = unix::signal(SignalKind::from_raw(Signal::XFSZ.as_raw()))?;
        let endings = endings.iter().copied().map(unix::signal).collect::<io::Result<_>>()?;
        drop(entered);
        Ok(Self { runtime, endings })
    }

    pub fn wait(mut self) {
        self.runtime.block_on(std::future::poll_fn(|context| {
            let has_come = |signal: &mut unix::Signal| signal.poll_recv(context).is_ready();
            match self.endings.iter_mut().any(has_come) {
                true => std::task::Poll::Ready(()),
                false => std::task::Poll::Pending,
            }
        }));
    }
}
