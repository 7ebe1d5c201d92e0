//! Takes a request through its phases, lets faults meet it between them, and keeps its entry in
//! the journal.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use tokio::sync::oneshot;
use tokio::time::sleep;

use super::faults::Fault;
use super::holds::Then;
use super::journal::{Delivery, Entry, Firing, Handling, Moment, Request};
use super::lab::Bench;
use super::{Deed, Lab, Line, line};
use crate::accounts::{Actor, Credential};
use crate::error::{Code, Error};
use crate::http::{Body, Call, Hook, Phase, Reply, Wrote};

const MAX_HOLD: Duration = Duration::from_secs(60);

/// What the client gets in place of its answer.
#[derive(Clone)]
pub enum Mishap {
    Error(Error),
    Close,
    Reset,
    Cut,
}

/// Decides in code what happens to requests, where a counted fault cannot say it.
pub trait Script: Send + Sync {
    fn direct<'a>(&'a self, stage: &'a Stage, phase: Phase) -> LocalBoxFuture<'a, Option<Mishap>>;

    /// Hears of each request as its answer leaves.
    fn answered(&self, request: &Request);
}

impl Hook for Lab {
    fn conduct(self: Arc<Self>, call: Call) -> LocalBoxFuture<'static, Reply> {
        Box::pin(async move {
            match call.credential() {
                Ok(credential) if credential.actor != Actor::Owner => {
                    Stage::enter(&self, &call, credential).run().await
                }
                _ => self.let_through(&call).await,
            }
        })
    }
}

impl Lab {
    /// The owner meets no fault, and leaves in the journal only that something changed.
    async fn let_through(&self, call: &Call) -> Reply {
        let reply = call.process(async |_| Ok(())).await;
        if let (Wrote::Effect, Ok(credential)) = (call.wrote(), call.credential())
            && !credential.is_revoked()
        {
            self.with(credential.organization.id, |bench| bench.journal.owner_changes += 1);
        }
        reply.unwrap_or_else(|error| Reply::error(error, call.id))
    }
}

/// One agent's or merchant's request, on its way.
pub struct Stage<'a> {
    pub call: &'a Call,
    pub request: Arc<Request>,
    pub line: Line,
    lab: &'a Lab,
    credential: &'a Credential,
    script: Option<Arc<dyn Script>>,
    /// Keeps whoever released this request waiting until it has gone as far as it will.
    releaser: Cell<Option<oneshot::Sender<()>>>,
}

impl<'a> Stage<'a> {
    fn enter(lab: &'a Lab, call: &'a Call, credential: &'a Credential) -> Self {
        let (request, line) = (Arc::new(Request::of(call, credential)), Line::of(call));
        let script = lab.with(credential.organization.id, |bench| {
            bench.journal.open(Entry {
                request: request.clone(),
                owner_changes: bench.journal.owner_changes,
                firing: None,
                handling: None,
                delivery: Delivery::Pending(line.clone()),
                ended: None,
            });
            bench.script.clone()
        });
        Self { call, request, line, lab, credential, script, releaser: Cell::default() }
    }

    async fn run(self) -> Reply {
        let mut mishap = None;
        let processed = self.call.process(async |phase| {
            mishap = self.meet(phase).await;
            match &mishap {
                None => Ok(()),
                Some(Mishap::Error(error)) => Err(error.clone()),
                Some(_) => Err(Code::Unavailable.into()),
            }
        });
        let reply = processed.await.unwrap_or_else(|error| Reply::error(error, self.call.id));
        let handling = Handling::of(self.call, &reply);
        self.note(|entry| entry.handling = Some(handling));
        // `outcome_already_recorded` is the one refusal that is a retry's rightful answer.
        if matches!(reply.error, None | Some(Code::OutcomeAlreadyRecorded)) {
            mishap = self.meet(Phase::AfterCommit).await;
        }
        self.deliver(reply, mishap)
    }

    async fn meet(&self, phase: Phase) -> Option<Mishap> {
        if let Some(script) = &self.script
            && let Some(mishap) = script.direct(self, phase).await
        {
            return Some(mishap);
        }
        let Fault { fault_id, armed, .. } = self.bench(|b| b.faults.fire(phase, &self.request))?;
        self.record(Firing { fault: Some(fault_id), phase, deed: armed.deed });
        match armed.deed {
            Deed::Error => Some(Mishap::Error(armed.error())),
            Deed::Close => Some(Mishap::Close),
            Deed::Reset => Some(Mishap::Reset),
            Deed::Cut => Some(Mishap::Cut),
            Deed::Delay => {
                let delay = Duration::from_millis(armed.delay_ms.map_or(0, |ms| ms.0 as u64));
                self.pause(delay, std::future::pending()).await
            }
            Deed::Hold => self.pause(MAX_HOLD, self.hold(phase)).await,
        }
    }

    /// Waits for `verdict`, but no longer than `most`, or than the server runs.
    pub async fn pause(
        &self,
        most: Duration,
        verdict: impl Future<Output = Option<Mishap>>,
    ) -> Option<Mishap> {
        self.releaser.take();
        let _seat = match self.call.context.seat_waiter() {
            Ok(seat) => seat,
            Err(full) => return Some(Mishap::Error(full)),
        };
        tokio::select! {
            mishap = verdict => mishap,
            () = sleep(most) => None,
            () = self.call.context.stopped() => None,
        }
    }

    async fn hold(&self, phase: Phase) -> Option<Mishap> {
        let released = self.bench(|bench| bench.holds.park(&self.request, phase));
        self.lab.parked.send_replace(());
        let Ok(release) = released.await else {
            return Some(Mishap::Error(Code::Unavailable.because("The organization was reset.")));
        };
        self.releaser.set(Some(release.settled));
        match release.then {
            Then::Continue => None,
            Then::Error => Some(Mishap::Error(Code::Unavailable.into())),
            Then::Close => Some(Mishap::Close),
        }
    }

    fn deliver(&self, mut reply: Reply, mishap: Option<Mishap>) -> Reply {
        let is_broken = !matches!(mishap, None | Some(Mishap::Error(_)));
        match (mishap, &reply.body) {
            (None, _) => {}
            (Some(Mishap::Error(error)), _) if reply.error == Some(error.code) => {}
            (Some(Mishap::Error(error)), _) => reply = Reply::error(error, self.call.id),
            (Some(Mishap::Cut), Body::Json(whole)) => {
                reply.body = line::half_of(whole);
                reply = reply.with_header("content-type", "application/json");
            }
            (Some(Mishap::Close | Mishap::Cut), _) => reply.body = line::no_answer(),
            (Some(Mishap::Reset), _) => {
                self.line.arm_reset();
                reply.body = line::no_answer();
            }
        }
        let retry_after_seconds = reply.header("retry-after").and_then(|wait| wait.parse().ok());
        let delivery = match (self.line.is_dead(), is_broken) {
            (true, _) => Delivery::HungUp,
            (false, true) => Delivery::Broken,
            (false, false) => Delivery::Sent { status: reply.status, retry_after_seconds },
        };
        let ended = Some(Moment::now(self.credential));
        self.note(|entry| (entry.delivery, entry.ended) = (delivery, ended));
        if let Some(script) = &self.script {
            script.answered(&self.request);
        }
        reply
    }

    /// Notes, in the log and the journal, that a fault met this request.
    pub fn record(&self, firing: Firing) {
        let (request_id, when, deed) = (self.request.id, firing.phase, firing.deed);
        log::info!(when:%, "do":% = deed, request_id:%; "fault");
        self.note(|entry| entry.firing = Some(firing));
    }

    fn bench<T>(&self, visit: impl FnOnce(&mut Bench) -> T) -> T {
        self.lab.with(self.credential.organization.id, visit)
    }

    fn note(&self, change: impl FnOnce(&mut Entry)) {
        self.bench(|bench| bench.journal.entry(self.request.id).map(change));
    }
}
