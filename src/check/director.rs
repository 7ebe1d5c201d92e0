//! Plays one scenario: finds its write among a run's requests, and does to it what the scenario says.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use parking_lot::Mutex;
use tokio::sync::watch;

use super::scenario::{Places, Scenario, Write};
use crate::error::{Code, Error};
use crate::http::{Phase, Wrote};
use crate::sandbox::journal::{Firing, Request};
use crate::sandbox::{Deed, Mishap, Script, Stage};

/// How long `timeout` and `in_flight` wait for the client.
const PATIENCE: Duration = Duration::from_secs(5);
const MOST_LOST: usize = 8;

pub struct Director {
    write: Write,
    scenario: Scenario,
    state: Mutex<State>,
    /// Set once a retry has been answered or the program has ended.
    moved_on: watch::Sender<bool>,
}

#[derive(Default)]
struct State {
    places: Places,
    commits: usize,
    /// The request that was struck first.
    target: Option<Arc<Request>>,
    strikes: usize,
}

impl Director {
    pub fn new(write: &Write, scenario: Scenario) -> Self {
        Self {
            write: write.clone(),
            scenario,
            state: Mutex::default(),
            moved_on: Default::default(),
        }
    }

    pub fn has_fired(&self) -> bool {
        self.state.lock().strikes > 0
    }

    pub fn wants_a_restart(&self) -> bool {
        self.scenario == Scenario::Restart && self.has_fired() && !*self.moved_on.borrow()
    }

    pub fn program_ended(&self) {
        self.moved_on.send_replace(true);
    }

    fn is_due(&self, stage: &Stage, phase: Phase) -> bool {
        let (request, state) = (&stage.request, &mut *self.state.lock());
        let is_due = match (self.scenario, phase, &state.target) {
            (Scenario::Unavailable | Scenario::RateLimited, Phase::Before, None)
            | (Scenario::InFlight, Phase::InFlight, None) => {
                state.places.of(request) == self.write.place
            }
            (Scenario::Unavailable | Scenario::RateLimited | Scenario::InFlight, ..) => {
                state.places.of(request);
                false
            }
            (_, Phase::AfterCommit, None) if stage.call.wrote() == Wrote::Effect => {
                state.commits += 1;
                state.commits == self.write.occurrence
            }
            (Scenario::LostTwice, Phase::AfterCommit, Some(target)) => {
                state.strikes < 2 && retries(request, target)
            }
            (Scenario::LostAlways, Phase::AfterCommit, Some(target)) => {
                state.strikes < MOST_LOST && request.key == target.key && retries(request, target)
            }
            _ => false,
        };
        if is_due {
            state.target.get_or_insert_with(|| request.clone());
            state.strikes += 1;
        }
        is_due
    }

    async fn strike(&self, stage: &Stage<'_>, phase: Phase) -> Mishap {
        let mishap = match self.scenario {
            Scenario::Unavailable => Mishap::Error(Code::Unavailable.into()),
            Scenario::RateLimited => Mishap::Error(Error::from(Code::RateLimited).retry_after(1)),
            Scenario::GatewayError => Mishap::Error(Code::BadGateway.into()),
            Scenario::CutResponse => Mishap::Cut,
            _ => Mishap::Close,
        };
        let deed = match mishap {
            Mishap::Error(_) => Deed::Error,
            Mishap::Cut => Deed::Cut,
            Mishap::Close | Mishap::Reset => Deed::Close,
        };
        stage.record(Firing { fault: None, phase, deed });
        match self.scenario {
            Scenario::Timeout => patiently(stage, stage.line.died()).await,
            Scenario::Restart => patiently(stage, self.has_moved_on()).await,
            _ => {}
        }
        mishap
    }

    /// Closes the connection now, and lets the request commit later.
    async fn sever(&self, stage: &Stage<'_>, phase: Phase) {
        stage.record(Firing { fault: None, phase, deed: Deed::Close });
        stage.line.close();
        patiently(stage, self.has_moved_on()).await;
    }

    async fn has_moved_on(&self) {
        // The sender lives in `self`, so the wait cannot fail.
        let _ = self.moved_on.subscribe().wait_for(|moved_on| *moved_on).await;
    }
}

async fn patiently(stage: &Stage<'_>, until: impl Future<Output = ()>) {
    let until = async {
        until.await;
        None
    };
    stage.pause(PATIENCE, until).await;
}

/// Whether it is another try at `first`: under its key, or with its body under any key.
fn retries(request: &Request, first: &Request) -> bool {
    let shares_a_key = request.key.is_some() && request.key == first.key;
    request.id != first.id
        && (shares_a_key || (request.path == first.path && request.body == first.body))
}

impl Script for Director {
    fn direct<'a>(&'a self, stage: &'a Stage, phase: Phase) -> LocalBoxFuture<'a, Option<Mishap>> {
        Box::pin(async move {
            if !self.write.shares_route_with(&stage.request) || !self.is_due(stage, phase) {
                return None;
            }
            if self.scenario == Scenario::InFlight {
                self.sever(stage, phase).await;
                return None;
            }
            Some(self.strike(stage, phase).await)
        })
    }

    fn answered(&self, request: &Request) {
        let target = self.state.lock().target.clone();
        if self.scenario == Scenario::InFlight
            && target.is_some_and(|first| retries(request, &first))
        {
            self.moved_on.send_replace(true);
        }
    }
}
