//! The faults that wait for one of the program's steps.

use std::sync::mpsc::{Sender, channel};

use super::{CaseInjector, Rival};
use crate::check::recorder::{Ruling, Step};
use crate::check::scenario::StepFault;
use crate::check::steps::{CleanSteps, Place, Tracker};
use crate::check::{Aim, Baseline, Case, Scenario};

#[derive(Default)]
pub struct StepFaults {
    /// `None` while the apps and the workers start.
    tracker: Option<Tracker>,
    /// Each with the place of its fault in the case.
    waiting: Vec<(usize, Place)>,
    /// The steps that wait for the program to be killed.
    doomed: Vec<Sender<()>>,
    /// Whether a step has failed since the run last asked.
    has_failed: bool,
}

impl StepFaults {
    pub fn of(case: &Case, baseline: &Baseline) -> Self {
        let waiting = case.0.iter().enumerate().filter_map(|(at, fault)| {
            let step =
                baseline.steps.tried.iter().find(|step| fault.aim == Aim::Step(step.number))?;
            Some((at, step.place.clone()))
        });
        Self { waiting: waiting.collect(), ..Self::default() }
    }

    pub fn write_was_answered(&mut self) {
        self.tracker.get_or_insert_default().write_was_answered();
    }

    pub fn let_go(&mut self) {
        self.doomed.clear();
        self.has_failed = false;
    }
}

impl CaseInjector {
    pub fn begin_to_count_steps(&self) {
        self.state.lock().steps.tracker.get_or_insert_default();
    }

    /// Those of a run with no fault.
    pub fn take_steps(&self) -> CleanSteps {
        self.state.lock().steps.tracker.take().unwrap_or_default().seen
    }

    /// Whether a step has been made to fail since the program's last start.
    pub fn has_failed_a_step(&self) -> bool {
        self.state.lock().steps.has_failed
    }

    pub(super) fn rule_on(&self, step: &Step) -> Ruling {
        let Some(scenario) = self.due_at(step) else { return Ruling::Go };
        let (what, (release, until)) = (&step.what, channel());
        self.activity.faulted();
        match scenario.at_a_step() {
            Some(StepFault::Kill) => {
                self.note(format!("The program is stopped just before it {what}."));
                let mut state = self.state.lock();
                state.kill = Some(scenario);
                state.steps.doomed.push(release);
            }
            Some(StepFault::Hold) => {
                self.note(format!("The program is held just before it {what}."));
                let rival = match (scenario, &self.courier) {
                    (Scenario::WebhookRace, Some(courier)) => {
                        Rival::Events(courier.overtake(false))
                    }
                    _ => Rival::Trigger,
                };
                self.hold(rival, release);
            }
            _ => {
                self.note(format!("The program meets an error as it {what}."));
                self.state.lock().steps.has_failed = true;
                return Ruling::Fail;
            }
        }
        Ruling::Hold(until)
    }

    /// Counts the step, and gives the scenario that meets it.
    fn due_at(&self, step: &Step) -> Option<Scenario> {
        let events = self.courier.as_ref().map(|courier| courier.outbox().progress());
        let (state, events) = (&mut *self.state.lock(), events.unwrap_or_default());
        let tracker = state.steps.tracker.as_mut().filter(|_| !state.is_over)?;
        let place = tracker.place_of(step, events);
        if self.case.0.is_empty() {
            tracker.record(step, place, events);
            return None;
        }
        let at = state.steps.waiting.iter().position(|(_, wanted)| *wanted == place)?;
        let (fault, _) = state.steps.waiting.remove(at);
        state.fired.insert(fault);
        Some(self.case.0[fault].scenario)
    }
}
