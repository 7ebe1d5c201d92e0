//! The steps of the clean run, and how each is known again in a later run.

use std::collections::HashMap;

use super::recorder::Step;
use super::webhooks::Progress;

/// How many steps are tried after one write, or for one event. Each takes a run for each scenario.
pub const MAX_STEPS: usize = 20;

/// How many kinds of step are told apart between two writes.
const MAX_KINDS: usize = 1000;

#[derive(Clone)]
pub struct CleanStep {
    /// From 1, among the steps that are tried.
    pub number: usize,
    pub what: String,
    pub place: Place,
    pub events: Progress,
    may_fill_a_cache: bool,
}

#[derive(Clone, Default)]
pub struct CleanSteps {
    pub tried: Vec<CleanStep>,
    /// Whether some were left out for [`MAX_STEPS`].
    pub has_met_the_bound: bool,
}

/// It is counted among the steps of its own kind since the last write, so that a heartbeat or a
/// cache that comes in only some runs does not move it.
#[derive(Clone, PartialEq, Eq)]
pub struct Place {
    /// How many writes had been answered.
    pub write: usize,
    /// Whether the webhook's events had begun to arrive.
    pub is_in_a_handler: bool,
    kind: String,
    nth: usize,
}

/// Follows a run's steps, from the start of its trigger.
#[derive(Default)]
pub struct Tracker {
    write: usize,
    /// Since the last write, by whether they came in a handler and by their kind.
    counts: HashMap<(bool, String), usize>,
    pub seen: CleanSteps,
}

impl Tracker {
    pub fn write_was_answered(&mut self) {
        self.write += 1;
        self.counts.clear();
    }

    pub fn place_of(&mut self, step: &Step, events: Progress) -> Place {
        let (write, is_in_a_handler) = (self.write, events.current.is_some());
        let kind = if self.counts.len() < MAX_KINDS { step.kind.clone() } else { String::new() };
        let count = self.counts.entry((is_in_a_handler, kind.clone())).or_default();
        *count += 1;
        Place { write, is_in_a_handler, kind, nth: *count }
    }

    pub fn record(&mut self, step: &Step, place: Place, events: Progress) {
        let group = |seen: &CleanStep| (seen.place.write, seen.events.current);
        let CleanSteps { tried, has_met_the_bound } = &mut self.seen;
        let alike = tried.iter().filter(|seen| group(seen) == (place.write, events.current));
        if alike.count() == MAX_STEPS {
            *has_met_the_bound = true;
        } else {
            let (what, may_fill_a_cache) = (step.what.clone(), step.may_fill_a_cache);
            tried.push(CleanStep {
                number: tried.len() + 1,
                what,
                place,
                events,
                may_fill_a_cache,
            });
        }
    }
}

impl CleanSteps {
    pub fn may_fill_a_cache(&self) -> bool {
        self.tried.iter().any(|step| step.may_fill_a_cache)
    }

    /// Whether a later run has left out nothing but the filling of caches. Where it has left out
    /// more, or all that a handler or a program with no write did, it may have found its work done.
    pub fn are_repeated_by(&self, later: &Self, has_written: bool) -> bool {
        let has =
            |is_alike: &dyn Fn(&Place) -> bool| later.tried.iter().any(|s| is_alike(&s.place));
        self.tried.iter().all(|CleanStep { place, may_fill_a_cache, .. }| match may_fill_a_cache {
            true if has_written && !place.is_in_a_handler => true,
            true => has(&|other| other.is_in_a_handler == place.is_in_a_handler),
            false => has(&|other| other == place),
        })
    }
}
