//! What the user asks of a check.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::capture::Capture;
use super::expect::Expectation;
use super::proxy::Upstream;
use super::{Case, Commands, Interrupt, Patience, Scenario, Write};

pub struct Options {
    pub commands: Commands,
    pub scenarios: Vec<Scenario>,
    /// The scenarios that `--skip` names. They are left out of random mixes too.
    pub skipped: Vec<Scenario>,
    pub thorough: bool,
    /// The number of the only write to fault.
    pub write: Option<usize>,
    /// The one run to make, in place of the scenarios and the random mixes.
    pub faults: Option<Case>,
    /// How many random mixes are run.
    pub explore: usize,
    pub seed: u64,
    pub jobs: usize,
    pub timeout: Duration,
    /// How long a scenario waits for the program to time out or to retry.
    pub patience: Patience,
    /// How long the traffic must be quiet, after the trigger has exited, for a run to end.
    pub settle: Duration,
    pub expectations: Vec<Expectation>,
    pub strict: bool,
    /// Whether a program may give up on a write to one of semel's own APIs.
    pub allow_give_up: bool,
    /// Whether it may not even give up on a write to an upstream.
    pub require_retry: bool,
    /// Each is named after the variable that holds its proxy's URL.
    pub upstreams: Vec<Upstream>,
    pub capture: Option<Arc<Capture>>,
    /// Shell commands that run before and after each run.
    pub before: Option<String>,
    pub verify: Option<String>,
    /// The end of a command line that sets these options again.
    pub arguments: Vec<String>,
    /// The folder in which each run's history is saved.
    pub histories: Option<PathBuf>,
    pub interrupt: Interrupt,
}

impl Options {
    pub(super) fn wants(&self, write: &Write) -> bool {
        self.write.is_none_or(|number| number == write.number)
    }

    /// The pages of semel's own APIs say to retry. Of an upstream, that is not known.
    pub(super) fn lets_it_give_up(&self, case: &Case, writes: &[Write]) -> bool {
        let is_upstream = case.write_among(writes).is_some_and(|w| w.request.upstream.is_some());
        !case.can_be_retried() || self.allow_give_up || (is_upstream && !self.require_retry)
    }
}
