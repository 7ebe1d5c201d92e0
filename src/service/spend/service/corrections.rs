//! The owner's corrections to what was spent: refunds and reconciliations.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::expiry::with_expiry_recorded;
use super::rulings::ruling;
use super::{rebook, save, thresholds};
use crate::service::events::log;
use crate::service::spend::rules::{Authorization, Ruling, RulingAction};
use crate::service::spend::store::authorizations;
use crate::service::spend::store::entries::{Cause, EntryKind};
use crate::service::spend::wire::Shown;
use crate::service::{Audience, Caller, Code, Error, EventType, Result, Scope};
use crate::value::{
    Amount, AuthorizationId, Currency, EntryId, Figure, MAX_INTEGER, Name, Prose, Timestamp,
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewRefund {
    amount_minor: Amount,
    reason: Option<Prose>,
    /// The merchant's, such as the number of a credit note.
    reference: Option<Name>,
}

#[derive(Serialize, ToSchema)]
pub struct Refund {
    /// Its `entry_id` in a report.
    refund_id: EntryId,
    authorization_id: AuthorizationId,
    amount_minor: Amount,
    currency: Currency,
    reason: Option<String>,
    reference: Option<String>,
    actor: Option<Caller>,
    created_at: Timestamp,
    /// What still counts as spent on the authorization.
    spent_minor: i64,
    /// All of its refunds so far.
    refunded_minor: i64,
}

#[derive(Serialize)]
struct Refunded<'a> {
    #[serde(flatten)]
    authorization: Shown<'a>,
    refund: &'a Refund,
}

/// Frees the money in the periods in which it was bound.
pub fn refund(scope: &Scope, id: AuthorizationId, new: NewRefund) -> Result<Refund> {
    let mut ended = with_expiry_recorded(scope, id)?;
    ended.ensure_settled()?;
    let Amount(amount) = new.amount_minor;
    if amount > ended.spent_minor {
        let refusal = Error::from(Code::RefundExceedsSpent).with("field", "amount_minor");
        return Err(refusal.with("refundable_minor", ended.spent_minor));
    }
    if ended.refunded_minor + amount > MAX_INTEGER {
        let problem = format_args!("would take the refunds past {MAX_INTEGER}");
        return Err(Error::invalid("amount_minor", problem));
    }
    let cause = Cause {
        reference: new.reference.map(|reference| reference.0),
        note: new.reason.map(|reason| reason.0),
        ..Cause::new(EntryKind::Refund, scope.now)
    };
    let spent_minor = ended.spent_minor - amount;
    rebook(scope, &mut ended, &cause, |ended| {
        ended.spent_minor = spent_minor;
        ended.refunded_minor += amount;
        ended.review.outdate_reconciliations();
    })?;
    authorizations::update(scope, &ended)?;

    let refund = Refund {
        refund_id: cause.id,
        authorization_id: id,
        amount_minor: new.amount_minor,
        currency: ended.currency(),
        reason: cause.note,
        reference: cause.reference,
        actor: scope.caller.cloned(),
        created_at: scope.now,
        spent_minor,
        refunded_minor: ended.refunded_minor,
    };
    let data = Refunded { authorization: ended.shown(), refund: &refund };
    let audience = Audience::Agent(ended.agent);
    log::append(scope, EventType::AuthorizationRefunded, id.0, audience, &data)?;
    Ok(refund)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Reconciliation {
    /// What was really spent, after any refunds.
    amount_minor: Figure,
    /// The `spent_minor` that was last read. If it has changed since, the answer is a 409.
    expected_spent_minor: Option<Figure>,
    note: Option<Prose>,
}

impl Reconciliation {
    /// One that is sent again must not undo a refund or a late report that came in between.
    fn ensure_up_to_date(&self, of: &Authorization) -> Result<()> {
        let (Figure(amount_minor), spent_minor) = (self.amount_minor, of.spent_minor);
        let refusal = || of.refusal(Code::SpentChanged).with("spent_minor", spent_minor);
        match self.expected_spent_minor {
            _ if amount_minor == spent_minor => Ok(()),
            Some(Figure(expected)) if expected != spent_minor => Err(refusal()),
            None if of.review.outdated_minor.contains(&amount_minor) => {
                Err(refusal().saying(format!(
                    "It was already reconciled to this amount, and a refund or a report has come \
                     since. To undo that, send it with \"expected_spent_minor\": {spent_minor}."
                )))
            }
            _ => Ok(()),
        }
    }
}

/// Sets what was really spent, which also settles money that was held unreported.
pub fn reconcile(scope: &Scope, id: AuthorizationId, new: Reconciliation) -> Result<Authorization> {
    let mut ended = with_expiry_recorded(scope, id)?;
    ended.ensure_settled()?;
    new.ensure_up_to_date(&ended)?;
    let (Figure(spent_minor), note) = (new.amount_minor, new.note.map(|note| note.0));
    let cause = Cause { note, ..Cause::new(EntryKind::Reconciliation, scope.now) };
    rebook(scope, &mut ended, &cause, |ended| {
        ended.spent_minor = spent_minor;
        ended.release(scope.now);
    })?;
    (ended.reconciled_at, ended.unreported) = (Some(scope.now), false);
    let amount_minor = Some(spent_minor);
    ended.review.add(Ruling { amount_minor, ..ruling(scope, RulingAction::Reconcile, cause.note) });
    save(scope, EventType::AuthorizationReconciled, &ended)?;
    thresholds::check(scope, ended.budgets())?;
    Ok(ended)
}
