//! Takes the program through one run: starts it, waits for it, and kills, copies or repeats it as
//! the case says.

use std::io;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use super::injector::CaseInjector;
use super::runner::{Ending, Exit, Instance, POLL};
use super::scenario::Scenario;
use super::targets::Targets;
use super::{Failure, Options};

/// How often the slower things are looked at: the database, the ports and the processes' states.
const SLOW_POLL: Duration = Duration::from_millis(20);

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
    pub events: Vec<(Instant, &'static str)>,
}

/// Why a wait was broken off.
enum Halt {
    Kill(Scenario),
    NotStarted(Exit),
    LiveCredential,
    Failure(Failure),
}

impl<E: Into<Failure>> From<E> for Halt {
    fn from(error: E) -> Self {
        Self::Failure(error.into())
    }
}

pub struct Driver<'a, 'b> {
    options: &'a Options,
    targets: &'a Targets<'a>,
    injector: &'a CaseInjector,
    copies: &'a mut [Instance<'b>],
    result: ProgramResult,
    started: Instant,
    /// How long workers are given, after a start, to send their first request.
    warm_up: Duration,
    next_slow_poll: Instant,
}

impl<'a, 'b> Driver<'a, 'b> {
    pub fn new(
        options: &'a Options,
        targets: &'a Targets<'a>,
        injector: &'a CaseInjector,
        copies: &'a mut [Instance<'b>],
    ) -> Self {
        let now = Instant::now();
        let warm_up =
            if options.commands.workers.is_empty() { Duration::ZERO } else { options.timeout };
        let result = ProgramResult::default();
        Self {
            options,
            targets,
            injector,
            copies,
            result,
            started: now,
            warm_up,
            next_slow_poll: now,
        }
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
        if self.result.gave_up.is_none() && self.injector.fire(Scenario::RunAgain) {
            self.note("The program has succeeded, and is run again.");
            self.targets.mark_restart();
            // It may refuse to do the work again, and say so by failing.
            self.trigger()?;
        }
        Ok(())
    }

    fn kill(&mut self, scenario: Scenario) -> Result<(), Failure> {
        // After a restart there may be nothing to send, so the wait for it must be short.
        let first_request = self.injector.activity.first_request().unwrap_or(self.started);
        self.warm_up = self.warm_up.min((first_request - self.started) * 2);
        self.note("The program is killed, and started again.");
        self.targets.mark_unread();
        self.copies.iter_mut().for_each(Instance::kill);
        self.copies.iter_mut().for_each(|copy| drop(copy.finish()));
        self.injector.program_ended();
        self.targets.let_writes_end();
        self.targets.mark_restart();
        if scenario == Scenario::RestartExpired {
            self.targets.play_the_owner(self.options.approvals)?;
            self.targets.expire_authorizations()?;
            self.note("Meanwhile, its authorization has expired.");
        }
        Ok(())
    }

    /// The copies start in turn, so that they do not race to set up their database.
    fn start_services(&mut self) -> Result<(), Halt> {
        let timeout = self.options.timeout;
        for copy in 0..self.copies.len() {
            let began = Instant::now();
            self.copies[copy].start_apps()?;
            while !self.copies[copy].apps_listen(began, timeout).map_err(Halt::NotStarted)? {
                self.pause(SLOW_POLL)?;
            }
            self.copies[copy].start_workers()?;
            if !self.options.commands.workers.is_empty() {
                self.wait_until_idle()?;
            }
        }
        Ok(())
    }

    fn wait_until_idle(&mut self) -> Result<(), Halt> {
        let began = Instant::now();
        let mut last_busy = began;
        while last_busy.elapsed() < IDLE && began.elapsed() < MAX_BUSY {
            self.pause(SLOW_POLL)?;
            if self.copies.iter().any(Instance::is_busy) {
                last_busy = Instant::now();
            }
        }
        Ok(())
    }

    /// Runs each copy's trigger, and waits for the traffic to settle. Gives what failed, unless
    /// some copy did its part.
    fn trigger(&mut self) -> Result<Option<Exit>, Halt> {
        let Options { timeout, settle, commands, .. } = self.options;
        let activity = &self.injector.activity;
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
                self.injector.copy_ended();
            }
            if spent() >= *timeout {
                self.copies.iter_mut().for_each(|copy| copy.time_out(*timeout));
            }
            self.pause(POLL)?;
        }
        let is_restless = !settle.is_zero() && !self.settle(spent)?;
        // A program may exit before the check has seen that it is to be killed.
        self.pause(Duration::ZERO)?;
        let restless = Exit { name: "program", ending: Ending::Restless(*timeout) };
        let failures: Option<Vec<_>> = self.copies.iter_mut().map(Instance::failure).collect();
        Ok(failures.and_then(|mut all| all.pop()).or(is_restless.then_some(restless)))
    }

    /// Waits until the traffic is quiet, and says whether it became so within a timeout of its own.
    fn settle(&mut self, spent: impl Fn() -> Duration) -> Result<bool, Halt> {
        let activity = &self.injector.activity;
        let deadline = spent() + self.options.timeout;
        activity.touch();
        loop {
            if self.targets.hasten_webhooks()? {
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
            if quiet >= self.options.settle && !is_warming_up && !is_busy() {
                return Ok(true);
            }
            self.pause(SLOW_POLL)?;
        }
    }

    /// Sleeps, does what the run needs done meanwhile, and sees whether it must be broken off.
    fn pause(&mut self, time: Duration) -> Result<(), Halt> {
        std::thread::sleep(time);
        if must_stop(self.targets, self.options)? {
            return Err(Halt::LiveCredential);
        }
        if let Some(scenario) = self.injector.wanted_kill() {
            return Err(Halt::Kill(scenario));
        }
        if Instant::now() >= self.next_slow_poll {
            self.targets.play_the_owner(self.options.approvals)?;
            // While an app is starting, a webhook's attempts would be used up in vain.
            if self.injector.webhooks() > 0 && self.copies.iter().all(Instance::has_trigger) {
                self.targets.hasten_webhooks()?;
            }
            self.next_slow_poll = Instant::now() + SLOW_POLL;
        }
        Ok(())
    }

    fn note(&mut self, event: &'static str) {
        self.result.events.push((Instant::now(), event));
    }
}

/// Whether a live credential was seen. It fails if the check has been interrupted.
pub fn must_stop(targets: &Targets, options: &Options) -> Result<bool, Failure> {
    if options.interrupted.load(SeqCst) {
        return Err(io::Error::from(io::ErrorKind::Interrupted).into());
    }
    Ok(targets.saw_live_credential())
}
