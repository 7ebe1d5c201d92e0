//! One run: `--before`, the program and `--verify`, against targets of its own.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::case::Case;
use super::driver::{Driver, must_stop};
use super::injector::CaseInjector;
use super::runner::{Ending, Environment, Exit, Finished, Instance, POLL, Process, in_shell};
use super::scenario::Scenario;
use super::targets::Targets;
use super::writes::Write;
use super::{Failure, Options};
use crate::checkers::{Finding, FindingCode, obstacles};
use crate::history::{Effect, History};
use crate::secrets::Secrets;
use crate::server::Server;

/// What was seen of a run, before it is judged.
#[derive(Default)]
pub struct Run {
    /// What failed, unless some copy of the program did its part.
    pub gave_up: Option<Exit>,
    pub failed_verification: Option<Exit>,
    /// The program's processes since its last start, and the hooks that failed.
    pub processes: Vec<Finished>,
    /// The program's own requests. Those of `--before` and `--verify` are left out.
    pub history: History,
    /// What the check did to the program, and when.
    pub events: Vec<(Instant, &'static str)>,
    /// What it left in semel's own APIs. Its effects at upstreams follow from the history.
    pub own_effects: Vec<Effect>,
    /// The values that are new in each run: its variables, and the ids that `--before` was sent.
    pub given_ids: Vec<String>,
    /// What kept it from showing anything.
    pub obstacles: Vec<Finding>,
    /// Those of the case's faults that met a request.
    pub fired: Case,
    /// Whether the program waited longer than a scenario's patience.
    pub has_outlasted: bool,
    /// How many events were sent to a webhook.
    pub webhooks: usize,
    /// Whether the program answered one of them twice.
    pub has_repeated_a_webhook: bool,
    pub secrets: Arc<Secrets>,
    pub took: Duration,
}

impl Run {
    /// `writes` are the clean run's, which the case's faults name.
    pub fn make(
        server: &Server,
        options: &Options,
        case: &Case,
        writes: &[Write],
    ) -> Result<Self, Failure> {
        let started = Instant::now();
        let folder = tempfile::tempdir()?;
        let targets = Targets::start(server, options)?;
        let mut environment = targets.environment.clone();
        environment.push(("SEMEL_RUN_DIR".to_owned(), folder.path().into()));
        let mut copies = vec![Instance::new(&options.commands, environment.clone())?];
        if case.has(Scenario::TwoCopies) {
            copies.push(Instance::new(&options.commands, environment)?);
        }
        let given = copies.iter().flat_map(|copy| &copy.environment);
        let mut run = Self {
            given_ids: given.map(|(_, value)| value.to_string_lossy().into()).collect(),
            secrets: targets.secrets.clone(),
            ..Self::default()
        };

        let hooks =
            Hooks { targets: &targets, options, environment: copies[0].environment.clone() };
        let mut before = hooks.run("--before command", options.before.as_deref(), &mut run)?;
        if let Some(exit) = failure_of(&mut before) {
            run.obstacles.push(FindingCode::BeforeFailed.because(format!("The {exit}.")));
        }
        if run.obstacles.is_empty() {
            let injector = Arc::new(CaseInjector::new(case, writes, options.patience));
            run.program(&targets, options, injector, &mut copies)?;
        }
        if run.obstacles.is_empty() {
            let mut verify = hooks.run("--verify command", options.verify.as_deref(), &mut run)?;
            run.failed_verification = failure_of(&mut verify);
            run.processes.extend(verify.map(Process::finish).filter(has_failed));
        }
        run.processes.extend(copies.iter_mut().flat_map(Instance::finish));
        // What `--before` has started, such as a queue, lasts as long as the run.
        run.processes.extend(before.map(Process::finish).filter(has_failed));
        Ok(Self { took: started.elapsed(), ..run })
    }

    fn program(
        &mut self,
        targets: &Targets,
        options: &Options,
        injector: Arc<CaseInjector>,
        copies: &mut [Instance],
    ) -> Result<(), Failure> {
        targets.inject(injector.clone());
        let result = Driver::new(options, targets, &injector, copies).drive();
        // The apps stay, so that `--verify` can ask them.
        self.processes.extend(copies.iter_mut().flat_map(Instance::finish_all_but_apps));
        injector.program_ended();
        let result = result?;
        targets.let_writes_end();
        // What the program left waiting is ruled on too, or its effects would be a race.
        targets.play_the_owner(options.approvals)?;

        self.history = targets.take_history();
        self.own_effects = targets.own_effects(&self.history)?;
        self.obstacles.extend(obstacles_in(&self.history, result.gave_up.is_none()));
        let not_started =
            result.not_started.map(|exit| format!("The {exit}, so the program was not run."));
        self.obstacles.extend(not_started.map(|message| FindingCode::AppFailed.because(message)));
        self.gave_up = result.gave_up;
        self.events = result.events;
        self.fired = injector.fired();
        self.has_outlasted = injector.was_outlasted();
        self.webhooks = injector.webhooks();
        self.has_repeated_a_webhook = targets.has_repeated_a_webhook()?;
        Ok(())
    }
}

/// Runs `--before` and `--verify` with the run's variables. Their requests meet no fault.
struct Hooks<'a> {
    targets: &'a Targets<'a>,
    options: &'a Options,
    environment: Environment,
}

impl Hooks<'_> {
    /// The command has ended when this returns. What it started goes on until it is dropped.
    fn run(
        &self,
        name: &'static str,
        command: Option<&str>,
        run: &mut Run,
    ) -> Result<Option<Process>, Failure> {
        let Self { targets, options, environment } = self;
        let Some(command) = command else { return Ok(None) };
        let began = Instant::now();
        let mut process = Process::start(name, &in_shell(command), environment)?;
        let exit = loop {
            if let Some(exit) = process.exit() {
                break exit;
            } else if must_stop(targets, options)? {
                process.kill_as(Ending::Stopped);
            } else if began.elapsed() >= options.timeout {
                process.kill_as(Ending::Hung(options.timeout));
            }
            std::thread::sleep(POLL);
        };
        targets.let_writes_end();
        let history = targets.take_history();
        let answers = history.exchanges.iter().filter_map(|exchange| exchange.handling.as_ref());
        run.given_ids.extend(answers.flat_map(|handling| handling.ids.clone()));
        run.obstacles.extend(obstacles_in(&history, exit.is_success()));
        Ok(Some(process))
    }
}

fn has_failed(hook: &Finished) -> bool {
    !hook.exit.is_success()
}

fn failure_of(hook: &mut Option<Process>) -> Option<Exit> {
    hook.as_mut()?.exit().filter(|exit| !exit.is_success())
}

fn obstacles_in(history: &History, has_succeeded: bool) -> Vec<Finding> {
    let mut found = obstacles::met(history);
    found.extend(obstacles::unanswered(history, has_succeeded));
    found
}
