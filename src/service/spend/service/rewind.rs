//! Brings the books back to the present, after the machine's clock had run ahead.

use super::expiry;
use crate::service::spend::store::{authorizations, grants, ledgers, parts};
use crate::service::{Result, Scope};

/// `ahead` is at the time that the books had reached, and `present` at the true time. Nothing that
/// expired comes back, and money with a date in the future counts in today's periods, so no limit
/// opens.
pub fn rewind(ahead: &Scope, present: &Scope) -> Result<()> {
    while expiry::expire_due(ahead)? {}
    let gap_ms = ahead.now.0 - present.now.0;
    grants::keep_expired(present, ahead.now)?;
    ledgers::clear(present)?;
    for id in authorizations::rewind(present, gap_ms, ledgers::today(present))? {
        let bound = authorizations::stored(present, id)?;
        for budget in bound.budgets() {
            let mut ledger = ledgers::load(present, budget, &bound.currency())?;
            ledger.totals.add(bound.bound_day.unwrap_or_default(), 0, bound.spent_minor);
            match bound.reservation() {
                Some(held) => ledgers::reserve(present, ledger, held)?,
                None => ledgers::save(present, ledger)?,
            }
        }
    }
    parts::rewind(present)
}
