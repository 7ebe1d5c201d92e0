//! One run: `--before`, the program and `--verify`, against targets of its own.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use super::injector::ScenarioInjector;
use super::program::{self, Ending, Finished};
use super::scenario::Scenario;
use super::targets::Targets;
use super::writes::Write;
use super::{Failure, Options};
use crate::checkers::{Finding, FindingCode, obstacles};
use crate::history::{Effect, History};
use crate::secrets::Secrets;
use crate::server::Server;

pub type Case<'a> = (&'a Write, Scenario);

/// What was seen of a run, before it is judged.
#[derive(Default)]
pub struct Run {
    /// `None` if `--before` failed, so that the program never ran.
    pub program: Option<Finished>,
    /// The `--before` or `--verify` command that failed.
    pub failed_hook: Option<Finished>,
    /// The program's own requests. Those of `--before` and `--verify` are left out.
    pub history: History,
    /// What it left in semel's own APIs. Its effects at upstreams follow from the history.
    pub own_effects: Vec<Effect>,
    /// The values that are new in each run: its variables, and the ids that `--before` was sent.
    pub given_ids: Vec<String>,
    /// What kept it from showing anything.
    pub obstacles: Vec<Finding>,
    pub has_fired: bool,
    pub secrets: Arc<Secrets>,
    pub took: Duration,
}

impl Run {
    /// With no `case`, it is a clean run.
    pub fn make(server: &Server, options: &Options, case: Option<Case>) -> Result<Self, Failure> {
        let started = Instant::now();
        let folder = tempfile::tempdir()?;
        let mut targets = Targets::start(server, options)?;
        targets.environment.push(("SEMEL_RUN_DIR".to_owned(), folder.path().into()));
        let given = targets.environment.iter().map(|(_, value)| value.to_string_lossy().into());
        let mut run = Self {
            given_ids: given.collect(),
            secrets: targets.secrets.clone(),
            ..Self::default()
        };

        run.hook(options.before.as_deref(), &targets, options)?;
        if let Some(before) = &run.failed_hook {
            let message = format!("The --before command {}.", before.ending);
            run.obstacles.push(FindingCode::BeforeFailed.because(message));
        }
        if run.obstacles.is_empty() {
            run.program(&targets, options, case)?;
        }
        if run.obstacles.is_empty() {
            run.hook(options.verify.as_deref(), &targets, options)?;
        }
        Ok(Self { took: started.elapsed(), ..run })
    }

    pub fn has_succeeded(&self) -> bool {
        self.program.as_ref().is_some_and(Finished::is_success)
    }

    fn program(
        &mut self,
        targets: &Targets,
        options: &Options,
        case: Option<Case>,
    ) -> Result<(), Failure> {
        let injector =
            case.map(|(write, scenario)| Arc::new(ScenarioInjector::new(write, scenario)));
        injector.iter().for_each(|injector| targets.inject(injector.clone()));
        let finished = loop {
            let finished =
                program::run(&options.command, &targets.environment, options.timeout, || {
                    targets.play_the_owner(options.approvals)?;
                    let wants_a_restart = injector.as_ref().is_some_and(|i| i.wants_a_restart());
                    Ok::<_, Failure>(must_stop(targets, options)? || wants_a_restart)
                })?;
            injector.iter().for_each(|injector| injector.program_ended());
            targets.let_writes_end();
            if !matches!(finished.ending, Ending::Stopped) || targets.saw_live_credential() {
                break finished;
            }
            targets.mark_all_unread();
        };
        // What the program left waiting is ruled on too, or its effects would be a race.
        targets.play_the_owner(options.approvals)?;
        self.history = targets.take_history();
        self.own_effects = targets.own_effects(&self.history)?;
        self.has_fired = injector.is_some_and(|injector| injector.has_fired());
        self.obstacles.extend(obstacles_in(&self.history, &finished));
        self.program = Some(finished);
        Ok(())
    }

    /// Runs a shell command with the run's variables. Its requests meet no fault.
    fn hook(
        &mut self,
        command: Option<&str>,
        targets: &Targets,
        options: &Options,
    ) -> Result<(), Failure> {
        let Some(command) = command else { return Ok(()) };
        let command = ["sh", "-c", command].map(Into::into);
        let finished = program::run(&command, &targets.environment, options.timeout, || {
            must_stop(targets, options)
        })?;
        targets.let_writes_end();
        let history = targets.take_history();
        let answers = history.exchanges.iter().filter_map(|exchange| exchange.handling.as_ref());
        self.given_ids.extend(answers.flat_map(|handling| handling.ids.clone()));
        self.obstacles.extend(obstacles_in(&history, &finished));
        self.failed_hook = Some(finished).filter(|finished| !finished.is_success());
        Ok(())
    }
}

fn obstacles_in(history: &History, finished: &Finished) -> Vec<Finding> {
    let mut found = obstacles::met(history);
    found.extend(obstacles::unanswered(history, finished.is_success()));
    found
}

fn must_stop(targets: &Targets, options: &Options) -> Result<bool, Failure> {
    if options.interrupted.load(SeqCst) {
        return Err(io::Error::from(io::ErrorKind::Interrupted).into());
    }
    Ok(targets.saw_live_credential())
}
