//! Carries out the faults that a test has armed for one organization.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use parking_lot::Mutex;
use tokio::sync::watch;

use super::faults::{Fault, Faults};
use super::holds::{Holds, Then};
use super::journal::Journals;
use crate::check::history::{Action, InjectedFault};
use crate::check::recorder::{Break, Disruption, InjectedError, Injector, Interception};
use crate::service::{Context, Result};
use crate::value::{OrganizationId, Phase};

const MAX_HOLD: Duration = Duration::from_secs(60);

pub struct FaultInjector {
    pub faults: Mutex<Faults>,
    pub holds: Mutex<Holds>,
    /// Signalled when a request is parked.
    pub parked: watch::Sender<()>,
    context: Arc<Context>,
    organization: OrganizationId,
    journals: Arc<Journals>,
}

impl FaultInjector {
    pub fn new(
        context: Arc<Context>,
        organization: OrganizationId,
        journals: Arc<Journals>,
    ) -> Self {
        let (faults, holds, parked) = Default::default();
        Self { faults, holds, parked, context, organization, journals }
    }

    /// Forgets its faults, and fails the requests that it holds.
    pub fn reset(&self) {
        *self.faults.lock() = Faults::default();
        *self.holds.lock() = Holds::default();
        self.journals.weigh(self.organization);
    }

    async fn disrupt(&self, interception: &Interception<'_>, phase: Phase) -> Option<Disruption> {
        let Fault { fault_id, armed, .. } =
            self.faults.lock().fire(phase, &interception.request)?;
        interception.record(InjectedFault { id: Some(fault_id), phase, action: armed.action });
        let how = match armed.action {
            Action::Error => return Some(Disruption::Error(armed.error())),
            Action::Delay => {
                let delay = Duration::from_millis(armed.delay_ms.map_or(0, |ms| ms.0 as u64));
                return self.pause(interception, delay, std::future::pending()).await;
            }
            Action::Hold => {
                return self.pause(interception, MAX_HOLD, self.hold(interception, phase)).await;
            }
            Action::RepeatWebhook | Action::ReorderWebhook => return None,
            Action::Close => Break::Close,
            Action::Reset => Break::Reset,
            Action::Cut => Break::cut_at_once(),
            Action::Stall => {
                let (context, organization) = (self.context.clone(), self.organization);
                let connection = interception.connection.clone();
                Break::Cut(Box::pin(async move {
                    // With no seat to wait in, the answer is cut at once.
                    let _ = wait(&context, organization, MAX_HOLD, connection.closed()).await;
                }))
            }
        };
        Some(Disruption::Break(how))
    }

    async fn pause(
        &self,
        interception: &Interception<'_>,
        most: Duration,
        ending: impl Future<Output = Option<Disruption>>,
    ) -> Option<Disruption> {
        // Whoever released it from an earlier hold need not wait for this too.
        interception.until_ended.take();
        match wait(&self.context, self.organization, most, ending).await {
            Ok(ended) => ended.flatten(),
            Err(no_seat) => {
                log::error!(request_id:% = interception.request.id; "{no_seat}");
                Some(Disruption::Error(InjectedError::UNAVAILABLE))
            }
        }
    }

    async fn hold(&self, interception: &Interception<'_>, phase: Phase) -> Option<Disruption> {
        let released = self.holds.lock().park(&interception.request, phase);
        self.parked.send_replace(());
        let Ok(release) = released.await else {
            let reason = Some("The organization was reset.");
            return Some(Disruption::Error(InjectedError { reason, ..InjectedError::UNAVAILABLE }));
        };
        interception.until_ended.set(Some(release.settled));
        match release.then {
            Then::Continue => None,
            Then::Error => Some(Disruption::Error(InjectedError::UNAVAILABLE)),
            Then::Close => Some(Disruption::Break(Break::Close)),
        }
    }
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
        () = tokio::time::sleep(most) => None,
        () = context.drain.stopped() => None,
    })
}

impl Injector for FaultInjector {
    fn inject<'a>(
        &'a self,
        interception: &'a Interception,
        phase: Phase,
    ) -> LocalBoxFuture<'a, Option<Disruption>> {
        Box::pin(self.disrupt(interception, phase))
    }

    fn before_answer<'a>(&'a self, _: &'a Interception) -> LocalBoxFuture<'a, ()> {
        Box::pin(async { self.journals.weigh(self.organization) })
    }
}
