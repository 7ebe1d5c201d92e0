//! Writes down the expiries that time has brought. No answer waits for that: whatever reads an
//! authorization or a ledger compares it with the time.

use std::collections::HashSet;

use super::{RECORDS_PER_STEP, StepLimit, save};
use crate::service::spend::rules::{Authorization, Status};
use crate::service::spend::store::entries::{Cause, EntryKind};
use crate::service::spend::store::{authorizations, entries, ledgers};
use crate::service::{EventType, Result, Scope};
use crate::value::{AuthorizationId, Currency};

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
