//! The writes of a clean run, and the ways in which each can go wrong.

use std::collections::HashMap;
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use clap::builder::PossibleValue;

use crate::http::{Subject, Wrote};
use crate::sandbox::journal::{Journal, Request};
use crate::value::choice;

choice! {
    Scenario {
        Unavailable = "unavailable",
        RateLimited = "rate_limited",
        GatewayError = "gateway_error",
        LostResponse = "lost_response",
        /// curl, Go and Java resend once by themselves, which hides a bad retry loop.
        LostTwice = "lost_twice",
        /// An SDK's own retries hide a bad loop around them.
        LostAlways = "lost_always",
        CutResponse = "cut_response",
        Timeout = "timeout",
        InFlight = "in_flight",
        Restart = "restart",
    }
}

impl Scenario {
    pub fn story(self) -> &'static str {
        match self {
            Self::Unavailable => "503 before it starts",
            Self::RateLimited => "429, with a wait of 1 s",
            Self::GatewayError => "commits, then 502",
            Self::LostResponse => "commits, then the connection closes",
            Self::LostTwice => "the same, twice running",
            Self::LostAlways => "every answer under its key is lost",
            Self::CutResponse => "commits, and half the body arrives",
            Self::Timeout => "commits, and no answer comes",
            Self::InFlight => "the connection closes while it runs",
            Self::Restart => "commits, then the program is killed",
        }
    }

    /// Without a key there is no claim for a retry to meet.
    pub fn applies_to(self, write: &Write) -> bool {
        self != Self::InFlight || write.request.key.is_some()
    }
}

impl clap::ValueEnum for Scenario {
    fn value_variants<'a>() -> &'a [Self] {
        Self::ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.word()).help(self.story()))
    }
}

/// A request that changed state in the clean run. Its ids and keys may differ from run to run, so
/// it is known by its route and its place there.
#[derive(Clone)]
pub struct Write {
    /// From 1, among all writes.
    pub number: usize,
    pub request: Arc<Request>,
    /// From 1, among the writes on its route.
    pub occurrence: usize,
    /// From 0, among the distinct requests on its route, whatever became of them. Before a
    /// commit, this is all that there is to go by.
    pub place: usize,
}

impl Write {
    pub fn all_in(journal: &Journal) -> Vec<Self> {
        let (mut routes, mut writes) = (HashMap::<_, (Places, usize)>::new(), Vec::new());
        for entry in journal.entries().filter(|entry| may_write(&entry.request)) {
            let request = &entry.request;
            let (places, occurrence) =
                routes.entry((request.route.method, request.route.path)).or_default();
            let place = places.of(request);
            if entry.wrote() == Wrote::Effect {
                *occurrence += 1;
                let (number, request) = (writes.len() + 1, request.clone());
                writes.push(Self { number, request, occurrence: *occurrence, place });
            }
        }
        writes
    }

    pub fn shares_route_with(&self, request: &Request) -> bool {
        Arc::ptr_eq(&self.request.route, &request.route) && may_write(request)
    }
}

fn may_write(request: &Request) -> bool {
    request.route.is_write() && request.route.subject != Subject::Quote && !request.is_dry_run
}

impl fmt::Display for Write {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} #{}", self.request.route.method, self.request.route.path, self.occurrence)
    }
}

/// Numbers distinct requests in the order in which they first come. A retry keeps its number.
#[derive(Default)]
pub struct Places(HashMap<u64, usize>);

impl Places {
    pub fn of(&mut self, request: &Request) -> usize {
        let (mut hasher, next) = (DefaultHasher::new(), self.0.len());
        (&request.key, &request.path, &request.body).hash(&mut hasher);
        *self.0.entry(hasher.finish()).or_insert(next)
    }
}
