//! Money that a merchant gave back.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{ending, set_spent};
use crate::accounts::{Caller, Scope};
use crate::error::{Code, Error, Result};
use crate::events::{Audience, EventType, log};
use crate::spend::store::authorizations;
use crate::spend::store::entries::{Cause, EntryKind};
use crate::spend::wire::Shown;
use crate::value::id::{AuthorizationId, EntryId};
use crate::value::json::MAX_INTEGER;
use crate::value::{Amount, Currency, Name, Prose, Timestamp};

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
    let mut ended = ending::with_expiry_recorded(scope, id)?;
    ended.settled_day()?;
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
    set_spent(scope, &mut ended, spent_minor, &cause)?;
    ended.refunded_minor += amount;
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
    log::append(
        scope,
        EventType::AuthorizationRefunded,
        id.0,
        Audience::Agent(ended.agent),
        &data,
    )?;
    Ok(refund)
}
