//! Starts and stops processes, and knows nothing of HTTP.

mod environment;
mod instance;
mod output;
mod process;
#[cfg_attr(not(target_os = "linux"), path = "no_seccomp.rs")]
pub mod seccomp;
pub mod supervisor;
#[cfg(target_os = "linux")]
pub mod system_call;
mod tree;

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

pub use environment::{Environment, Redirection, Watch};
pub use instance::{Commands, Instance};
pub use process::{Ending, Exit, Finished, Process};
pub use tree::IS_VISIBLE as SEES_PROCESSES;

/// How often a running process is looked at.
pub const POLL: Duration = Duration::from_millis(2);

/// How often the slower things are looked at, such as ports and the states of processes.
pub const SLOW_POLL: Duration = Duration::from_millis(20);

/// Once this is raised, every wait of the check fails, and so every command is killed.
#[derive(Clone, Default)]
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    pub fn raise(&self) {
        self.0.store(true, SeqCst);
    }

    pub fn is_raised(&self) -> bool {
        self.0.load(SeqCst)
    }

    pub fn sleep(&self, time: Duration) -> io::Result<()> {
        let end = Instant::now() + time;
        while !self.is_raised() {
            match end.saturating_duration_since(Instant::now()) {
                Duration::ZERO => return Ok(()),
                left => std::thread::sleep(left.min(SLOW_POLL)),
            }
        }
        Err(io::ErrorKind::Interrupted.into())
    }
}
