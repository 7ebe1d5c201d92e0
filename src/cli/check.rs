//! `semel check`.

use std::ffi::OsString;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use clap::builder::BoolishValueParser;
use tokio::signal::unix::SignalKind;

use super::serve::up_to;
use super::signals::Signals;
use super::{Outcome, complain, print};
use crate::check::{self, Approvals, Options, Scenario};
use crate::sandbox::verdict::Grade;
use crate::spend::Policy;
use crate::value::json;

const USAGE: u8 = 2;
const INCONCLUSIVE: u8 = 3;
const INTERRUPTED: u8 = 130;

#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 pass, 1 fail, 2 usage, 3 inconclusive.")]
pub struct Args {
    /// Run only these scenarios
    #[arg(long, env = "SEMEL_ONLY", value_name = "SCENARIOS", value_delimiter = ',')]
    only: Vec<Scenario>,
    /// Leave these scenarios out
    #[arg(long, env = "SEMEL_SKIP", value_name = "SCENARIOS", value_delimiter = ',')]
    #[arg(hide_possible_values = true)]
    skip: Vec<Scenario>,
    /// Fault only this write, by its number in the report
    #[arg(long, env = "SEMEL_WRITE", value_name = "N", value_parser = up_to(check::MAX_WRITES))]
    write: Option<usize>,
    /// Run this many scenarios side by side, if the program's runs share no state
    #[arg(long, short, env = "SEMEL_JOBS", value_name = "N", default_value_t = 1)]
    #[arg(value_parser = up_to(256))]
    jobs: usize,
    /// How long one run may take before it counts as hung [default: 30]
    #[arg(long, env = "SEMEL_TIMEOUT", value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// The agent's policy, as JSON
    #[arg(long, env = "SEMEL_POLICY", value_name = "FILE")]
    policy: Option<PathBuf>,
    /// What the owner does with a purchase that waits for approval
    #[arg(long, env = "SEMEL_APPROVALS", value_name = "RULING", default_value = "approve")]
    approvals: Approvals,
    /// Only warn when the program fails or hangs, so long as nothing happens twice
    #[arg(long, env = "SEMEL_ALLOW_GIVE_UP", value_parser = BoolishValueParser::new())]
    allow_give_up: bool,
    /// Also write a JUnit report
    #[arg(long, env = "SEMEL_JUNIT", value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Print JSON in place of the report
    #[arg(long, env = "SEMEL_JSON", value_parser = BoolishValueParser::new())]
    json: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

fn seconds(given: &str) -> Result<Duration, &'static str> {
    let seconds =
        given.trim_end_matches('s').parse().ok().filter(|s| (0.01..=86_400.0).contains(s));
    seconds.map(Duration::from_secs_f64).ok_or("it must be a number of seconds, a day at most")
}

pub fn run(args: Args) -> Outcome {
    let prepared = options(&args).and_then(|options| {
        // Opened now, so that a bad path is not found only after a long check.
        let create = |path| std::fs::File::create(path).map_err(|error| about(path, error));
        Ok((options, args.junit.as_deref().map(create).transpose()?))
    });
    let (options, junit) = match prepared {
        Ok(prepared) => prepared,
        Err(problem) => return Ok(complain(problem, USAGE.into())),
    };
    // The programs run in groups of their own, so a signal reaches them only through the check.
    let endings = [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()];
    let (mut signals, interrupted) = (Signals::catch(&endings)?, options.interrupted.clone());
    std::thread::spawn(move || {
        signals.wait();
        interrupted.store(true, SeqCst);
    });

    let report = match check::run(&options) {
        _ if options.interrupted.load(SeqCst) => return Ok(INTERRUPTED.into()),
        Ok(report) => report,
        Err(check::Failure::Usage(problem)) => return Ok(complain(problem, USAGE.into())),
        Err(failure) => return Ok(complain(failure, INCONCLUSIVE.into())),
    };
    if let Some(file) = junit {
        report.write_junit(file)?;
    }
    if args.json { print(report.json()) } else { print(&report) }?;
    Ok(match report.grade() {
        Grade::Pass => ExitCode::SUCCESS,
        Grade::Fail => ExitCode::FAILURE,
        Grade::Inconclusive => INCONCLUSIVE.into(),
    })
}

fn options(args: &Args) -> Result<Options, String> {
    let is_wanted = |scenario: &Scenario| {
        (args.only.is_empty() || args.only.contains(scenario)) && !args.skip.contains(scenario)
    };
    let scenarios = Vec::from_iter(Scenario::ALL.iter().copied().filter(is_wanted));
    if scenarios.is_empty() {
        return Err("--only and --skip leave no scenario to run".to_owned());
    }
    let policy = args.policy.as_deref().map(|path| Ok::<_, String>((path.into(), policy(path)?)));
    Ok(Options {
        command: args.command.clone(),
        scenarios,
        write: args.write,
        jobs: args.jobs,
        timeout: args.timeout.unwrap_or(check::DEFAULT_TIMEOUT),
        policy: policy.transpose()?,
        approvals: args.approvals,
        allow_give_up: args.allow_give_up,
        interrupted: Arc::new(AtomicBool::new(false)),
    })
}

fn policy(path: &Path) -> Result<Policy, String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(json::MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| about(path, error))?;
    if bytes.len() > json::MAX_BYTES {
        return Err(about(path, "it is larger than 256 KiB"));
    }
    let policy = json::parse(&bytes).and_then(|object| json::typed::<Policy>(&object));
    policy.and_then(|policy| policy.settle(true)).map_err(|error| about(path, error))
}

fn about(path: &Path, problem: impl std::fmt::Display) -> String {
    format!("{}: {problem}", path.display())
}
