//! The retry check: runs a program once to learn its writes, then once for each write and
//! scenario, and compares what each run leaves behind with what the clean run left.

mod injector;
mod judge;
mod program;
mod report;
mod run;
mod scenario;
mod targets;
mod writes;

use std::ffi::OsString;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;

use judge::Judge;
pub use report::Report;
use report::RunReport;
use run::{Case, Run};
pub use scenario::Scenario;
use writes::Write;

use crate::checkers::{FindingCode, Grade};
use crate::proxy::Upstream;
use crate::sandbox::MAX_PROXIES;
use crate::server::{Config, Server, StartError};
use crate::spend::Policy;

/// The most writes that one check faults. Each takes up to ten runs of the program.
pub const MAX_WRITES: usize = 1000;

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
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
    pub policy: Option<Policy>,
    pub approvals: Approvals,
    pub allow_give_up: bool,
    /// Each is named after the variable that holds its proxy's URL.
    pub upstreams: Vec<Upstream>,
    /// Shell commands that run before and after each run.
    pub before: Option<String>,
    pub verify: Option<String>,
    /// The end of a command line that sets these options again.
    pub arguments: Vec<String>,
    /// Once this is set, every program is killed and no other is started.
    pub interrupted: Arc<AtomicBool>,
}

impl Options {
    fn wants(&self, write: &Write) -> bool {
        self.write.is_none_or(|number| number == write.number)
    }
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
    let clean_run = Run::make(&server, options, None)?;
    let judge = Judge::new(&server, options, &clean_run);
    let writes = judge.writes();
    let clean = RunReport::new(&clean_run, judge.clean_run(&writes), None, options);
    if clean.grade() != Grade::Pass {
        return Ok(Report { options, writes, clean, runs: Vec::new() });
    }
    let cases = cases(&writes, options)?;
    progress.set_length(cases.len() as u64);
    let jobs = options.jobs.min(MAX_PROXIES / options.upstreams.len().max(1));
    let runs = side_by_side(jobs, cases, |case @ (write, scenario)| {
        progress.set_message(format!("{scenario} on write {}", write.number));
        let run = Run::make(&server, options, Some(case))?;
        let findings = judge.faulted_run(&run, case)?;
        progress.inc(1);
        Ok(RunReport::new(&run, findings, Some(case), options))
    })?;
    Ok(Report { options, writes, clean, runs })
}

fn cases<'a>(writes: &'a [Write], options: &Options) -> Result<Vec<Case<'a>>, Failure> {
    let wanted = Vec::from_iter(writes.iter().filter(|write| options.wants(write)));
    if !(1..=MAX_WRITES).contains(&wanted.len()) {
        let count = writes.len();
        let problem = format!("the program made {count} writes; choose one of them with --write");
        return Err(Failure::Usage(problem));
    }
    let cases =
        wanted.into_iter().flat_map(|write| options.scenarios.iter().map(move |s| (write, *s)));
    Ok(cases.filter(|(write, scenario)| scenario.applies_to(write)).collect())
}

/// Runs the cases on `jobs` threads, and gives their reports in the order of the cases. No case is
/// started after a failure of the check itself, or after a live credential.
fn side_by_side(
    jobs: usize,
    cases: Vec<Case>,
    run: impl Fn(Case) -> Result<RunReport, Failure> + Sync,
) -> Result<Vec<RunReport>, Failure> {
    let queue = Mutex::new(cases.into_iter().enumerate());
    let next = || queue.lock().next();
    let results = Mutex::new(Vec::new());
    let has_stopped = AtomicBool::new(false);
    std::thread::scope(|threads| {
        for _ in 0..jobs {
            threads.spawn(|| {
                while let Some((n, case)) = next().filter(|_| !has_stopped.load(SeqCst)) {
                    let result = run(case);
                    let goes_on =
                        result.as_ref().is_ok_and(|r| !r.has(FindingCode::LiveCredential));
                    has_stopped.fetch_or(!goes_on, SeqCst);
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
