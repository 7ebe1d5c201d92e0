//! The ways in which an open authorization ends: an outcome, an execution, a cancel, or time.

use std::collections::HashSet;

use serde::Deserialize;
use utoipa::ToSchema;

use super::{RECORDS_PER_STEP, StepLimit, save, set_spent, thresholds};
use crate::accounts::{Actor, Scope};
use crate::error::{Code, Result};
use crate::events::EventType;
use crate::spend::rules::{Authorization, Execution, Outcome, OutcomeStatus, Status};
use crate::spend::store::entries::{self, Cause, EntryKind};
use crate::spend::store::{agents, authorizations, ledgers, outcomes, parts};
use crate::spend::wire::{Transaction, TransactionStatus};
use crate::value::id::{self, AuthorizationId, TransactionId};
use crate::value::text::fold;
use crate::value::{Amount, Currency, Name};

#[derive(Deserialize, ToSchema)]
pub struct Report {
    status: OutcomeStatus,
    /// What was paid. All that was authorized, by default.
    amount_minor: Option<Amount>,
    reference: Option<Name>,
    /// Record it even if the authorization has expired. The money then counts as spent, past any
    /// limit, and the status stays `expired`.
    late: Option<bool>,
}

pub fn report(scope: &Scope, id: AuthorizationId, report: Report) -> Result<Authorization> {
    let mut reported = with_expiry_recorded(scope, id)?;
    let claimed = report.amount_minor.map_or(reported.terms.amount(), |amount| amount.0);
    let paid_minor = if report.status == OutcomeStatus::Succeeded { claimed } else { 0 };
    let late = report.late == Some(true) && reported.expired_in_use();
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
    }
    reported.ensure_terms_allow(Execution::External, claimed)?;
    // An agent's word never lowers what its policy charges, or what the owner has reconciled. Nor
    // does it undo a refund.
    let kept_minor = paid_minor - reported.refunded_minor;
    let spent_minor = kept_minor.max(reported.unreported_minor()).max(reported.spent_minor);
    if late {
        let cause = cause(scope, EntryKind::LateReport, &reported);
        set_spent(scope, &mut reported, spent_minor, &cause)?;
        save(scope, EventType::AuthorizationReportedLate, &reported)?;
        thresholds::check(scope, reported.budgets())?;
    } else {
        close(scope, &mut reported, Status::Consumed, spent_minor)?;
    }
    Ok(reported)
}

/// Consumes an authorization through the sandbox adapter, which calls nothing.
pub fn execute(scope: &Scope, executed: &mut Authorization) -> Result<Transaction> {
    let merchant = executed.terms.merchant().unwrap_or_default();
    let (result, status, amount_minor) = match fold(merchant) == fold("Declining Merchant") {
        true => (TransactionStatus::Declined, OutcomeStatus::Failed, 0),
        false => (TransactionStatus::Succeeded, OutcomeStatus::Succeeded, executed.terms.amount()),
    };
    let id = TransactionId(id::next());
    let reference = Some(id.to_string());
    let outcome = Outcome { status, amount_minor, reference, recorded_at: scope.now, late: false };
    record(scope, executed, outcome)?;
    executed.ensure_active()?;
    executed.ensure_terms_allow(Execution::Adapter, amount_minor)?;
    // Unlike a report, this makes a new payment.
    if agents::find_despite_damage(scope, executed.agent)?.paused_at.is_some() {
        return Err(executed.refusal(Code::AgentPaused));
    }
    close(scope, executed, Status::Consumed, amount_minor)?;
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

pub fn cancel(scope: &Scope, id: AuthorizationId) -> Result<Authorization> {
    let mut cancelled = authorizations::current(scope, id)?;
    match cancelled.status {
        Status::Cancelled => {}
        status if status.is_open() => withdraw(scope, &mut cancelled)?,
        _ => return Err(cancelled.refusal(Code::AuthorizationNotActive)),
    }
    Ok(cancelled)
}

/// Ends an open authorization in a revoked budget, whichever agent's it is.
pub(super) fn cancel_revoked(scope: &Scope, id: AuthorizationId) -> Result<()> {
    let cancel = || {
        let mut open = with_expiry_recorded(&scope.acting_as(Actor::Owner), id)?;
        if open.status.is_open() { withdraw(scope, &mut open) } else { Ok(()) }
    };
    match scope.unless_damaged(cancel)? {
        Some(()) => Ok(()),
        None => authorizations::force_status(scope, id, Status::Cancelled),
    }
}

/// The owner's word frees the money; an agent's frees it only if the agent is trusted to report.
fn withdraw(scope: &Scope, open: &mut Authorization) -> Result<()> {
    let spent_minor = if scope.actor == Actor::Owner { 0 } else { open.unreported_minor() };
    close(scope, open, Status::Cancelled, spent_minor)
}

fn close(scope: &Scope, open: &mut Authorization, status: Status, spent_minor: i64) -> Result<()> {
    if let Some(held) = open.reservation() {
        for budget in open.budgets() {
            let ledger = ledgers::load(scope, budget, &open.currency())?;
            ledgers::settle(scope, ledger, held, spent_minor)?;
        }
    }
    open.status = status;
    open.spent_minor = spent_minor;
    parts::recount(scope, open)?;
    let (event, kind) = match status {
        Status::Consumed => (EventType::AuthorizationConsumed, EntryKind::Outcome),
        _ => (EventType::AuthorizationCancelled, EntryKind::CancellationCharge),
    };
    entries::insert(scope, open, spent_minor, &cause(scope, kind, open))?;
    save(scope, event, open)
}

fn cause(scope: &Scope, kind: EntryKind, ended: &Authorization) -> Cause {
    let reference = ended.outcome.as_ref().and_then(|outcome| outcome.reference.clone());
    Cause { reference, ..Cause::new(kind, scope.now) }
}

pub fn has_due_expiries(scope: &Scope) -> Result<bool> {
    Ok(!authorizations::due(scope, 1)?.is_empty())
}

/// Writes down some of the expiries that time has brought, and says whether more may be due.
pub fn expire_due(scope: &Scope) -> Result<bool> {
    let due = authorizations::due(scope, RECORDS_PER_STEP)?;
    let mut touched = HashSet::new();
    let mut limit = StepLimit::start();
    for &id in due.iter().take_while(|_| limit.allows_another()) {
        let expire = || record_expiry(scope, &mut authorizations::stored(scope, id)?);
        match scope.unless_damaged(expire)? {
            Some(budgets) => touched.extend(budgets),
            None => authorizations::force_status(scope, id, Status::Expired)?,
        }
    }
    for (budget, currency) in touched {
        scope.unless_damaged(|| release_expired(scope, budget, &currency))?;
    }
    Ok(!limit.allows_another())
}

/// As it stands now. If it has expired since the last sweep, that is written down first.
pub(super) fn with_expiry_recorded(scope: &Scope, id: AuthorizationId) -> Result<Authorization> {
    let mut authorization = authorizations::stored(scope, id)?;
    for (budget, currency) in record_expiry(scope, &mut authorization)? {
        release_expired(scope, budget, &currency)?;
    }
    Ok(authorization)
}

/// If its time has passed, stores that and tells those who listen. Gives the ledgers to bring up
/// to date.
fn record_expiry(scope: &Scope, stored: &mut Authorization) -> Result<Vec<(i64, Currency)>> {
    if !stored.lapse(scope.now) {
        return Ok(Vec::new());
    }
    // The charge is dated when it began to count, and time caused it, whoever came upon it.
    let cause = Cause::new(EntryKind::ExpiryCharge, stored.expires_at.unwrap_or(scope.now));
    entries::insert(scope, stored, stored.spent_minor, &cause)?;
    save(&scope.called_by(None), EventType::AuthorizationExpired, stored)?;
    Ok(stored.budgets().map(|budget| (budget, stored.currency())).collect())
}

/// Expired money is already out of every figure that is read. This stores that.
fn release_expired(scope: &Scope, budget: i64, currency: &Currency) -> Result<()> {
    let ledger = ledgers::load(scope, budget, currency)?;
    if ledger.has_released { ledgers::save(scope, ledger) } else { Ok(()) }
}
