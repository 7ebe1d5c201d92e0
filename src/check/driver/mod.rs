//! Takes the program through one run: starts it, waits for it, and kills, copies or repeats it as
//! the case says.

mod kills;
mod waits;
mod watch;

use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use self::waits::Race;
use self::watch::{Halt, Watch};
use super::injector::CaseInjector;
use super::runner::{Exit, Finished, Instance, POLL, Process};
use super::targets::Targets;
use super::{Aim, Baseline, Case, Elapsed, Failure, Finding, FindingCode, Options, Scenario};

/// How often a program is run again, if it gives up at one failing read after another.
const MAX_RUNS_AGAIN: usize = 20;

/// A program that gives up says so within this time, or within `--settle` if that is longer.
const PROMPT: Duration = Duration::from_secs(2);

/// How much earlier or later than expected the check may see a trigger end.
const SLACK: Duration = Duration::from_millis(500);

/// How the program got on.
#[derive(Default)]
pub struct ProgramResult {
    /// What failed in the end, unless some copy of the program did its part.
    pub failure: Option<Exit>,
    /// Whether it gave up, and was then run again.
    pub was_run_again: bool,
    /// Whether the trigger may only have stopped waiting, while an app or a worker went on trying.
    pub may_not_have_given_up: bool,
    /// Whether any part of it could still have sent a request when the run ended.
    pub is_still_running: bool,
    /// Why the run could not go on to its end.
    pub blocker: Option<Finding>,
    /// The commands that gave up before it was run again, and a `--recover` that failed.
    pub failed: Vec<Finished>,
    /// How long a queue had been given to deliver a job again, when the trigger was repeated.
    pub queue_was_awaited: Option<Duration>,
    /// When `--recover` was started.
    pub recovery_began: Option<Elapsed>,
}

/// What one run is to do.
#[derive(Clone, Copy)]
pub struct RunPlan<'a> {
    pub case: &'a Case,
    pub baseline: &'a Baseline,
    /// Whether a queue is given all of `--timeout` to deliver a job again.
    pub is_patient_with_the_queue: bool,
    /// Whether only the apps are started, so that `--state` shows what a run begins with.
    pub does_no_work: bool,
}

impl<'a> RunPlan<'a> {
    pub fn new(case: &'a Case, baseline: &'a Baseline) -> Self {
        Self { case, baseline, is_patient_with_the_queue: false, does_no_work: false }
    }
}

pub struct Driver<'a, 'b, 't> {
    watch: Watch<'a, 't>,
    plan: RunPlan<'a>,
    copies: &'a mut [Instance<'b>],
    races: Vec<Race>,
    result: ProgramResult,
    started: Instant,
    trigger_ended: Elapsed,
    /// How long the last trigger ran. That includes the time for which a fault held a request,
    /// since a timeout of the trigger's own runs on meanwhile.
    trigger_took: Duration,
    /// How long workers are given, after a start, to send their first request.
    warm_up: Duration,
}

impl<'a, 'b, 't> Driver<'a, 'b, 't> {
    pub fn new(
        options: &'a Options,
        targets: &'a Targets<'t>,
        injector: &'a CaseInjector,
        plan: RunPlan<'a>,
        copies: &'a mut [Instance<'b>],
    ) -> Self {
        let started = Instant::now();
        let watch =
            Watch { options, targets, injector, apps_are_up: false, next_slow_poll: started };
        let warm_up =
            if options.commands.workers.is_empty() { Duration::ZERO } else { options.timeout };
        let (races, result, trigger_ended, trigger_took) = Default::default();
        Self { watch, plan, copies, races, result, started, trigger_ended, trigger_took, warm_up }
    }

    pub fn drive(mut self) -> Result<ProgramResult, Failure> {
        match if self.plan.does_no_work { self.start_apps(0) } else { self.work() } {
            Err(Halt::Failure(failure)) => return Err(failure),
            Err(Halt::Blocked(finding)) => self.result.blocker = Some(finding),
            _ => {}
        }
        self.result.is_still_running = self.copies.iter_mut().any(Instance::is_running);
        Ok(self.result)
    }

    fn work(&mut self) -> Result<(), Halt> {
        let mut ran = self.start_services().and_then(|()| self.run_triggers());
        while let Err(Halt::Kill(scenario)) = ran {
            ran = self.kill_and_go_on(scenario);
        }
        ran.and_then(|()| self.recover())
    }

    /// If the program gives up after a fault and may do so, it is run again, as a customer who
    /// clicks again would run it.
    fn run_triggers(&mut self) -> Result<(), Halt> {
        let (injector, RunPlan { case, baseline, .. }) = (self.watch.injector, self.plan);
        let mut copied = case.0.iter().filter(|fault| fault.scenario == Scenario::TwoCopies);
        // Where the first copy is held at a step, the second starts only then.
        let count = 1 + usize::from(copied.any(|fault| matches!(fault.aim, Aim::Write(_))));
        injector.begin_to_count_steps();
        self.result.failure = self.trigger(count)?;
        if self.result.failure.is_none() && injector.fire(Scenario::RunAgain) {
            injector.note("The program has succeeded, and is run again.");
            self.watch.targets.recorder.journal.lock().restarts += 1;
            // It may refuse to do the work again, and say so by failing.
            self.result.failure = self.trigger(1)?.filter(Exit::is_cut_short);
        } else if self.watch.options.lets_it_give_up(case, &baseline.writes)
            && !injector.fired().0.is_empty()
        {
            self.run_again_while_it_gives_up()?;
        }
        Ok(())
    }

    /// What `--recover` writes counts, as a nightly job can charge twice too. It meets no fault.
    fn recover(&mut self) -> Result<(), Halt> {
        let Watch { options, injector, .. } = self.watch;
        let Some(command) = &options.recover else { return Ok(()) };
        injector.end();
        injector.note("The --recover command is run.");
        self.result.recovery_began = Some(Elapsed::now());
        self.watch.targets.recorder.is_recovering.store(true, SeqCst);
        let (name, environment) = ("--recover command", self.copies[0].environment.clone());
        let pause = || self.watch.pause(POLL).map(|_| true);
        let finished =
            Process::run_to_its_end(name, command, &environment, options.timeout, pause)?;
        if !finished.exit.is_success() {
            let finding = FindingCode::RecoverFailed.because(format!("The {}.", finished.exit));
            self.result.failed.push(finished);
            return Err(finding.into());
        }
        let has_events = injector.courier.as_ref().is_some_and(|courier| courier.is_busy());
        if has_events || !options.commands.workers.is_empty() {
            let unending = self.await_triggers()?.filter(Exit::is_cut_short);
            self.result.failure = unending.or(self.result.failure.take());
        }
        Ok(())
    }

    /// Once is enough, unless it then comes to a read that has yet to fail.
    fn run_again_while_it_gives_up(&mut self) -> Result<(), Halt> {
        let injector = self.watch.injector;
        let mut failed_reads = None;
        for _ in 0..=MAX_RUNS_AGAIN {
            let has_met_a_new_fault = failed_reads != Some(injector.failed_reads());
            match self.result.failure.clone() {
                Some(exit) if has_met_a_new_fault && !exit.is_cut_short() => {
                    failed_reads = Some(injector.failed_reads());
                    self.run_again(&exit)?;
                }
                _ => return Ok(()),
            }
        }
        let message = format!("The program gave up at more than {MAX_RUNS_AGAIN} failing reads.");
        Err(FindingCode::NotTested.because(message).fixed_by("Make it retry its reads.").into())
    }

    /// Apps and workers go on running, unless one of them has died.
    fn run_again(&mut self, exit: &Exit) -> Result<(), Halt> {
        self.watch.injector.note(format!("The {exit}, and is run again."));
        self.watch.injector.calm();
        let must_restart = self.copies.iter_mut().any(Instance::has_lost_a_service);
        let keeps_services = self.watch.options.commands.has_services() && !must_restart;
        self.result.was_run_again = true;
        let was_prompt = self.ended_right_after_a_fault();
        for copy in self.copies.iter_mut() {
            self.result.failed.extend(match keeps_services {
                true => Vec::from_iter(copy.finish_trigger()),
                false => copy.finish(),
            });
        }
        self.begin_again()?;
        if must_restart {
            self.start_services()?;
        }
        self.copies[0].start_trigger()?;
        self.result.may_not_have_given_up =
            keeps_services && (!was_prompt || self.trigger_stops_waiting()?);
        self.result.failure = self.await_triggers()?;
        Ok(())
    }

    /// Pauses the apps and workers for longer than the trigger ran before it failed. If it fails
    /// again meanwhile, though it has met no fault, then it has a timeout of its own. If there are
    /// apps, the workers stay paused for as long again, since an app may have such a timeout too.
    fn trigger_stops_waiting(&mut self) -> Result<bool, Halt> {
        let began = Elapsed::now();
        let limit = self.trigger_took * 3 / 2 + SLACK;
        self.watch
            .injector
            .note("The app or the worker is paused, to see whether the program waits for it.");
        for _paused in Instance::pause_services(self.copies)? {
            let since = Instant::now();
            while since.elapsed() < limit && !self.copies[0].has_trigger_ended() {
                self.pause(POLL)?;
            }
        }
        let has_met_a_fault = self.watch.injector.activity.last_fault() > began;
        Ok(self.copies[0].failure().is_some() && !has_met_a_fault)
    }

    /// A trigger that fails at any other time has more likely run into a timeout of its own.
    fn ended_right_after_a_fault(&self) -> bool {
        let last_fault = self.watch.injector.activity.last_fault();
        self.trigger_ended - last_fault < self.watch.options.settle.max(PROMPT)
            && last_fault - self.trigger_ended < SLACK
    }

    /// Lets what the program has sent so far come to its end.
    fn begin_again(&mut self) -> Result<(), Failure> {
        let Watch { targets, injector, .. } = self.watch;
        // This time there may be nothing to send, so the wait for it must be short.
        let first_request = injector.activity.first_request().unwrap_or(self.started);
        self.warm_up = self.warm_up.min((first_request - self.started) * 2);
        self.started = Instant::now();
        self.races.clear();
        injector.program_ended();
        targets.let_writes_end()?;
        targets.recorder.journal.lock().restarts += 1;
        Ok(())
    }

    /// Runs the triggers of the first `count` copies.
    fn trigger(&mut self, count: usize) -> Result<Option<Exit>, Halt> {
        self.copies[..count].iter_mut().try_for_each(Instance::start_trigger)?;
        self.await_triggers()
    }
}
