//! Plays one scenario: finds its write among a run's requests, and injects the scenario's fault.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use parking_lot::Mutex;
use tokio::sync::SetOnce;

use super::scenario::Scenario;
use super::writes::{Places, Write};
use crate::error::Code;
use crate::history::{Action, InjectedFault, Request};
use crate::idempotency::Phase;
use crate::sandbox::{Disruption, Injector, Interception};

/// How long `timeout` and `in_flight` wait for the client.
const PATIENCE: Duration = Duration::from_secs(5);
const MOST_LOST: usize = 8;

pub struct ScenarioInjector {
    write: Write,
    scenario: Scenario,
    progress: Mutex<Progress>,
    /// Set once a retry has its answer ready, or the program has ended.
    client_moved_on: SetOnce<()>,
    /// Set once the request that met the fault first has its own answer ready.
    first_ended: SetOnce<()>,
}

#[derive(Default)]
struct Progress {
    places: Places,
    commits: usize,
    /// The request that met the fault first.
    first: Option<Arc<Request>>,
    faults: usize,
}

impl ScenarioInjector {
    pub fn new(write: &Write, scenario: Scenario) -> Self {
        Self {
            write: write.clone(),
            scenario,
            progress: Mutex::default(),
            client_moved_on: SetOnce::new(),
            first_ended: SetOnce::new(),
        }
    }

    pub fn has_fired(&self) -> bool {
        self.progress.lock().faults > 0
    }

    pub fn wants_a_restart(&self) -> bool {
        self.scenario == Scenario::Restart
            && self.has_fired()
            && !self.client_moved_on.initialized()
    }

    pub fn program_ended(&self) {
        let _ = self.client_moved_on.set(());
    }

    fn is_due(&self, interception: &Interception, phase: Phase) -> bool {
        let request = &interception.request;
        let progress = &mut *self.progress.lock();
        let is_due = match (self.scenario, phase, &progress.first) {
            (Scenario::Unavailable | Scenario::RateLimited, Phase::Before, None)
            | (Scenario::InFlight, Phase::InFlight, None) => {
                progress.places.of(request) == self.write.place
            }
            (Scenario::Unavailable | Scenario::RateLimited | Scenario::InFlight, ..) => {
                progress.places.of(request);
                false
            }
            (_, Phase::AfterCommit, None) if interception.had_effect() => {
                progress.commits += 1;
                progress.commits == self.write.occurrence
            }
            (Scenario::LostTwice, Phase::AfterCommit, Some(first)) => {
                progress.faults < 2 && retries(request, first)
            }
            (Scenario::LostAlways, Phase::AfterCommit, Some(first)) => {
                let shares_its_key = request.key_id() == first.key_id();
                progress.faults < MOST_LOST && shares_its_key && retries(request, first)
            }
            _ => false,
        };
        if is_due {
            progress.first.get_or_insert_with(|| request.clone());
            progress.faults += 1;
        }
        is_due
    }

    async fn disrupt(&self, interception: &Interception<'_>, phase: Phase) -> Option<Disruption> {
        let error = |code: Code| (Action::Error, Disruption::Error(code.into()));
        let (action, disruption) = match self.scenario {
            Scenario::Unavailable => error(Code::Unavailable),
            Scenario::RateLimited => error(Code::RateLimited),
            Scenario::GatewayError => error(Code::BadGateway),
            Scenario::CutResponse => (Action::Cut, Disruption::Cut),
            _ => (Action::Close, Disruption::Close),
        };
        interception.record(InjectedFault { id: None, phase, action });
        match self.scenario {
            Scenario::Timeout => patiently(interception, interception.connection.died()).await,
            Scenario::Restart => patiently(interception, self.client_moved_on.wait()).await,
            Scenario::InFlight => {
                // The connection closes now, and the request goes on to its commit later.
                interception.connection.close();
                patiently(interception, self.client_moved_on.wait()).await;
                return None;
            }
            _ => {}
        }
        Some(disruption)
    }
}

async fn patiently(interception: &Interception<'_>, until: impl Future) {
    let until = async {
        until.await;
        None
    };
    interception.pause(PATIENCE, until).await;
}

/// Whether it is another try at `first`: under its key, or with its body under any key.
fn retries(request: &Request, first: &Request) -> bool {
    let shares_a_key = request.key.is_some() && request.key_id() == first.key_id();
    request.id != first.id && (shares_a_key || request.whole == first.whole)
}

impl Injector for ScenarioInjector {
    fn inject<'a>(
        &'a self,
        interception: &'a Interception,
        phase: Phase,
    ) -> LocalBoxFuture<'a, Option<Disruption>> {
        Box::pin(async move {
            let is_due = self.write.shares_route_with(&interception.request)
                && self.is_due(interception, phase);
            if is_due { self.disrupt(interception, phase).await } else { None }
        })
    }

    /// In `in_flight`, a retry's answer waits for the first request to finish. The client then
    /// meets one 409, and not as many as a slow upstream would give it.
    fn before_answer<'a>(&'a self, interception: &'a Interception) -> LocalBoxFuture<'a, ()> {
        Box::pin(async move {
            let first = self.progress.lock().first.clone();
            let Some(first) = first.filter(|_| self.scenario == Scenario::InFlight) else { return };
            if interception.request.id == first.id {
                let _ = self.first_ended.set(());
            } else if retries(&interception.request, &first) {
                let _ = self.client_moved_on.set(());
                patiently(interception, self.first_ended.wait()).await;
            }
        })
    }
}
