//! Takes the program through one run: starts it, waits for it, and kills, copies or repeats it as
//! the case says.

use std::io;
use std::time::{Duration, Instant};

use super::injector::CaseInjector;
use super::runner::{Ending, Exit, Instance, POLL, SLOW_POLL};
use super::targets::Targets;
use super::{Elapsed, Failure, Options, Scenario, Target};

/// A worker has no port, so it is taken to be ready once it has used no processor for this long.
const IDLE: Duration = Duration::from_millis(60);

/// An app or a worker that never stops computing is not waited for beyond this.
const MAX_BUSY: Duration = Duration::from_secs(10);

/// How the program got on.
#[derive(Default)]
pub struct ProgramResult {
    /// The app that never listened. The trigger was then not run.
    pub not_started: Option<Exit>,
    /// What failed, unless some copy of the program did its part.
    pub gave_up: Option<Exit>,
    /// What the check did to the program, and when.
    pub events: Vec<(Elapsed, String)>,
}

/// Why a wait was broken off.
#[derive(derive_more::From)]
enum Halt {
    Kill(Scenario),
    #[from]
    NotStarted(Exit),
    LiveCredential,
    #[from(Failure, io::Error)]
    Failure(Failure),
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
        Self { watch, copies, result: ProgramResult::default(), started, warm_up }
    }

    pub fn drive(mut self) -> Result<ProgramResult, Failure> {
        loop {
            match self.run_program() {
                Ok(()) | Err(Halt::LiveCredential) => break,
                Err(Halt::NotStarted(exit)) => {
                    self.result.not_started = Some(exit);
                    break;
                }
                Err(Halt::Kill(scenario)) => self.kill(scenario)?,
                Err(Halt::Failure(failure)) => return Err(failure),
            }
        }
        Ok(self.result)
    }

    fn run_program(&mut self) -> Result<(), Halt> {
        self.started = Instant::now();
        self.start_services()?;
        self.result.gave_up = self.trigger()?;
        if self.result.gave_up.is_none() && self.watch.injector.fire(Scenario::RunAgain) {
            self.note("The program has succeeded, and is run again.");
            self.watch.targets.recorder.journal.lock().restarts += 1;
            // It may refuse to do the work again, and say so by failing.
            self.trigger()?;
        }
        Ok(())
    }

    fn kill(&mut self, scenario: Scenario) -> Result<(), Failure> {
        let Watch { targets, injector, .. } = self.watch;
        // After a restart there may be nothing to send, so the wait for it must be short.
        let first_request = injector.activity.first_request().unwrap_or(self.started);
        self.warm_up = self.warm_up.min((first_request - self.started) * 2);
        self.note("The program is killed, and started again.");
        targets.recorder.journal.lock().mark_unread();
        self.copies.iter_mut().for_each(Instance::kill);
        self.copies.iter_mut().for_each(|copy| drop(copy.finish()));
        injector.program_ended();
        targets.let_writes_end()?;
        targets.recorder.journal.lock().restarts += 1;
        if scenario == Scenario::RestartExpired {
            targets.each(Target::expire_grants)?;
            self.note("Meanwhile, its authorization has expired.");
        }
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

    /// Runs each copy's trigger, and waits for the traffic to settle. Gives what failed, unless
    /// some copy did its part.
    fn trigger(&mut self) -> Result<Option<Exit>, Halt> {
        let Options { timeout, settle, commands, .. } = self.watch.options;
        let activity = &self.watch.injector.activity;
        let began = Instant::now();
        let held_before = activity.held();
        let spent = || began.elapsed().saturating_sub(activity.held() - held_before);

        self.copies.iter_mut().try_for_each(Instance::start_trigger)?;
        loop {
            let ended = self.copies.iter_mut().map(Instance::has_trigger_ended);
            let ended = ended.filter(|has_ended| *has_ended).count();
            if ended == self.copies.len() {
                break;
            } else if ended > 0 && !commands.has_services() {
                self.watch.injector.copy_ended();
            }
            if spent() >= *timeout {
                self.copies.iter_mut().for_each(|copy| copy.time_out(*timeout));
            }
            self.watch.pause(POLL)?;
        }
        let is_still_sending = !settle.is_zero() && !self.settle(spent)?;
        // A program may exit before the check has seen that it is to be killed.
        self.watch.pause(Duration::ZERO)?;
        let still_sending = Exit { name: "program", ending: Ending::StillSending(*timeout) };
        let failures: Option<Vec<_>> = self.copies.iter_mut().map(Instance::failure).collect();
        Ok(failures.and_then(|mut all| all.pop()).or(is_still_sending.then_some(still_sending)))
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
