//! The retry check: runs a program once to learn its writes, then once for each write and
//! scenario, and compares what each run leaves behind with what the clean run left.

mod compare;
mod director;
mod program;
mod report;
mod scenario;
mod trial;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;

pub use report::Report;
use report::Run;
pub use scenario::Scenario;
use scenario::Write;
use trial::Trial;

use crate::sandbox::verdict::Grade;
use crate::server::{Config, Server, StartError};
use crate::spend::Policy;

/// The most writes that one check faults. Each takes up to ten runs of the program.
pub const MAX_WRITES: usize = 1000;

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Approvals {
    Approve,
    Reject,
    None,
}

pub struct Options {
    pub command: Vec<OsString>,
    pub scenarios: Vec<Scenario>,
    /// The number of the only write to fault.
    pub write: Option<usize>,
    pub jobs: usize,
    pub timeout: Duration,
    /// With the file that it came from.
    pub policy: Option<(PathBuf, Policy)>,
    pub approvals: Approvals,
    pub allow_give_up: bool,
    /// Once this is set, every program is killed and no other is started.
    pub interrupted: Arc<AtomicBool>,
}

/// Why the check itself could not be made.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    Usage(String),
    #[error(transparent)]
    Start(#[from] StartError),
    #[error("the sandbox failed: {0}")]
    Sandbox(#[from] crate::error::Error),
    #[error("cannot run the check: {0}")]
    Io(#[from] std::io::Error),
}

pub fn run(options: &Options) -> Result<Report<'_>, Failure> {
    let _strays = program::Strays::adopt();
    let server = Server::start(Config::private_sandbox())?;
    let progress = progress_bar();
    progress.set_message("the clean run");
    let clean = Trial::run(&server, options, None)?;
    let writes = Write::all_in(&clean.journal);
    let (clean, mut runs) = (Run::clean(clean, &writes), Vec::new());
    if clean.grade() == Grade::Pass {
        let cases = cases(&writes, options)?;
        progress.set_length(cases.len() as u64);
        runs = side_by_side(options.jobs, cases, |(write, scenario)| {
            progress.set_message(format!("{scenario} on {write}"));
            let trial = Trial::run(&server, options, Some((write, scenario)))?;
            progress.inc(1);
            Ok(Run::faulted(trial, write, scenario, &clean, options))
        })?;
    }
    Ok(Report { options, writes, clean, runs })
}

fn cases<'a>(
    writes: &'a [Write],
    options: &Options,
) -> Result<Vec<(&'a Write, Scenario)>, Failure> {
    let (count, is_wanted) =
        (writes.len(), |w: &&Write| options.write.is_none_or(|n| n == w.number));
    let wanted = Vec::from_iter(writes.iter().filter(is_wanted));
    if !(1..=MAX_WRITES).contains(&wanted.len()) {
        let problem = format!("the program made {count} writes; choose one of them with --write");
        return Err(Failure::Usage(problem));
    }
    let cases =
        wanted.into_iter().flat_map(|write| options.scenarios.iter().map(move |s| (write, *s)));
    Ok(cases.filter(|(write, scenario)| scenario.applies_to(write)).collect())
}

/// Does the cases on `jobs` threads, and gives their results in the order of the cases.
fn side_by_side<C: Send, R: Send>(
    jobs: usize,
    cases: Vec<C>,
    run: impl Fn(C) -> Result<R, Failure> + Sync,
) -> Result<Vec<R>, Failure> {
    let (queue, results) = (Mutex::new(cases.into_iter().enumerate()), Mutex::new(Vec::new()));
    let (has_failed, next) = (AtomicBool::new(false), || queue.lock().next());
    std::thread::scope(|threads| {
        for _ in 0..jobs {
            threads.spawn(|| {
                while let Some((n, case)) = next().filter(|_| !has_failed.load(SeqCst)) {
                    let result = run(case);
                    has_failed.fetch_or(result.is_err(), SeqCst);
                    results.lock().push((n, result));
                }
            });
        }
    });
    let mut results = results.into_inner();
    results.sort_by_key(|(n, _)| *n);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Drawn only on a terminal, and cleared when it is dropped.
fn progress_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {bar:20} {pos}/{len} {wide_msg}");
    let bar = ProgressBar::new(1).with_style(style.expect("the template is valid"));
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(100));
    }
    bar.with_finish(indicatif::ProgressFinish::AndClear)
}
