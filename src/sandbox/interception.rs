//! Takes a request through its phases, lets faults meet it between them, and keeps its record in
//! the journal.

use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::LocalBoxFuture;
use tokio::sync::oneshot;
use tokio::time::sleep;

use super::faults::Fault;
use super::holds::Then;
use super::state::OrganizationState;
use super::{State, broken};
use crate::accounts::Organization;
use crate::error::{Code, Error, Result};
use crate::events::webhooks::WebhookFault;
use crate::history::{Action, Delivery, Handling, InjectedFault, Moment, Request};
use crate::http::{Connection, Context, Reply};
use crate::idempotency::Phase;
use crate::value::id::OrganizationId;

const MAX_HOLD: Duration = Duration::from_secs(60);

/// What answers a request: one of semel's own routes, or a proxy.
pub(super) trait Target {
    /// `pause` is awaited before the key is claimed and again after. Its error ends the request.
    async fn process(&self, pause: impl AsyncFnMut(Phase) -> Result<()>) -> Processed;

    /// An error, as this API would word it.
    fn error(&self, error: Error) -> Reply;
}

pub(super) struct Processed {
    pub reply: Reply,
    pub handling: Handling,
    /// Whether the answer says that the work is done, so that it has a phase after the commit.
    pub is_done: bool,
}

/// What the client gets in place of its answer.
pub enum Disruption {
    Error(Error),
    Close,
    Reset,
    Cut,
    /// As `Cut`, but the connection stays open until this has been awaited.
    Stall(LocalBoxFuture<'static, ()>),
}

/// Decides in code what happens to requests, where a counted fault cannot say it.
pub trait Injector: Send + Sync {
    fn inject<'a>(
        &'a self,
        interception: &'a Interception,
        phase: Phase,
    ) -> LocalBoxFuture<'a, Option<Disruption>>;

    /// Is awaited for each request, just before its answer leaves.
    fn before_answer<'a>(&'a self, interception: &'a Interception) -> LocalBoxFuture<'a, ()>;

    /// Is asked before each event's first delivery to a webhook.
    fn on_webhook(&self) -> Option<WebhookFault>;
}

pub(super) fn now(organization: &Organization) -> Moment {
    Moment { wall: Instant::now(), clock: organization.clock.now() }
}

/// Gives `None` if the time ran out or the server stopped, and fails if too many requests wait.
async fn wait<T>(
    context: &Context,
    organization: OrganizationId,
    most: Duration,
    ending: impl Future<Output = T>,
) -> Result<Option<T>> {
    let _seat = context.waiters.take(Some(organization), 1)?;
    Ok(tokio::select! {
        ended = ending => Some(ended),
        () = sleep(most) => None,
        () = context.stopped() => None,
    })
}

/// One request, on its way.
pub struct Interception<'a> {
    pub request: Arc<Request>,
    pub connection: Connection,
    state: &'a State,
    context: &'a Arc<Context>,
    organization: &'a Organization,
    injector: Option<Arc<dyn Injector>>,
    had_effect: Cell<bool>,
    /// Keeps whoever released this request waiting until it has gone as far as it will.
    releaser: Cell<Option<oneshot::Sender<()>>>,
}

impl<'a> Interception<'a> {
    pub(super) fn begin(
        state: &'a State,
        context: &'a Arc<Context>,
        organization: &'a Organization,
        request: Arc<Request>,
        connection: Connection,
    ) -> Self {
        let injector = state.with(organization.id, |organization| {
            organization.journal.open(request.clone(), connection.clone());
            organization.injector.clone()
        });
        let (had_effect, releaser) = Default::default();
        Self { request, connection, state, context, organization, injector, had_effect, releaser }
    }

    pub(super) async fn run(self, target: &impl Target) -> Reply {
        let mut disruption = None;
        let processing = target.process(async |phase| {
            disruption = self.meet(phase).await;
            match &disruption {
                None => Ok(()),
                Some(Disruption::Error(error)) => Err(error.clone()),
                Some(_) => Err(Code::Unavailable.into()),
            }
        });
        let Processed { reply, handling, is_done } = processing.await;
        self.had_effect.set(handling.committed.is_effect());
        self.with(|organization| organization.journal.handled(self.request.id, handling));
        if is_done {
            disruption = self.meet(Phase::AfterCommit).await;
        }
        if let Some(injector) = &self.injector {
            injector.before_answer(&self).await;
        }
        self.deliver(reply, disruption, target)
    }

    /// Whether this very request has had an effect, as a replay has not.
    pub fn had_effect(&self) -> bool {
        self.had_effect.get()
    }

    async fn meet(&self, phase: Phase) -> Option<Disruption> {
        if let Some(injector) = &self.injector
            && let Some(disruption) = injector.inject(self, phase).await
        {
            return Some(disruption);
        }
        let Fault { fault_id, armed, .. } =
            self.with(|organization| organization.faults.fire(phase, &self.request))?;
        self.record(InjectedFault { id: Some(fault_id), phase, action: armed.action });
        match armed.action {
            Action::Error => Some(Disruption::Error(armed.error())),
            Action::Close => Some(Disruption::Close),
            Action::Reset => Some(Disruption::Reset),
            Action::Cut => Some(Disruption::Cut),
            Action::Stall => {
                let connection = self.connection.clone();
                Some(self.stall(MAX_HOLD, async move { connection.died().await }, drop))
            }
            Action::RepeatWebhook | Action::ReorderWebhook => None,
            Action::Delay => {
                let delay = Duration::from_millis(armed.delay_ms.map_or(0, |ms| ms.0 as u64));
                self.pause(delay, std::future::pending()).await
            }
            Action::Hold => self.pause(MAX_HOLD, self.hold(phase)).await,
        }
    }

    /// Waits for `ending`, but no longer than `most`, or than the server runs.
    pub async fn pause(
        &self,
        most: Duration,
        ending: impl Future<Output = Option<Disruption>>,
    ) -> Option<Disruption> {
        self.releaser.take();
        match wait(self.context, self.organization.id, most, ending).await {
            Ok(ended) => ended.flatten(),
            Err(full) => Some(Disruption::Error(full)),
        }
    }

    /// Stalls the body until `ending`, within the same limits as a pause. `then` is told whether
    /// the ending came in time.
    pub fn stall(
        &self,
        most: Duration,
        ending: impl Future<Output = ()> + 'static,
        then: impl FnOnce(bool) + 'static,
    ) -> Disruption {
        let (context, organization) = (self.context.clone(), self.organization.id);
        Disruption::Stall(Box::pin(async move {
            then(matches!(wait(&context, organization, most, ending).await, Ok(Some(()))));
        }))
    }

    async fn hold(&self, phase: Phase) -> Option<Disruption> {
        let released = self.with(|organization| organization.holds.park(&self.request, phase));
        self.state.parked.send_replace(());
        let Ok(release) = released.await else {
            let error = Code::Unavailable.because("The organization was reset.");
            return Some(Disruption::Error(error));
        };
        self.releaser.set(Some(release.settled));
        match release.then {
            Then::Continue => None,
            Then::Error => Some(Disruption::Error(Code::Unavailable.into())),
            Then::Close => Some(Disruption::Close),
        }
    }

    fn deliver(&self, reply: Reply, disruption: Option<Disruption>, target: &impl Target) -> Reply {
        let is_broken = !matches!(disruption, None | Some(Disruption::Error(_)));
        let reply = match disruption {
            None => reply,
            Some(Disruption::Error(error)) if reply.error == Some(error.code) => reply,
            Some(Disruption::Error(error)) => target.error(error),
            Some(Disruption::Cut) => broken::cut_short(reply, async {}),
            Some(Disruption::Stall(stall)) => broken::cut_short(reply, stall),
            Some(Disruption::Close) => broken::unsent(reply),
            Some(Disruption::Reset) => {
                self.connection.arm_reset();
                broken::unsent(reply)
            }
        };
        let retry_after_seconds = reply.header("retry-after").and_then(|wait| wait.parse().ok());
        let delivery = match (self.connection.is_dead(), is_broken) {
            (true, _) => Delivery::HungUp,
            (false, true) => Delivery::Broken,
            (false, false) => Delivery::Sent { status: reply.status, retry_after_seconds },
        };
        let ended = now(self.organization);
        self.with(|organization| organization.journal.ended(self.request.id, delivery, ended));
        reply
    }

    /// Notes, in the log and the journal, that a fault met this request.
    pub fn record(&self, fault: InjectedFault) {
        let request_id = self.request.id;
        log::info!(when:% = fault.phase, "do":% = fault.action, request_id:%; "fault");
        self.with(|organization| organization.journal.faulted(request_id, fault));
    }

    fn with<T>(&self, visit: impl FnOnce(&mut OrganizationState) -> T) -> T {
        self.state.with(self.organization.id, visit)
    }
}
