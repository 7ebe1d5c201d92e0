//! One run: `--before`, the program, `--state` and `--verify`, against targets of its own.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use super::checkers::{Advice, blockers};
use super::driver::{Driver, RunPlan};
use super::injector::CaseInjector;
use super::runner::{Environment, Exit, Finished, Instance, POLL, Process};
use super::steps::CleanSteps;
use super::target::StartTarget;
use super::targets::Targets;
use super::webhooks::{Courier, Deliveries};
use super::{
    Case, Elapsed, Failure, Finding, FindingCode, History, Options, Scenario, proxy, state,
};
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
    /// How long a queue was given to deliver a job again, if it did not.
    pub queue_was_awaited: Option<Duration>,
    /// When `--recover` was started.
    pub recovery_began: Option<Elapsed>,
    /// What `--state` printed, without what is new in each run.
    pub state: Option<String>,
    /// Those of a run with no fault, if they were watched.
    pub steps: CleanSteps,
    /// What became of the events for `--webhook`.
    pub deliveries: Deliveries,
    /// How many events were sent to a webhook, also by semel's own APIs.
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
    pub fn make(built_in: StartTarget, options: &Options, plan: RunPlan) -> Result<Self, Failure> {
        let started = Instant::now();
        let folder = tempfile::tempdir()?;
        let targets = Targets::start(built_in, options)?;
        let mut environment = targets.environment();
        let id = format!("run_{:016x}", id::next());
        environment.set("SEMEL_RUN_ID", &id);
        environment.set("SEMEL_RUN_DIR", folder.path());
        let mut copies = copies_for(options, plan.case, &environment)?;
        let courier = courier_for(options, plan, &mut copies, &targets.recorder.secrets)?;
        let mut run = Self {
            id,
            given_ids: copies.iter().flat_map(|copy| copy.environment.values()).collect(),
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
            let injector =
                CaseInjector::new(plan.case, plan.baseline, options.patience.clone(), courier);
            run.program(&targets, options, injector.into(), plan, &mut copies)?;
        }
        let (given, in_events) = (run.given_ids.clone(), std::mem::take(&mut run.deliveries.ids));
        run.history.ids = proxy::ids_of_run(&run.history, given, in_events);
        if run.blockers.is_empty() {
            run.read_the_state(&targets, options, &environment)?;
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
        Ok(Self { took: started.elapsed(), ..run })
    }

    fn program(
        &mut self,
        targets: &Targets,
        options: &Options,
        injector: Arc<CaseInjector>,
        plan: RunPlan,
        copies: &mut [Instance],
    ) -> Result<(), Failure> {
        targets.recorder.wants_events.store(injector.courier.is_some(), SeqCst);
        targets.recorder.add_injector(injector.clone());
        let result = Driver::new(options, targets, &injector, plan, copies).drive();
        injector.end();
        // The apps stay, so that `--verify` can ask them.
        let finished = Vec::from_iter(copies.iter_mut().flat_map(Instance::finish_all_but_apps));
        injector.program_ended();
        let result = result?;
        self.processes.extend(result.failed.into_iter().chain(finished));
        targets.let_writes_end()?;
        targets.recorder.remove_injector(&*injector);

        let deliveries = injector.courier.as_ref().map(|courier| courier.outbox().account());
        self.deliveries = deliveries.unwrap_or_default();
        let mut events =
            [injector.take_notes(), std::mem::take(&mut self.deliveries.notes)].concat();
        events.sort_by_key(|(at, _)| *at);
        self.history = History { events, ..targets.take_history() };
        for account in targets.each(|target| target.account_of(&self.history))? {
            self.history.effects.extend(account.effects);
            self.has_repeated_a_webhook |= account.has_repeated_a_webhook;
            self.advice.extend(account.advice);
        }
        self.blockers.extend(blockers_in(&self.history, result.failure.is_none()));
        self.blockers.extend(result.blocker.into_iter().chain(self.deliveries.blocker.take()));
        self.queue_was_awaited = result.queue_was_awaited;
        self.recovery_began = result.recovery_began;
        self.failure = result.failure;
        self.was_run_again = result.was_run_again;
        self.may_not_have_given_up = result.may_not_have_given_up;
        // With `--settle` alone, what goes on after the program was started by `--before`.
        let runs_elsewhere = !options.settle.is_zero() && !options.commands.has_services();
        self.is_still_running = result.is_still_running || runs_elsewhere;
        self.fired = injector.fired();
        self.waited_in_vain = injector.waited_in_vain();
        self.steps = injector.take_steps();
        self.webhooks = injector.webhooks() + self.deliveries.sent.len();
        self.has_repeated_a_webhook |= !self.deliveries.sent.is_empty();
        Ok(())
    }

    fn read_the_state(
        &mut self,
        targets: &Targets,
        options: &Options,
        environment: &Environment,
    ) -> Result<(), Failure> {
        let Some(finished) = state::print(options, environment, || pause(targets, options))? else {
            return Ok(());
        };
        self.blockers.extend(blockers_in(&targets.take_history(), finished.exit.is_success()));
        if finished.exit.is_success() {
            self.state = Some(state::masked(&finished.printed, &proxy::Ids::of(&[&self.history])));
        } else {
            self.blockers.push(FindingCode::StateFailed.because(format!("The {}.", finished.exit)));
            self.processes.push(finished);
        }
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
            pause(targets, options)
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

fn copies_for<'a>(
    options: &'a Options,
    case: &Case,
    environment: &Environment,
) -> std::io::Result<Vec<Instance<'a>>> {
    let has_two_apps = options.webhook.as_ref().is_some_and(|webhook| webhook.is_at_an_app());
    let count =
        1 + usize::from(case.has(Scenario::TwoCopies) || (case.is_a_race() && has_two_apps));
    let copies = (0..count).map(|_| {
        let mut copy = Instance::new(&options.commands, environment.clone())?;
        // `webhook_early` may be the only run that shows the handler at work.
        let is_observed = case.0.is_empty() || case.has(Scenario::WebhookEarly);
        copy.shows_steps = case.has_a_step() || (is_observed && options.needs_steps());
        Ok(copy)
    });
    copies.collect()
}

/// It adds its variables to those of the copies.
fn courier_for(
    options: &Options,
    RunPlan { case, baseline, .. }: RunPlan,
    copies: &mut [Instance],
    secrets: &Secrets,
) -> std::io::Result<Option<Courier>> {
    let Some(webhook) = &options.webhook else { return Ok(None) };
    let urls = copies.iter().map(|copy| webhook.url_at(copy.app_urls().next())).collect();
    let (scenario, subscription) = (case.on_the_events(), baseline.subscription.clone());
    let courier = Courier::start(webhook, urls, scenario, subscription, options.timeout)?;
    for (name, value) in &courier.variables {
        secrets.remember_header(&name.to_lowercase(), value);
        copies.iter_mut().for_each(|copy| copy.environment.set(name, value));
    }
    Ok(Some(courier))
}

/// Waits a moment for a hook, and says whether it may go on.
fn pause(targets: &Targets, options: &Options) -> Result<bool, Failure> {
    options.interrupt.sleep(POLL)?;
    targets.attend().map(|()| !targets.saw_live_credential())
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
