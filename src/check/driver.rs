//! Takes the program through one run: starts it, waits for it, and kills, copies or repeats it as
//! the case says.

use std::io;
use std::time::{Duration, Instant};

use super::checkers::blockers::missed_kill;
use super::injector::CaseInjector;
use super::runner::{Ending, Exit, Finished, Instance, POLL, SLOW_POLL};
use super::targets::Targets;
use super::{Elapsed, Failure, Finding, FindingCode, Options, Scenario, Target};

/// A worker has no port, so it is taken to be ready once it has used no processor for this long.
const IDLE: Duration = Duration::from_millis(60);

/// An app or a worker that never stops computing is not waited for beyond this.
const MAX_BUSY: Duration = Duration::from_secs(10);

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
    /// The commands that gave up before it was run again.
    pub gave_up: Vec<Finished>,
    /// What the check did to the program, and when.
    pub events: Vec<(Elapsed, String)>,
}

/// Why a wait was broken off.
#[derive(derive_more::From)]
enum Halt {
    Kill(Scenario),
    #[from]
    Blocked(Finding),
    LiveCredential,
    #[from(Failure, io::Error)]
    Failure(Failure),
}

impl From<Exit> for Halt {
    fn from(app: Exit) -> Self {
        FindingCode::AppFailed.because(format!("The {app}, so the program was not run.")).into()
    }
}

/// What goes on while the driver waits.
struct Watch<'a, 't> {
    options: &'a Options,
    targets: &'a Targets<'t>,
    injector: &'a CaseInjector,
    /// While an app is starting, a webhook's attempts would be used up in vain.
    apps_are_up: bool,
    next_slow_poll: Instant,
}

impl Watch<'_, '_> {
    /// Sleeps, does what the run needs done meanwhile, and sees whether it must be broken off.
    fn pause(&mut self, time: Duration) -> Result<(), Halt> {
        self.options.interrupt.sleep(time)?;
        if self.targets.saw_live_credential() {
            return Err(Halt::LiveCredential);
        }
        if let Some(scenario) = self.injector.wanted_kill() {
            return Err(Halt::Kill(scenario));
        }
        if Instant::now() >= self.next_slow_poll {
            self.targets.attend()?;
            if self.injector.webhooks() > 0 && self.apps_are_up {
                self.targets.each(Target::hasten_webhooks)?;
            }
            self.next_slow_poll = Instant::now() + SLOW_POLL;
        }
        Ok(())
    }
}

pub struct Driver<'a, 'b, 't> {
    watch: Watch<'a, 't>,
    copies: &'a mut [Instance<'b>],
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
        copies: &'a mut [Instance<'b>],
    ) -> Self {
        let started = Instant::now();
        let watch =
            Watch { options, targets, injector, apps_are_up: false, next_slow_poll: started };
        let warm_up =
            if options.commands.workers.is_empty() { Duration::ZERO } else { options.timeout };
        let (result, trigger_ended, trigger_took) = Default::default();
        Self { watch, copies, result, started, trigger_ended, trigger_took, warm_up }
    }

    /// If the program gives up after a fault and `may_give_up`, it is run again, as a customer who
    /// clicks again would run it.
    pub fn drive(mut self, may_give_up: bool) -> Result<ProgramResult, Failure> {
        let mut ran = self.run_program(may_give_up);
        while let Err(Halt::Kill(scenario)) = ran {
            ran = self.kill(scenario).and_then(|()| self.run_program(may_give_up));
        }
        match ran {
            Err(Halt::Failure(failure)) => return Err(failure),
            Err(Halt::Blocked(finding)) => self.result.blocker = Some(finding),
            _ => {}
        }
        self.result.is_still_running = self.copies.iter_mut().any(Instance::is_running);
        Ok(self.result)
    }

    fn run_program(&mut self, may_give_up: bool) -> Result<(), Halt> {
        let injector = self.watch.injector;
        self.start_services()?;
        self.result.failure = self.trigger(self.copies.len())?;
        if self.result.failure.is_none() && injector.fire(Scenario::RunAgain) {
            self.note("The program has succeeded, and is run again.");
            self.watch.targets.recorder.journal.lock().restarts += 1;
            // It may refuse to do the work again, and say so by failing.
            self.result.failure = self.trigger(1)?.filter(Exit::is_cut_short);
        } else if may_give_up && !injector.fired().0.is_empty() {
            self.run_again_while_it_gives_up()?;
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
        self.note(&format!("The {exit}, and is run again."));
        self.watch.injector.calm();
        let must_restart = self.copies.iter_mut().any(Instance::has_lost_a_service);
        let keeps_services = self.watch.options.commands.has_services() && !must_restart;
        self.result.was_run_again = true;
        let was_prompt = self.ended_right_after_a_fault();
        for copy in self.copies.iter_mut() {
            self.result.gave_up.extend(match keeps_services {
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
        self.result.failure = self.await_triggers(1)?;
        Ok(())
    }

    /// Pauses the apps and workers for longer than the trigger ran before it failed. If it fails
    /// again meanwhile, though it has met no fault, then it has a timeout of its own. If there are
    /// apps, the workers stay paused for as long again, since an app may have such a timeout too.
    fn trigger_stops_waiting(&mut self) -> Result<bool, Halt> {
        let began = Elapsed::now();
        let limit = self.trigger_took * 3 / 2 + SLACK;
        self.note("The app or the worker is paused, to see whether the program waits for it.");
        for _paused in Instance::pause_services(self.copies)? {
            let since = Instant::now();
            while since.elapsed() < limit && !self.copies[0].has_trigger_ended() {
                self.watch.pause(POLL)?;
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

    fn kill(&mut self, scenario: Scenario) -> Result<(), Halt> {
        let targets = self.watch.targets;
        self.note("The program is killed, and started again.");
        targets.recorder.journal.lock().mark_unread();
        self.copies.iter_mut().for_each(Instance::kill);
        self.copies.iter_mut().for_each(|copy| drop(copy.finish()));
        if self.copies.iter().any(Instance::has_survived) {
            return Err(missed_kill().into());
        }
        self.begin_again()?;
        if scenario == Scenario::RestartExpired {
            targets.each(Target::expire_grants)?;
            self.note("Meanwhile, its authorization has expired.");
        }
        Ok(())
    }

    /// Lets what the program has sent so far come to its end.
    fn begin_again(&mut self) -> Result<(), Failure> {
        let Watch { targets, injector, .. } = self.watch;
        // This time there may be nothing to send, so the wait for it must be short.
        let first_request = injector.activity.first_request().unwrap_or(self.started);
        self.warm_up = self.warm_up.min((first_request - self.started) * 2);
        self.started = Instant::now();
        injector.program_ended();
        targets.let_writes_end()?;
        targets.recorder.journal.lock().restarts += 1;
        Ok(())
    }

    /// The copies start in turn, so that they do not race to set up their database.
    fn start_services(&mut self) -> Result<(), Halt> {
        let Options { timeout, commands, .. } = self.watch.options;
        self.watch.apps_are_up = false;
        for copy in 0..self.copies.len() {
            self.copies[copy].start_apps(*timeout, || self.watch.pause(SLOW_POLL))?;
            self.copies[copy].start_workers()?;
            if !commands.workers.is_empty() {
                self.wait_until_idle()?;
            }
        }
        self.watch.apps_are_up = true;
        Ok(())
    }

    fn wait_until_idle(&mut self) -> Result<(), Halt> {
        let began = Instant::now();
        let mut last_busy = began;
        while last_busy.elapsed() < IDLE && began.elapsed() < MAX_BUSY {
            self.watch.pause(SLOW_POLL)?;
            if self.copies.iter().any(Instance::is_busy) {
                last_busy = Instant::now();
            }
        }
        Ok(())
    }

    /// Runs the triggers of the first `count` copies.
    fn trigger(&mut self, count: usize) -> Result<Option<Exit>, Halt> {
        self.copies[..count].iter_mut().try_for_each(Instance::start_trigger)?;
        self.await_triggers(count)
    }

    /// Waits for the triggers to end and for the traffic to settle. Gives what failed, unless some
    /// copy did its part and none was cut short.
    fn await_triggers(&mut self, count: usize) -> Result<Option<Exit>, Halt> {
        let Options { timeout, settle, commands, .. } = self.watch.options;
        let activity = &self.watch.injector.activity;
        let began = Instant::now();
        let held_before = activity.held();
        let spent = || began.elapsed().saturating_sub(activity.held() - held_before);

        loop {
            let ended = self.copies.iter_mut().map(Instance::has_trigger_ended);
            let ended = ended.filter(|has_ended| *has_ended).count();
            if ended == count {
                break;
            } else if ended > 0 && !commands.has_services() {
                self.watch.injector.copy_ended();
            }
            if spent() >= *timeout {
                self.copies.iter_mut().for_each(|copy| copy.time_out(*timeout));
            }
            self.watch.pause(POLL)?;
        }
        self.trigger_ended = Elapsed::now();
        self.trigger_took = began.elapsed();
        let is_still_sending = !settle.is_zero() && !self.settle(spent)?;
        // A program may exit before the check has seen that it is to be killed.
        self.watch.pause(Duration::ZERO)?;
        let still_sending = Exit { name: "program", ending: Ending::StillSending(*timeout) };
        let mut failures =
            Vec::from_iter(self.copies[..count].iter_mut().filter_map(Instance::failure));
        let hung = failures.iter().find(|exit| exit.is_cut_short()).cloned();
        let of_all = if failures.len() == count { failures.pop() } else { None };
        Ok(hung.or(is_still_sending.then_some(still_sending)).or(of_all))
    }

    /// Waits until the traffic is quiet, and says whether it became so within a timeout of its own.
    fn settle(&mut self, spent: impl Fn() -> Duration) -> Result<bool, Halt> {
        let activity = &self.watch.injector.activity;
        let deadline = spent() + self.watch.options.timeout;
        activity.touch();
        loop {
            if self.watch.targets.each(Target::hasten_webhooks)?.contains(&true) {
                activity.touch();
            }
            let quiet = activity.quiet_for();
            if spent().saturating_sub(quiet) > deadline {
                return Ok(false);
            }
            let is_warming_up = activity.first_request().is_none()
                && self.started.elapsed() < self.warm_up
                && self.copies.iter_mut().all(|copy| copy.failure().is_none());
            let is_busy = || quiet < MAX_BUSY && self.copies.iter().any(Instance::is_busy);
            if quiet >= self.watch.options.settle && !is_warming_up && !is_busy() {
                return Ok(true);
            }
            self.watch.pause(SLOW_POLL)?;
        }
    }

    fn note(&mut self, event: &str) {
        self.result.events.push((Elapsed::now(), event.to_owned()));
    }
}
