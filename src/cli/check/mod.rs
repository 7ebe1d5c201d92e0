//! `semel check`.

mod args;
mod config;
mod options;

use std::process::ExitCode;
use std::sync::atomic::Ordering::SeqCst;

use tokio::signal::unix::SignalKind;

pub use args::Args;

use super::serve::allow_many_connections;
use super::signals::Signals;
use super::{Outcome, complain, print};
use crate::check;
use crate::checkers::Grade;

const USAGE: u8 = 2;
const INCONCLUSIVE: u8 = 3;
const INTERRUPTED: u8 = 130;

pub fn run(args: Args) -> Outcome {
    let (options, output) = match options::settle(args) {
        Ok(settled) => settled,
        Err(problem) => return Ok(complain(problem, USAGE.into())),
    };
    // The programs inherit the limit, so it is raised only where proxies or processes need that.
    let services = options.commands.apps.len() + options.commands.workers.len();
    if options.jobs * (options.upstreams.len() + services).max(1) > 16 {
        allow_many_connections();
    }
    // The programs run in groups of their own, so a signal reaches them only through the check.
    let endings = [
        SignalKind::terminate(),
        SignalKind::interrupt(),
        SignalKind::hangup(),
        SignalKind::quit(),
    ];
    let mut signals = Signals::catch(&endings)?;
    let interrupted = options.interrupted.clone();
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
    if let Some(file) = output.junit {
        report.write_junit(file)?;
    }
    if output.json { print(report.json()) } else { print(&report) }?;
    Ok(match report.grade() {
        Grade::Pass => ExitCode::SUCCESS,
        Grade::Fail => ExitCode::FAILURE,
        Grade::Inconclusive => INCONCLUSIVE.into(),
    })
}
