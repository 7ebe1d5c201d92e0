//! One run: `--before`, the program and `--verify`, against targets of its own.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::checkers::{Advice, blockers};
use super::driver::Driver;
use super::injector::CaseInjector;
use super::runner::{Environment, Exit, Finished, Instance, POLL, Process};
use super::target::StartTarget;
use super::targets::Targets;
use super::{Case, Failure, Finding, FindingCode, History, Options, Scenario, Write, proxy};
use crate::value::{Secrets, id};

/// What was seen of a run, before it is judged.
#[derive(Default)]
pub struct Run {
    /// The value of `SEMEL_RUN_ID`.
    pub id: String,
    /// What failed in the end, unless some copy of the program did its part.
    pub failure: Option<Exit>,
    /// Whether the program gave up, and was then run again.
    pub was_run_again: bool,
    /// Whether the trigger may only have stopped waiting, while an app or a worker went on trying.
    pub may_not_have_given_up: bool,
    /// Whether any part of the program could still have sent a request when the run ended.
    pub is_still_running: bool,
    pub failed_verification: Option<Exit>,
    /// The program's processes since it was last killed, and the hooks that failed.
    pub processes: Vec<Finished>,
    /// Of the program alone. The requests of `--before` and `--verify` are left out.
    pub history: History,
    /// The requests of `--before`, or of `--verify` if that has run since.
    pub last_hook: History,
    /// What kept it from showing anything.
    pub blockers: Vec<Finding>,
    /// Those of the case's faults that met a request.
    pub fired: Case,
    /// How long a scenario had waited for the program, when it stopped waiting.
    pub waited_in_vain: Option<Duration>,
    /// How many events were sent to a webhook.
    pub webhooks: usize,
    /// Whether the program answered one of them twice.
    pub has_repeated_a_webhook: bool,
    /// By the name of each API that has its own.
    pub advice: HashMap<Option<Arc<str>>, Advice>,
    pub secrets: Arc<Secrets>,
    pub took: Duration,
    /// The values that are new in each run: its variables, and the ids that `--before` was sent.
    pub(super) given_ids: Vec<String>,
}

impl Run {
    /// `writes` are the clean run's, which the case's faults name.
    pub fn make(
        built_in: StartTarget,
        options: &Options,
        case: &Case,
        writes: &[Write],
    ) -> Result<Self, Failure> {
        let started = Instant::now();
        let folder = tempfile::tempdir()?;
        let targets = Targets::start(built_in, options)?;
        let mut environment = targets.environment();
        let id = format!("run_{:016x}", id::next());
        environment.set("SEMEL_RUN_ID", &id);
        environment.set("SEMEL_RUN_DIR", folder.path());
        let mut copies = vec![Instance::new(&options.commands, environment.clone())?];
        if case.has(Scenario::TwoCopies) {
            copies.push(Instance::new(&options.commands, environment)?);
        }
        let given = copies.iter().flat_map(|copy| &copy.environment.variables);
        let mut run = Self {
            id,
            given_ids: given.map(|(_, value)| value.to_string_lossy().into()).collect(),
            secrets: targets.recorder.secrets.clone(),
            ..Self::default()
        };

        let environment = copies[0].environment.clone();
        let mut before =
            run.hook("--before command", &options.before, &targets, options, &environment)?;
        if let Some(exit) = failure_of(&mut before) {
            run.blockers.push(FindingCode::BeforeFailed.because(format!("The {exit}.")));
        }
        if run.blockers.is_empty() {
            let injector = Arc::new(CaseInjector::new(case, writes, options.patience.clone()));
            let may_give_up = options.lets_it_give_up(case, writes);
            run.program(&targets, options, injector, &mut copies, may_give_up)?;
        }
        if run.blockers.is_empty() {
            let mut verify =
                run.hook("--verify command", &options.verify, &targets, options, &environment)?;
            run.failed_verification = failure_of(&mut verify);
            run.processes.extend(verify.map(Process::finish).filter(has_failed));
        }
        run.processes.extend(copies.iter_mut().flat_map(Instance::finish));
        // What `--before` has started, such as a queue, lasts as long as the run.
        run.processes.extend(before.map(Process::finish).filter(has_failed));
        run.blockers.extend(targets.blockers());
        run.history.ids = proxy::ids_of_run(&run.history, std::mem::take(&mut run.given_ids));
        Ok(Self { took: started.elapsed(), ..run })
    }

    fn program(
        &mut self,
        targets: &Targets,
        options: &Options,
        injector: Arc<CaseInjector>,
        copies: &mut [Instance],
        may_give_up: bool,
    ) -> Result<(), Failure> {
        targets.recorder.add_injector(injector.clone());
        let result = Driver::new(options, targets, &injector, copies).drive(may_give_up);
        // The apps stay, so that `--verify` can ask them.
        let finished = Vec::from_iter(copies.iter_mut().flat_map(Instance::finish_all_but_apps));
        injector.program_ended();
        let result = result?;
        self.processes.extend(result.gave_up.into_iter().chain(finished));
        targets.let_writes_end()?;
        targets.recorder.remove_injector(&*injector);

        self.history = History { events: result.events, ..targets.take_history() };
        for account in targets.each(|target| target.account_of(&self.history))? {
            self.history.effects.extend(account.effects);
            self.has_repeated_a_webhook |= account.has_repeated_a_webhook;
            self.advice.extend(account.advice);
        }
        self.blockers.extend(blockers_in(&self.history, result.failure.is_none()));
        self.blockers.extend(result.blocker);
        self.failure = result.failure;
        self.was_run_again = result.was_run_again;
        self.may_not_have_given_up = result.may_not_have_given_up;
        // With `--settle` alone, what goes on after the program was started by `--before`.
        let runs_elsewhere = !options.settle.is_zero() && !options.commands.has_services();
        self.is_still_running = result.is_still_running || runs_elsewhere;
        self.fired = injector.fired();
        self.waited_in_vain = injector.waited_in_vain();
        self.webhooks = injector.webhooks();
        Ok(())
    }

    /// Runs `--before` or `--verify`, whose requests meet no fault. The command has ended when this
    /// returns, but what it started goes on until the result is dropped.
    fn hook(
        &mut self,
        name: &'static str,
        command: &Option<String>,
        targets: &Targets,
        options: &Options,
        environment: &Environment,
    ) -> Result<Option<Process>, Failure> {
        let Some(command) = command else { return Ok(None) };
        let mut process = Process::run_hook(name, command, environment, options.timeout, || {
            options.interrupt.sleep(POLL)?;
            targets.attend().map(|()| !targets.saw_live_credential())
        })?;
        targets.let_writes_end()?;
        let history = targets.take_history();
        let answers = history.exchanges.iter().filter_map(|exchange| exchange.handling.as_ref());
        self.given_ids.extend(answers.flat_map(|handling| handling.ids.clone()));
        let has_succeeded = process.exit().is_some_and(|exit| exit.is_success());
        self.blockers.extend(blockers_in(&history, has_succeeded));
        self.last_hook = history;
        Ok(Some(process))
    }
}

fn has_failed(hook: &Finished) -> bool {
    !hook.exit.is_success()
}

fn failure_of(hook: &mut Option<Process>) -> Option<Exit> {
    hook.as_mut()?.exit().filter(|exit| !exit.is_success())
}

fn blockers_in(history: &History, has_succeeded: bool) -> Vec<Finding> {
    let mut found = blockers::proxy_errors(history);
    found.extend(blockers::unanswered(history, has_succeeded));
    found
}
