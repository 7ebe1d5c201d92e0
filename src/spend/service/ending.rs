//! The ways in which an open authorization ends: an outcome, an execution, a cancel, or time.

use std::collections::BTreeSet;

use super::save;
use crate::accounts::{Actor, Scope};
use crate::error::{Code, Result};
use crate::events::EventType;
use crate::spend::rules::{Authorization, Execution, Outcome, OutcomeStatus, Status};
use crate::spend::store::{authorizations, ledgers};
use crate::spend::wire::{Transaction, TransactionStatus};
use crate::value::id::{self, AuthorizationId, TransactionId};
use crate::value::text::is_listed;

/// How many expiries one write records, so that a wave of them holds up no other write.
const EXPIRIES_PER_STEP: u32 = 100;

/// Records the agent's report. `amount_minor` is all of the authorization if absent.
pub fn report(
    scope: &Scope,
    id: AuthorizationId,
    status: OutcomeStatus,
    amount_minor: Option<i64>,
    reference: Option<String>,
) -> Result<Authorization> {
    let mut reported = authorizations::current(scope, id)?;
    let claimed = amount_minor.unwrap_or(reported.terms.amount());
    let (amount_minor, spent_minor) = match status {
        OutcomeStatus::Succeeded => (claimed, claimed),
        OutcomeStatus::Failed => (0, reported.unreported_minor()),
    };
    record(
        scope,
        &mut reported,
        Outcome { status, amount_minor, reference, recorded_at: scope.now },
    )?;
    reported.ensure_consumable(Execution::External, claimed)?;
    close(scope, &mut reported, Status::Consumed, spent_minor)?;
    Ok(reported)
}

/// Consumes an authorization through the sandbox adapter, which calls nothing.
pub fn execute(scope: &Scope, executed: &mut Authorization) -> Result<Transaction> {
    let merchant = executed.terms.merchant.as_deref().unwrap_or_default();
    let (result, status, amount_minor) = match is_listed(&["Declining Merchant".into()], merchant) {
        true => (TransactionStatus::Declined, OutcomeStatus::Failed, 0),
        false => (TransactionStatus::Succeeded, OutcomeStatus::Succeeded, executed.terms.amount()),
    };
    let id = TransactionId(id::next());
    let reference = Some(id.to_string());
    record(scope, executed, Outcome { status, amount_minor, reference, recorded_at: scope.now })?;
    executed.ensure_consumable(Execution::Adapter, amount_minor)?;
    close(scope, executed, Status::Consumed, amount_minor)?;
    let transaction = Transaction::new(id, result, executed);
    authorizations::insert_transaction(scope, executed.id, &transaction)?;
    Ok(transaction)
}

/// Comes before the other checks, whose refusals roll it back.
fn record(scope: &Scope, authorization: &mut Authorization, outcome: Outcome) -> Result<()> {
    if !authorizations::insert_outcome(scope, authorization.id, &outcome)? {
        return Err(authorization.refusal(Code::OutcomeAlreadyRecorded));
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

/// Cancels every open authorization that counts in a budget, whichever agent's it is.
pub(super) fn cancel_all_in(scope: &Scope, budget: i64) -> Result<()> {
    let everyones = scope.acting_as(Actor::Owner);
    for id in authorizations::open_in(scope, budget)? {
        withdraw(scope, &mut authorizations::stored(&everyones, id)?)?;
    }
    Ok(())
}

/// The owner's word frees the money; an agent's frees it only if the agent is trusted to report.
fn withdraw(scope: &Scope, open: &mut Authorization) -> Result<()> {
    let spent_minor = if scope.actor == Actor::Owner { 0 } else { open.unreported_minor() };
    close(scope, open, Status::Cancelled, spent_minor)
}

fn close(scope: &Scope, open: &mut Authorization, status: Status, spent_minor: i64) -> Result<()> {
    if let Some(held) = open.reservation() {
        open.budgets().try_for_each(|budget| ledgers::settle(scope, budget, held, spent_minor))?;
    }
    (open.status, open.spent_minor) = (status, spent_minor);
    let event = match status {
        Status::Consumed => EventType::AuthorizationConsumed,
        _ => EventType::AuthorizationCancelled,
    };
    save(scope, event, open)
}

pub fn has_due_expiries(scope: &Scope) -> Result<bool> {
    Ok(!authorizations::due(scope, 1)?.is_empty())
}

/// Writes down some of the expiries that time has brought, and says whether more may be due.
pub fn expire_due(scope: &Scope) -> Result<bool> {
    let mut due = authorizations::due(scope, EXPIRIES_PER_STEP)?;
    record_expiries(scope, &mut due)?;
    Ok(due.len() == EXPIRIES_PER_STEP as usize)
}

/// Their money is already out of every figure; this stores that, and tells those who listen.
pub(super) fn record_expiries(scope: &Scope, stored: &mut [Authorization]) -> Result<()> {
    let mut budgets = BTreeSet::new();
    for authorization in stored {
        if authorization.lapse(scope.now) {
            budgets.extend(authorization.budgets());
            save(scope, EventType::AuthorizationExpired, authorization)?;
        }
    }
    budgets.into_iter().try_for_each(|budget| ledgers::save(scope, ledgers::load(scope, budget)?))
}
