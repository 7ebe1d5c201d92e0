//! When each budget last warned, so that it warns once a period.

use crate::service::db::stored_as_word;
use crate::service::spend::rules::{Ledger, Period};
use crate::service::{Result, Scope};
use crate::value::Day;

stored_as_word!(Period);

/// Notes that a limit is at its `warn_at_percent`, and says whether that is news in this period.
pub fn mark_reached(scope: &Scope, ledger: &Ledger, period: Period) -> Result<bool> {
    let today = ledger.totals.day;
    let last = scope.first(
        "SELECT reached_day FROM thresholds WHERE budget_id = ? AND currency = ? AND period = ?",
        (ledger.budget, &ledger.currency, period),
        |row| Ok(Day(row.get(0)?)),
    )?;
    if last.is_some_and(|last| period.joins(last, today)) {
        return Ok(false);
    }
    scope.run(
        "REPLACE INTO thresholds (budget_id, currency, period, organization_id, reached_day)
         VALUES (?, ?, ?, ?, ?)",
        (ledger.budget, &ledger.currency, period, scope.org, today.0),
    )?;
    Ok(true)
}
