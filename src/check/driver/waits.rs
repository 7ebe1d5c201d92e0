//! Waits for the program: for its start, for its triggers, for a race, and for its traffic to end.

use std::time::{Duration, Instant};

use super::{Driver, Halt};
use crate::check::injector::{Held, Rival};
use crate::check::runner::{Ending, Exit, Instance, POLL, SLOW_POLL};
use crate::check::{Elapsed, Options, Scenario, Target};

/// A worker has no port, so it is taken to be ready once it has used no processor for this long.
/// An app is given as long after each event.
const IDLE: Duration = Duration::from_millis(60);

/// An app or a worker that never stops computing is not waited for beyond this.
const MAX_BUSY: Duration = Duration::from_secs(10);

/// A copy that has done nothing for this long in all is taken to wait for a lock of the other's.
const BLOCKED: Duration = Duration::from_millis(1500);

/// One copy is held while something else gets ahead.
pub struct Race {
    held: Held,
    began: Instant,
    idle: Duration,
}

impl Driver<'_, '_, '_> {
    pub(super) fn pause(&mut self, time: Duration) -> Result<(), Halt> {
        let is_slow_poll = self.watch.pause(time)?;
        for held in self.watch.injector.take_held() {
            if let (Rival::Trigger, [_, second]) = (&held.rival, &mut *self.copies) {
                second.start_trigger()?;
            }
            self.races.push(Race { held, began: Instant::now(), idle: Duration::ZERO });
        }
        if is_slow_poll && !self.races.is_empty() {
            self.end_races();
        }
        let may_have_died = is_slow_poll && self.watch.injector.has_failed_a_step();
        if may_have_died && self.copies.iter_mut().any(Instance::misses_a_service) {
            return Err(Halt::Kill(Scenario::StepFails));
        }
        Ok(())
    }

    /// A race ends once the rival has done its work, or can go no further. Time in which the
    /// program computes or waits for a processor does not count, so a busy machine changes nothing.
    fn end_races(&mut self) {
        let is_busy = self.copies.iter_mut().any(Instance::is_busy_anywhere);
        let has_second_ended = self.copies.last_mut().is_some_and(Instance::has_trigger_ended);
        // A worker does not say when it has done its job.
        let can_tell = self.watch.options.commands.workers.is_empty();
        self.races.retain_mut(|Race { held, began, idle }| {
            *idle += if is_busy { Duration::ZERO } else { SLOW_POLL };
            let is_done = match &held.rival {
                Rival::Trigger => has_second_ended,
                Rival::Events(errand) => errand.as_ref().is_none_or(|errand| errand.is_over()),
            };
            !(is_done && can_tell) && *idle < BLOCKED && began.elapsed() < MAX_BUSY
        });
    }

    /// The copies start in turn, so that they do not race to set up their database.
    pub(super) fn start_services(&mut self) -> Result<(), Halt> {
        self.watch.apps_are_up = false;
        for copy in 0..self.copies.len() {
            self.start_apps(copy)?;
            self.copies[copy].start_workers()?;
            if !self.watch.options.commands.workers.is_empty() {
                self.wait_until_idle()?;
            }
        }
        self.watch.apps_are_up = true;
        Ok(())
    }

    pub(super) fn start_apps(&mut self, copy: usize) -> Result<(), Halt> {
        let timeout = self.watch.options.timeout;
        self.copies[copy].start_apps(timeout, || self.watch.pause(SLOW_POLL).map(drop))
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

    /// Waits for the triggers that have been started to end, and for the traffic to settle. Gives
    /// what failed, unless some copy did its part and none was cut short.
    pub(super) fn await_triggers(&mut self) -> Result<Option<Exit>, Halt> {
        let Options { timeout, settle, commands, webhook, .. } = self.watch.options;
        let activity = &self.watch.injector.activity;
        let began = Instant::now();
        let held_before = activity.held();
        let spent = || began.elapsed().saturating_sub(activity.held() - held_before);

        while self.copies.iter_mut().any(Instance::is_trigger_running) {
            if !commands.has_services() && self.copies.iter_mut().any(Instance::has_trigger_ended) {
                self.watch.injector.copy_ended();
            }
            if spent() >= *timeout {
                self.copies.iter_mut().for_each(|copy| copy.time_out(*timeout));
            }
            self.pause(POLL)?;
        }
        self.trigger_ended = Elapsed::now();
        self.trigger_took = began.elapsed();
        let is_still_sending = (!settle.is_zero() || webhook.is_some()) && !self.settle(spent)?;
        // A program may exit before the check has seen that it is to be killed.
        self.pause(Duration::ZERO)?;
        let still_sending = Exit { name: "program", ending: Ending::StillSending(*timeout) };
        let at_work = self.copies.iter_mut().enumerate();
        let at_work = at_work.filter(|(at, copy)| *at == 0 || copy.has_trigger());
        let failures = Vec::from_iter(at_work.map(|(_, copy)| copy.failure()));
        let hung = failures.iter().flatten().find(|exit| exit.is_cut_short()).cloned();
        let of_all = failures.into_iter().collect::<Option<Vec<_>>>().and_then(|mut all| all.pop());
        Ok(hung.or(is_still_sending.then_some(still_sending)).or(of_all))
    }

    /// Delivers the events, and waits until the traffic is quiet. Says whether it became so within
    /// a timeout of its own.
    fn settle(&mut self, spent: impl Fn() -> Duration) -> Result<bool, Halt> {
        let Options { timeout, settle, .. } = self.watch.options;
        let activity = &self.watch.injector.activity;
        let deadline = spent() + *timeout;
        activity.touch();
        loop {
            if self.watch.targets.each(Target::hasten_webhooks)?.contains(&true)
                || self.copies.iter_mut().any(Instance::is_trigger_running)
                || self.watch.injector.courier.as_ref().is_some_and(|one| one.has_errands())
            {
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
            let courier = self.watch.injector.courier.as_ref().filter(|one| one.is_busy());
            let least_quiet = courier.map_or(*settle, |_| self.quiet_before_an_event());
            if quiet >= least_quiet && !is_warming_up && !is_busy() {
                let Some(courier) = courier else { return Ok(true) };
                self.calm_down_after_a_refusal();
                courier.deliver();
            }
            self.pause(SLOW_POLL)?;
        }
    }

    /// A worker may still be saving the write that has caused the first event.
    fn quiet_before_an_event(&self) -> Duration {
        let Options { commands, settle, .. } = self.watch.options;
        if commands.workers.is_empty() || self.is_in_a_handler() { IDLE } else { *settle }
    }

    /// A handler that refuses an event after a fault has given up, and meets no more faults.
    fn calm_down_after_a_refusal(&self) {
        let injector = self.watch.injector;
        let has_refused = injector.courier.as_ref().is_some_and(|one| one.outbox().refusals > 0);
        if has_refused && !injector.fired().0.is_empty() {
            injector.calm();
        }
    }

    pub(super) fn is_in_a_handler(&self) -> bool {
        let courier = self.watch.injector.courier.as_ref();
        courier.is_some_and(|courier| courier.outbox().progress().current.is_some())
    }
}
