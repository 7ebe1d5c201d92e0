//! Holds one copy of the program up, so that something else gets ahead of it.

use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::sleep;

use super::CaseInjector;
use super::activity::HoldGuard;
use super::waits::{either, wait};
use crate::check::Scenario;
use crate::check::recorder::Interception;
use crate::check::runner::POLL;
use crate::check::webhooks::Errand;

/// A mock may post its event only after it has answered.
const MOCKS_DELAY: Duration = Duration::from_secs(1);

/// A step or an answer that waits until this is dropped.
pub struct Held {
    pub rival: Rival,
    _release: Box<dyn Send>,
    _hold: HoldGuard,
}

/// What is to get ahead.
pub enum Rival {
    /// That of the second copy, which has yet to be started.
    Trigger,
    /// They are on their way, if there are any.
    Events(Option<Errand>),
}

impl CaseInjector {
    /// What has been held up since this was last asked.
    pub fn take_held(&self) -> Vec<Held> {
        std::mem::take(&mut self.state.lock().held)
    }

    pub(super) fn hold(&self, rival: Rival, release: impl Send + 'static) {
        let held = Held { rival, _release: Box::new(release), _hold: self.activity.hold(true) };
        self.state.lock().held.push(held);
    }

    /// `webhook_early`
    pub(super) async fn let_events_overtake(&self, interception: &Interception<'_>) {
        let is_due = self.case.has(Scenario::WebhookEarly) && !self.state.lock().is_over;
        let Some(courier) = self.courier.as_ref().filter(|_| is_due) else { return };
        if interception.had_effect.get() && courier.outbox().is_from_a_mock() {
            let arrival = async {
                while !courier.outbox().has_new_events() {
                    sleep(POLL).await;
                }
            };
            wait(MOCKS_DELAY, arrival).await;
        }
        if let Some(errand) = courier.overtake(true) {
            self.note(format!("The answer to {} is held back.", interception.request));
            let (release, until) = oneshot::channel::<()>();
            self.hold(Rival::Events(Some(errand)), release);
            either(until, interception.connection.closed()).await;
        }
    }

    /// In a `webhook_race` that has no step to hold, the two handlers meet at their first write.
    pub(super) async fn meet_the_other_handler(&self, interception: &Interception<'_>) {
        if self.case.on_the_events() == Some(Scenario::WebhookRace)
            && interception.request.is_write()
            && self.courier.as_ref().is_some_and(|courier| courier.outbox().has_fired)
        {
            self.meeting.arrive(interception, &self.activity).await;
        }
    }
}
