//! The user's commands: `--app`, which is the server, and `--count`, which counts its effects.

use std::time::Duration;

use tempfile::TempDir;

use super::{Options, Stop};
use crate::check::runner::{Ending, Environment, Finished, Instance, POLL, Process};
use crate::check::{Failure, FindingCode};

/// A count can fail by chance, as when its database is locked.
const COUNT_TRIES: u32 = 3;

pub struct Commands<'a> {
    options: &'a Options,
    /// It has the app, if there is one.
    pub instance: Instance<'a>,
    /// `SEMEL_RUN_DIR`. It lasts through restarts.
    _folder: TempDir,
    /// The commands whose output may explain why the check has stopped.
    pub failed: Vec<Finished>,
}

impl<'a> Commands<'a> {
    pub fn new(options: &'a Options, mut environment: Environment) -> Result<Self, Failure> {
        let folder = tempfile::tempdir()?;
        environment.set("SEMEL_RUN_DIR", folder.path());
        let instance = Instance::new(&options.app, environment)?;
        Ok(Self { options, instance, _folder: folder, failed: Vec::new() })
    }

    /// Starts the app, if there is one, and waits until it listens.
    pub fn start_app(&mut self) -> Result<(), Stop> {
        let Options { timeout, interrupt, .. } = self.options;
        self.instance.start_apps(*timeout, || Ok(interrupt.sleep(POLL * 5)?))
    }

    /// Ends the app, and keeps its output.
    pub fn stop_app(&mut self) {
        self.failed.extend(self.instance.finish());
    }

    /// The number that `--count` prints. `None` without that flag.
    pub fn count(&mut self) -> Result<Option<u64>, Stop> {
        let Options { count: Some(command), timeout, interrupt, .. } = self.options else {
            return Ok(None);
        };
        // It calls no provider, so it may reach its database as it is.
        let variables = self.instance.environment.variables.clone();
        let environment = &Environment { variables, ..Environment::default() };
        let pause = || interrupt.sleep(POLL).map(|()| true);
        let mut tries = 0;
        let finished = loop {
            let finished =
                Process::run_hook("--count command", command, environment, *timeout, pause)?
                    .finish();
            tries += 1;
            if !matches!(finished.exit.ending, Ending::Exited(status) if !status.success())
                || tries == COUNT_TRIES
            {
                break finished;
            }
            interrupt.sleep(Duration::from_millis(100))?;
        };
        // Clients such as psql print a heading and a footer around the number.
        let numbers = finished.output.lines().filter_map(|line| line.trim().parse().ok());
        let problem = match Vec::from_iter(numbers)[..] {
            _ if !finished.exit.is_success() => format!("The {}.", finished.exit),
            [count] => return Ok(Some(count)),
            _ => "The --count command must print one whole number, on a line of its own.".into(),
        };
        self.failed.push(finished);
        Err(FindingCode::CountFailed.because(problem).into())
    }
}
