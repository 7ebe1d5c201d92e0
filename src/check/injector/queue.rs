//! The faults that wait for one write or one read, and how its attempts are known among a run's
//! requests.

use std::sync::Arc;

use crate::check::recorder::Interception;
use crate::check::scenario::Injection;
use crate::check::writes::{Places, Tally};
use crate::check::{Aim, Fault, Request, Scenario, Write};
use crate::value::Phase;

pub struct Queue {
    pub aim: Aim,
    /// `None` if the faults are aimed at a read.
    write: Option<Write>,
    /// Each with its place in the case. They meet one attempt after another.
    faults: Vec<(usize, Scenario)>,
    /// How many attempts the first of `faults` has met.
    hits: usize,
    /// The first attempt that met a fault.
    first: Option<Arc<Request>>,
    /// These two grow with the number of requests, which `--timeout` bounds.
    places: Places,
    tally: Tally,
    commits: usize,
    reads: usize,
}

impl Queue {
    pub fn new(aim: Aim, all: &[Fault], writes: &[Write]) -> Self {
        let faults = all.iter().enumerate().filter(|(_, fault)| fault.aim == aim);
        let write = writes.iter().find(|write| aim == Aim::Write(write.number)).cloned();
        Self {
            aim,
            places: Places::new(write.as_ref().map_or(1, |write| write.most_alike)),
            write,
            faults: faults.map(|(place, fault)| (place, fault.scenario)).collect(),
            hits: 0,
            first: None,
            tally: Tally::default(),
            commits: 0,
            reads: 0,
        }
    }

    /// Counts a request as it reaches a phase, and says whether it is the first attempt at the aim.
    pub fn observe(&mut self, interception: &Interception, phase: Phase) -> bool {
        let request = &interception.request;
        let Some(write) = &self.write else {
            let is_new_read = !request.is_write() && phase == Phase::Before;
            self.reads += usize::from(is_new_read);
            return is_new_read && self.aim == Aim::Read(self.reads);
        };
        if phase == Phase::Before {
            self.tally.add(request);
        }
        if !write.shares_route_with(request) {
            return false;
        }
        if phase == Phase::AfterCommit {
            let had_effect = interception.had_effect.get();
            self.commits += usize::from(had_effect);
            return had_effect && self.commits == write.occurrence;
        }
        let place = self.places.of(request);
        match self.faults.first() {
            // The two copies may have different keys, and then each takes a place of its own.
            Some((_, Scenario::TwoCopies)) => {
                place >= write.place && self.commits < write.occurrence
            }
            _ => place == write.place,
        }
    }

    /// The fault that meets the request now, as its place in the case and what it does.
    pub fn take_due(
        &mut self,
        interception: &Interception,
        phase: Phase,
        is_first_attempt: bool,
    ) -> Option<(usize, Injection)> {
        let request = &interception.request;
        let &(place, scenario) = self.faults.first()?;
        let (on_a_write, injection) = scenario.on_a_write()?;
        let is_about_its_key = matches!(scenario, Scenario::LostAlways | Scenario::Stored500);
        let is_due = match self.first.as_deref().filter(|_| scenario != Scenario::TwoCopies) {
            _ if phase != self.write.as_ref().map_or(Phase::Before, |_| on_a_write) => false,
            None => is_first_attempt,
            Some(first) if is_about_its_key && self.hits > 0 => {
                retries(request, first) && request.key_id() == first.key_id()
            }
            Some(first) => retries(request, first) && !interception.connection.is_closed(),
        };
        if !is_due {
            return None;
        }
        self.first.get_or_insert_with(|| request.clone());
        self.hits += 1;
        if self.hits == scenario.attempts() {
            self.faults.remove(0);
            self.hits = 0;
        }
        Some((place, injection))
    }

    /// Drops its faults, but for an error that has been stored.
    pub fn calm(&mut self) {
        let is_stored = self.hits > 0 && matches!(self.faults[..], [(_, Scenario::Stored500), ..]);
        self.faults.truncate(is_stored.into());
    }

    /// Whether it retries the write that met a fault, and cannot be one of the requests that the
    /// clean run had too, such as another worker's or an equal purchase.
    pub fn is_surely_a_retry(&self, request: &Request) -> bool {
        let (Some(write), Some(first)) = (&self.write, &self.first) else { return false };
        retries(request, first)
            && (self.tally.with_key_of(request) > write.sent_with_its_key
                || self.tally.with_body_of(request) > write.sent_with_its_body)
    }
}

/// Whether it is another try at `first`: under its key, or with its body under any key.
fn retries(request: &Request, first: &Request) -> bool {
    let shares_a_key = request.key.is_some() && request.key_id() == first.key_id();
    request.id != first.id && (shares_a_key || request.request_digest == first.request_digest)
}
