//! Starts and stops processes, and knows nothing of HTTP.

mod instance;
mod process;
pub mod supervisor;
mod tree;

use std::time::Duration;

pub use instance::{Commands, Instance};
pub use process::{Ending, Environment, Exit, Finished, Process, in_shell};
pub use tree::IS_VISIBLE as SEES_PROCESSES;

/// How often a running process is looked at.
pub const POLL: Duration = Duration::from_millis(2);
