//! The ways in which someone ends an authorization: an outcome, an execution, a cancel, or a
//! revocation.

use serde::Deserialize;
use utoipa::ToSchema;

use super::expiry::with_expiry_recorded;
use super::{announce, rebook, save, signals, thresholds};
use crate::service::spend::rules::{Authorization, Execution, Outcome, OutcomeStatus, Status};
use crate::service::spend::store::entries::{Cause, EntryKind};
use crate::service::spend::store::{agents, authorizations, outcomes};
use crate::service::spend::wire::{Transaction, TransactionStatus};
use crate::service::{Actor, Code, EventType, Result, Scope};
use crate::value::text::fold;
use crate::value::{Amount, AuthorizationId, Name, Timestamp, TransactionId, id};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Report {
    /// Whether the payment went through.
    status: OutcomeStatus,
    /// What was paid, which counts in full even if it is more than was authorized. All that was
    /// authorized, by default.
    amount_minor: Option<Amount>,
    /// The payment's own id, such as a receipt's number. A search can find it.
    reference: Option<Name>,
    /// Record it even if the authorization has expired or was cancelled. The money then counts as
    /// spent, past any limit, and the status stays. Under `"on_expiry": "hold"` it is not needed.
    late: Option<bool>,
}

pub fn report(scope: &Scope, id: AuthorizationId, report: Report) -> Result<Authorization> {
    let mut reported = with_expiry_recorded(scope, id)?;
    let claimed = report.amount_minor.map_or(reported.terms.amount(), |amount| amount.0);
    let paid_minor = if report.status == OutcomeStatus::Succeeded { claimed } else { 0 };
    let late = reported.ended_in_use() && (reported.holds || report.late == Some(true));
    let outcome = Outcome {
        status: report.status,
        amount_minor: paid_minor,
        reference: report.reference.map(|reference| reference.0),
        recorded_at: scope.now,
        late,
    };
    record(scope, &mut reported, outcome)?;
    if !late {
        reported.ensure_active()?;
        reported.ensure_terms_allow(Execution::External)?;
    }
    // An agent's word never lowers what its policy charges, or what the owner has reconciled. Nor
    // does it undo a refund.
    let kept_minor = paid_minor - reported.refunded_minor;
    let spent_minor = kept_minor.max(reported.charge_minor()).max(reported.spent_minor);
    book_outcome(scope, &mut reported, spent_minor)?;
    let is_overspent = reported.overspent_minor() > 0;
    if is_overspent {
        announce(scope, EventType::AuthorizationOverspent, &reported)?;
        signals::overspent(scope, &reported)?;
    }
    if late || is_overspent {
        thresholds::check(scope, reported.budgets())?;
    }
    Ok(reported)
}

/// Consumes an authorization through the adapter, which calls nothing.
pub fn execute(scope: &Scope, executed: &mut Authorization) -> Result<Transaction> {
    let merchant = executed.terms.merchant().unwrap_or_default();
    let declines = scope.organization.in_sandbox && fold(merchant) == fold("Declining Merchant");
    let (result, status, amount_minor) = match declines {
        true => (TransactionStatus::Declined, OutcomeStatus::Failed, 0),
        false => (TransactionStatus::Succeeded, OutcomeStatus::Succeeded, executed.terms.amount()),
    };
    let id = TransactionId(id::next());
    let reference = Some(id.to_string());
    let outcome = Outcome { status, amount_minor, reference, recorded_at: scope.now, late: false };
    record(scope, executed, outcome)?;
    executed.ensure_active()?;
    executed.ensure_terms_allow(Execution::Adapter)?;
    // Unlike a report, this makes a new payment.
    if agents::find_despite_damage(scope, executed.agent)?.paused_at.is_some() {
        return Err(executed.refusal(Code::AgentPaused));
    }
    book_outcome(scope, executed, amount_minor)?;
    let transaction = Transaction::new(id, result, executed);
    outcomes::insert_transaction(scope, executed, &transaction)?;
    Ok(transaction)
}

/// Comes before the other checks, whose refusals roll it back.
fn record(scope: &Scope, authorization: &mut Authorization, outcome: Outcome) -> Result<()> {
    if !outcomes::insert(scope, authorization.id, &outcome)? {
        let refusal = authorization.refusal(Code::OutcomeAlreadyRecorded);
        return Err(refusal.with("outcome", &authorization.outcome));
    }
    authorization.outcome = Some(outcome);
    Ok(())
}

fn book_outcome(scope: &Scope, told: &mut Authorization, spent_minor: i64) -> Result<()> {
    let (status, kind, event) = match told.status {
        Status::Active => (Status::Consumed, EntryKind::Outcome, EventType::AuthorizationConsumed),
        ended => (ended, EntryKind::LateReport, EventType::AuthorizationReportedLate),
    };
    let reference = told.outcome.as_ref().and_then(|outcome| outcome.reference.clone());
    rebook(scope, told, &Cause { reference, ..Cause::new(kind, scope.now) }, |told| {
        (told.status, told.spent_minor, told.unreported) = (status, spent_minor, false);
        told.review.outdate_reconciliations();
        told.release(scope.now);
    })?;
    save(scope, event, told)
}

/// The agent's cancel says that it has not paid, and the owner's that the money is to be free.
/// Either can come after the authorization has ended, and then leaves its status as it is.
pub fn cancel(scope: &Scope, id: AuthorizationId) -> Result<Authorization> {
    let mut cancelled = with_expiry_recorded(scope, id)?;
    let is_agents = scope.actor != Actor::Owner;
    let is_held = cancelled.reserved_until == Some(Timestamp::NEVER);
    let event = match cancelled.status {
        status if status.is_open() => EventType::AuthorizationCancelled,
        _ if is_held || (is_agents && cancelled.unreported) => {
            EventType::AuthorizationCancelledLate
        }
        Status::Cancelled => return Ok(cancelled),
        _ if cancelled.ended_in_use() && cancelled.outcome.is_none() => return Ok(cancelled),
        _ => return Err(cancelled.not_active()),
    };
    give_up(scope, &mut cancelled, |cancelled| cancelled.release(scope.now))?;
    cancelled.unreported &= !is_agents;
    save(scope, event, &cancelled)?;
    Ok(cancelled)
}

/// Ends an open authorization in a revoked budget, whichever agent's it is. That says nothing of
/// whether it was paid, so money that is to be held stays reserved.
pub(super) fn cancel_revoked(scope: &Scope, id: AuthorizationId) -> Result<()> {
    let cancel = || {
        let mut open = with_expiry_recorded(&scope.acting_as(Actor::Owner), id)?;
        if !open.status.is_open() {
            return Ok(());
        }
        give_up(scope, &mut open, |ended| match ended.holds {
            true => ended.reserved_until = Some(Timestamp::NEVER),
            false => ended.release(scope.now),
        })?;
        save(scope, EventType::AuthorizationCancelled, &open)
    };
    match scope.unless_damaged(cancel)? {
        Some(()) => Ok(()),
        None => authorizations::force_status(scope, id, Status::Cancelled),
    }
}

/// Cancels it if it is open, and lets `reserve` say what stays reserved. An agent's word frees
/// nothing that its policy charges.
fn give_up(
    scope: &Scope,
    unpaid: &mut Authorization,
    reserve: impl FnOnce(&mut Authorization),
) -> Result<()> {
    let charge_minor = if scope.actor == Actor::Owner { 0 } else { unpaid.charge_minor() };
    rebook(scope, unpaid, &Cause::new(EntryKind::CancellationCharge, scope.now), |unpaid| {
        if unpaid.status.is_open() {
            (unpaid.status, unpaid.spent_minor) = (Status::Cancelled, charge_minor);
            unpaid.unreported = unpaid.ended_in_use();
        }
        reserve(unpaid);
    })
}
