//! Judges what the clean run has done with its events. A handler that is never reached, or whose
//! work is not seen, would pass every scenario.

use std::sync::atomic::Ordering::SeqCst;

use super::Judge;
use crate::check::webhooks::Subscription;
use crate::check::{Finding, FindingCode, Run};

/// A handler may refuse the types that it has not subscribed to, and so would never get.
pub(super) fn subscription_of(clean: &Run) -> Option<Subscription> {
    let refused = clean.deliveries.refused().map(|(sent, _)| sent);
    let unwanted = refused.filter(|(_, outcome)| matches!(outcome, Ok(400..500)));
    let has_refused_all = |name: &String| {
        let mut alike = clean.deliveries.sent.iter().filter(|(other, _)| other == name);
        alike.all(|(_, outcome)| matches!(outcome, Ok(400..500)))
    };
    let unwanted_types = unwanted.map(|(name, _)| name.clone()).filter(has_refused_all).collect();
    Some(Subscription { unwanted_types, ..clean.deliveries.subscription.clone()? })
}

impl Judge<'_, '_> {
    pub(super) fn unusable_webhook(&self) -> Option<Finding> {
        let deliveries = self.options.webhook.as_ref().map(|_| &self.clean.deliveries)?;
        let Some(Subscription { unwanted_types, .. }) = &self.baseline.subscription else {
            let message = "With no fault at all, the provider had no event for the webhook.";
            return Some(FindingCode::WebhookFailed.because(message).fixed_by(
                "Let the command after -- pay, as a customer would. `semel providers NAME` shows \
                 which requests have events.\nIf you use a mock, let it post its events to \
                 SEMEL_WEBHOOK_URL.",
            ));
        };
        let has_refused_all = deliveries.refused().count() == deliveries.sent.len();
        let mut refused = deliveries.refused();
        if let Some((_, refusal)) =
            refused.find(|((name, _), _)| has_refused_all || !unwanted_types.contains(name))
        {
            return Some(FindingCode::WebhookFailed.because(refusal));
        }
        let message = "The handler writes to no API, so the check cannot see what it has done.";
        let fix = "Pass --state with a command that prints what the app has booked.";
        let is_unseen = !self.has_a_handler_that_writes() && !self.options.sees_its_data();
        is_unseen.then(|| FindingCode::WebhookFailed.because(message).fixed_by(fix))
    }

    fn has_a_handler_that_writes(&self) -> bool {
        let mut writes = self.baseline.writes.iter().map(|write| write.request.arrived.elapsed);
        writes.any(|at| self.clean.deliveries.began.is_some_and(|began| at > began))
    }

    /// A handler is rightly idle where the customer's return has booked the work already. It then
    /// works in a run in which its event comes first.
    pub fn idle_handler(&self) -> Option<Finding> {
        let is_watched =
            self.options.webhook.as_ref()?.is_at_an_app() && self.options.can_see_steps();
        let has_worked = self.has_seen_a_handler_work.load(SeqCst)
            || self.baseline.steps.tried.iter().any(|step| step.place.is_in_a_handler)
            || self.has_a_handler_that_writes();
        let message = "In no run did the app store or send anything for an event, so its handler \
                       was not tested.";
        (is_watched && !has_worked).then(|| {
            FindingCode::WebhookFailed.because(message).fixed_by(
                "Let the command after -- cause an event that the app handles.\n\
                 If the app has done the work before the event comes, include webhook_early.",
            )
        })
    }

    /// Those that the clean run has sent, in their order.
    pub fn event_types(&self) -> Vec<String> {
        self.clean.deliveries.sent.iter().map(|(name, _)| self.clean.secrets.redact(name)).collect()
    }

    pub(super) fn unwanted_events(&self) -> Option<String> {
        let types = &self.baseline.subscription.as_ref()?.unwanted_types;
        let names = self.clean.secrets.redact(&Vec::from_iter(types.iter().cloned()).join(", "));
        let has_accepted_any = self.clean.deliveries.refused().count() < self.event_types().len();
        (!types.is_empty() && has_accepted_any).then(|| {
            format!("The app refuses these events, so they were not sent in later runs: {names}.")
        })
    }
}
