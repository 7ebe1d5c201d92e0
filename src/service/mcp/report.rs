//! The tool `report_outcome`, which counts each payment once, however it is named.

use serde::Deserialize;

use super::purchase::Purchase;
use super::work::{named_attempts, no_such_work, take_turn};
use super::{Api, Outcome};
use crate::service::input;
use crate::service::spend::OutcomeStatus;
use crate::value::{Amount, Name, Object, text};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Report {
    status: OutcomeStatus,
    amount_minor: Option<Amount>,
    reference: Option<Name>,
}

impl Report {
    fn agrees_with(&self, stored: &Purchase) -> bool {
        stored.state.outcome.as_ref().is_some_and(|outcome| {
            let claimed = self.amount_minor.map_or(stored.terms.amount(), |amount| amount.0);
            let references = outcome.reference.as_deref().zip(self.reference.as_deref());
            outcome.status == self.status
                && (!stored.was_paid() || outcome.amount_minor == claimed)
                && references.is_none_or(|(kept, given)| kept == given)
        })
    }

    /// The attempt that it is a repeat for, or else the last one that could be paid.
    fn subject<'a>(&self, attempts: &'a [Purchase]) -> Option<&'a Purchase> {
        let is_repeated = |attempt: &&Purchase| {
            let has_reference = attempt.state.outcome.iter().any(|kept| kept.reference.is_some());
            let is_named = has_reference && self.reference.is_some();
            self.agrees_with(attempt) && (attempt.was_paid() || is_named)
        };
        let payable = attempts.iter().rfind(|attempt| attempt.was_ever_active());
        attempts.iter().find(is_repeated).or(payable).or(attempts.last())
    }

    /// Another attempt at the same work, on which this very payment is counted already.
    fn counted_beside(&self, api: &Api, subject: &Purchase) -> Outcome<Option<Purchase>> {
        let work = |purchase: &Purchase| purchase.work_id().map(text::fold);
        let is_new_payment =
            self.status == OutcomeStatus::Succeeded && subject.state.outcome.is_none();
        let Some(reference) = self.reference.as_deref().filter(|_| is_new_payment) else {
            return Ok(None);
        };
        let mut others = api.list("/authorizations", ("reference", reference))?.data.into_iter();
        Ok(others.find(|other: &Purchase| {
            let is_another = other.path() != subject.path();
            is_another && other.was_paid() && work(other).is_some() && work(other) == work(subject)
        }))
    }
}

pub fn report_outcome(api: &Api, mut arguments: Object) -> Outcome {
    let attempts = named_attempts(api, &mut arguments)?;
    let report: Report = input::typed(&arguments)?;
    let subject = report.subject(&attempts).ok_or_else(no_such_work)?;
    let _turn = report.reference.as_deref().map(take_turn);
    if let Some(counted) = report.counted_beside(api, subject)? {
        subject.cancel(api)?;
        return told_of(&report, &counted);
    }
    // What was paid must be counted, also after an expiry or a cancel.
    arguments.insert("late".to_owned(), true.into());
    match api.post::<Purchase>(&format!("{}/outcome", subject.path()), &arguments, None) {
        Err(refusal) if refusal.facts["error"] == "outcome_already_recorded" => {
            told_of(&report, &api.get(&subject.path())?)
        }
        reported => Ok(reported?.told(&[])),
    }
}

/// For a purchase that had its outcome before this report came.
fn told_of(report: &Report, stored: &Purchase) -> Outcome {
    if report.agrees_with(stored) {
        return Ok(stored.told(&[]));
    }
    let sentence = "This report was not recorded, since another outcome already is: tell the user, \
                    because money may have been spent that no budget counts.";
    Err(stored.refusing("outcome_already_recorded", sentence))
}
