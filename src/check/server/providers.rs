//! The APIs behind an `--app`. semel plays them, counts what the server makes there, and can make
//! them fail or take long.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use parking_lot::Mutex;

use super::Options;
use crate::check::checkers::blockers;
use crate::check::proxy::{Ids, ids_of_run};
use crate::check::recorder::{Disruption, InjectedError, Injector, Interception, Recorder};
use crate::check::runner::Environment;
use crate::check::targets::Targets;
use crate::check::{Failure, Finding, History, RequestKind};
use crate::value::Phase;

/// An SDK retries a few times by itself, which would hide a single failure from the server.
const MAX_FAILURES: usize = 5;

pub struct Providers {
    targets: Targets<'static>,
    /// How many effects one request of the check has on each route.
    steps: HashMap<String, usize>,
    /// Whether each request of the check makes the server call one of them.
    pub are_called: bool,
}

#[derive(Clone, Copy)]
pub enum Trouble {
    Fails,
    Takes(Duration),
}

/// It meets the server's calls until it is ended.
pub struct Outage {
    trouble: Trouble,
    meets_reads: bool,
    hits: Mutex<usize>,
}

impl Providers {
    pub fn start(options: &Options) -> Result<Self, Failure> {
        let recorder = Arc::new(Recorder::default());
        let targets = Targets::of(recorder, Vec::new(), &options.upstreams, &options.capture)?;
        Ok(Self { targets, steps: HashMap::new(), are_called: false })
    }

    pub fn environment(&self) -> Environment {
        self.targets.environment()
    }

    /// Learns from the calls so far, which `requests` under fresh keys have caused. A route that
    /// not each of them calls, such as a login's, is not counted.
    pub fn learn(&mut self, requests: usize) {
        let history = self.targets.recorder.take_history();
        self.are_called = history.exchanges.len() >= requests;
        self.steps = effects_by_route(history);
        self.steps.values_mut().for_each(|count| *count /= requests);
        self.steps.retain(|_, step| *step > 0);
    }

    /// The routes whose effects are counted.
    pub fn routes(&self) -> Vec<String> {
        let mut routes = Vec::from_iter(self.steps.keys().cloned());
        routes.sort();
        routes
    }

    /// How many requests' worth of effects there have been since [`Self::begin_anew`], on the route
    /// that has had the most. `None` if no route is counted.
    pub fn effects(&self) -> Option<usize> {
        let made = effects_by_route(self.targets.recorder.journal.lock().history());
        let on_each = self.steps.iter();
        on_each.map(|(route, step)| made.get(route).map_or(0, |made| made.div_ceil(*step))).max()
    }

    /// Gives what has kept a proxy from playing its API. A write that is still running is waited
    /// for, so that it is counted before or after this.
    pub fn begin_anew(&self) -> Result<(Option<usize>, Vec<Finding>), Failure> {
        self.targets.let_writes_end()?;
        let effects = self.effects();
        Ok((effects, blockers::proxy_errors(&self.targets.recorder.take_history())))
    }

    /// What semel could not play or see.
    pub fn blockers(&self) -> Vec<Finding> {
        let history = self.targets.recorder.journal.lock().history();
        [blockers::proxy_errors(&history), self.targets.blockers()].concat()
    }

    pub fn begin(&self, trouble: Trouble) -> Arc<Outage> {
        let meets_reads = self.steps.is_empty();
        let outage = Arc::new(Outage { trouble, meets_reads, hits: Mutex::default() });
        self.targets.recorder.add_injector(outage.clone());
        outage
    }

    /// Says whether the outage has met a call.
    pub fn end(&self, outage: &Outage) -> bool {
        self.targets.recorder.remove_injector(outage);
        *outage.hits.lock() > 0
    }
}

fn effects_by_route(mut history: History) -> HashMap<String, usize> {
    history.ids = ids_of_run(&history, Vec::new(), Vec::new());
    let (ids, undone, mut counts) = (Ids::of(&[&history]), history.undone(), HashMap::new());
    let requests = history.effective_writes().map(|write| &write.request);
    for request in requests.filter(|request| !undone.contains(&request.id)) {
        *counts.entry(request.describe(&format!("{:.300}", ids.route(request)))).or_default() += 1;
    }
    counts
}

impl Injector for Outage {
    fn inject<'a>(
        &'a self,
        interception: &'a Interception,
        phase: Phase,
    ) -> LocalBoxFuture<'a, Option<Disruption>> {
        let is_met = self.meets_reads || interception.request.kind == RequestKind::Write;
        let mut hits = self.hits.lock();
        let hit = (is_met && phase == Phase::Before).then(|| {
            *hits += 1;
            *hits
        });
        Box::pin(async move {
            match (self.trouble, hit?) {
                (Trouble::Fails, ..=MAX_FAILURES) => {
                    return Some(Disruption::Error(InjectedError::UNAVAILABLE));
                }
                (Trouble::Takes(time), 1) => tokio::time::sleep(time).await,
                _ => {}
            }
            None
        })
    }

    fn before_answer<'a>(&'a self, _: &'a Interception) -> LocalBoxFuture<'a, ()> {
        Box::pin(async {})
    }
}
