//! Judges what the clean run has done with its events. A handler that is never reached, or whose
//! work is not seen, would pass every scenario.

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

    /// That is right where the customer's return has booked the work already.
    pub(super) fn idle_handler(&self) -> Option<String> {
        let is_watched =
            self.options.webhook.as_ref()?.is_at_an_app() && self.options.can_see_steps();
        let has_steps = self.baseline.steps.tried.iter().any(|step| step.place.is_in_a_handler);
        let is_idle = !has_steps && !self.has_a_handler_that_writes();
        let note = "With no fault, the app made nothing last for any event. See that it is sent an \
                    event which it handles.";
        (is_watched && is_idle && !self.clean.deliveries.sent.is_empty()).then(|| note.to_owned())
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
