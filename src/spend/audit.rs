//! Rebuilds every budget's totals from its authorizations, and compares them with those stored.

use std::collections::HashMap;
use std::ops::ControlFlow;

use super::rules::{Day, Ledger, Period, Status, Totals};
use super::store::ledgers;
use crate::db::{Json, Tx};
use crate::error::Result;
use crate::value::Timestamp;

/// Tells `differs` of each difference.
pub fn compare_totals(tx: &Tx, mut differs: impl FnMut(String)) -> Result<()> {
    let stored = tx.all("SELECT * FROM ledgers", [], ledgers::read)?;
    let mut books: HashMap<i64, (Ledger, Totals)> = (stored.into_iter())
        .map(|ledger| {
            let rebuilt = Totals { day: ledger.totals.day, ..Totals::default() };
            (ledger.budget, (ledger, rebuilt))
        })
        .collect();
    let sql = "SELECT agent_id, other_budgets, status, expires_at, bound_day, charged, spent_minor,
                      terms ->> 'amount_minor'
               FROM authorizations WHERE bound_day IS NOT NULL";
    tx.each(sql, [], |row| {
        let (agent, Json(others)): (i64, Json<Option<Vec<i64>>>) = (row.get(0)?, row.get(1)?);
        let (status, expires_at): (Status, Timestamp) = (row.get(2)?, row.get(3)?);
        let (bound_day, charged, spent, amount) =
            (row.get(4)?, row.get(5)?, row.get(6)?, row.get(7)?);
        for budget in others.into_iter().flatten().chain([agent]) {
            let (ledger, rebuilt) = books.entry(budget).or_default();
            let (reserved, spent) = match status {
                Status::Active if expires_at > ledger.released_through => (amount, 0),
                Status::Active if charged => (0, amount),
                _ => (0, spent),
            };
            rebuilt.add(Day(bound_day), reserved, spent);
        }
        Ok(ControlFlow::Continue(()))
    })?;

    for (budget, (ledger, rebuilt)) in books {
        for &period in Period::ALL {
            let (stored, rebuilt) = (ledger.totals.of(period), rebuilt.of(period));
            if stored != rebuilt {
                differs(format!(
                    "budget {budget:016x}: its {period} is stored as {} reserved and {} spent, \
                     but its authorizations make {} and {}",
                    stored.reserved_minor,
                    stored.spent_minor,
                    rebuilt.reserved_minor,
                    rebuilt.spent_minor,
                ));
            }
        }
    }
    Ok(())
}
