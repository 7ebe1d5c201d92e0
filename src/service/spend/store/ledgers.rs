//! Each budget's totals, and the reservations in them, added up by the moment they expire. The
//! writer caches a budget's ledger and its newest reservations, and stores them once a batch.

use std::ops::ControlFlow;

use rusqlite::Row;

use crate::service::db::RowKey;
use crate::service::spend::rules::{Held, Ledger, Reservation, Totals};
use crate::service::{Result, Scope, Tx, invariant};
use crate::value::{Currency, Day, OrganizationId};

pub fn today(scope: &Scope) -> Day {
    scope.organization.time_zone.day_at(scope.now)
}

fn read(row: &Row) -> Result<Ledger> {
    let mut periods = [Held::default(); 4];
    for (n, held) in periods.iter_mut().enumerate() {
        *held = Held { reserved_minor: row.get(6 + 2 * n)?, spent_minor: row.get(7 + 2 * n)? };
    }
    Ok(Ledger {
        budget: row.get(0)?,
        currency: row.get(1)?,
        released_through: row.get(3)?,
        next_expiry: row.get(4)?,
        totals: Totals { day: Day(row.get(5)?), periods },
        has_released: false,
    })
}

/// Every ledger in the file, as it was last written.
pub fn all(tx: &Tx) -> Result<Vec<Ledger>> {
    tx.all("SELECT * FROM ledgers", [], read)
}

/// The currencies in which a budget has a ledger.
pub fn currencies(scope: &Scope, budget: i64) -> Result<Vec<Currency>> {
    scope.values("SELECT currency FROM ledgers WHERE budget_id = ? ORDER BY currency", [budget])
}

fn key(scope: &Scope, budget: i64, currency: &Currency) -> RowKey {
    scope.row(budget, currency.to_string())
}

/// The ledger as it stands now: in today's periods, and without what has expired.
pub fn load(scope: &Scope, budget: i64, currency: &Currency) -> Result<Ledger> {
    let sql = "SELECT * FROM ledgers WHERE budget_id = ? AND currency = ?";
    let mut ledger = scope.cached(key(scope, budget, currency), || {
        let new = || Ledger { budget, currency: currency.clone(), ..Ledger::default() };
        Ok(scope.first(sql, (budget, currency), read)?.unwrap_or_else(new))
    })?;
    ledger.totals.roll_to(today(scope));
    if ledger.next_expiry.is_some_and(|next| next <= scope.now) {
        ledger.next_expiry = None;
        store_unstored(scope, &ledger)?;
        scope.each(
            "SELECT expires_at, bound_day, charged, amount_minor FROM reservations
             WHERE budget_id = ? AND currency = ? ORDER BY expires_at",
            (budget, currency),
            |row| {
                let (expires_at, bound_day, charged, amount): (_, _, bool, i64) = row.try_into()?;
                if expires_at > scope.now {
                    ledger.next_expiry = Some(expires_at);
                    return Ok(ControlFlow::Break(()));
                }
                ledger.totals.add(Day(bound_day), -amount, if charged { amount } else { 0 });
                Ok(ControlFlow::Continue(()))
            },
        )?;
        ledger.released_through = scope.now;
        ledger.has_released = true;
    }
    Ok(ledger)
}

pub fn save(scope: &Scope, ledger: Ledger) -> Result<()> {
    ledger.check_invariants()?;
    if ledger.has_released {
        scope.run(
            "DELETE FROM reservations WHERE budget_id = ? AND currency = ? AND expires_at <= ?",
            (ledger.budget, &ledger.currency, ledger.released_through),
        )?;
        // The money may be spent again now, so not even a restart may bring its holder back.
        scope.save_clock()?;
    }
    let (org, key) = (scope.org, key(scope, ledger.budget, &ledger.currency));
    let saved = Ledger { has_released: false, ..ledger };
    scope.store_later(key, saved, move |tx, ledger| store(tx, org, ledger))
}

fn store(tx: &Tx, org: OrganizationId, ledger: &Ledger) -> Result<()> {
    let [day, week, month, total] = ledger.totals.periods;
    tx.run(
        "INSERT INTO ledgers VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14)
         ON CONFLICT DO UPDATE SET released_through = ?4, next_expiry = ?5, day = ?6,
             day_reserved = ?7, day_spent = ?8, week_reserved = ?9, week_spent = ?10,
             month_reserved = ?11, month_spent = ?12, total_reserved = ?13, total_spent = ?14",
        rusqlite::params! {
            ledger.budget, ledger.currency, org, ledger.released_through, ledger.next_expiry,
            ledger.totals.day, day.reserved_minor, day.spent_minor, week.reserved_minor,
            week.spent_minor, month.reserved_minor, month.spent_minor, total.reserved_minor,
            total.spent_minor
        },
    )?;
    Ok(())
}

/// Reserved money that is not in the table `reservations` yet, and all belongs in one row of it.
#[derive(Clone)]
struct Unstored {
    org: OrganizationId,
    budget: i64,
    currency: Currency,
    held: Reservation,
}

impl Unstored {
    fn store(&self, tx: &Tx) -> Result<()> {
        let Reservation { amount_minor, expires_at, bound_day, charged } = self.held;
        tx.run(
            "INSERT INTO reservations
                 (budget_id, currency, expires_at, bound_day, charged, organization_id, amount_minor)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
             ON CONFLICT DO UPDATE SET amount_minor = amount_minor + ?7",
            (self.budget, &self.currency, expires_at, bound_day.0, charged, self.org, amount_minor),
        )?;
        Ok(())
    }
}

/// Comes before any other use of a budget's rows in `reservations`.
fn store_unstored(scope: &Scope, of: &Ledger) -> Result<()> {
    let unstored = scope.uncache::<Unstored>(key(scope, of.budget, &of.currency));
    unstored.map_or(Ok(()), |unstored| unstored.store(scope))
}

pub fn reserve(scope: &Scope, mut ledger: Ledger, held: Reservation) -> Result<()> {
    let Reservation { amount_minor, expires_at, bound_day, .. } = held;
    let key = key(scope, ledger.budget, &ledger.currency);
    let mut new =
        Unstored { org: scope.org, budget: ledger.budget, currency: ledger.currency.clone(), held };
    match scope.uncache::<Unstored>(key.clone()) {
        Some(earlier) if held == (Reservation { amount_minor, ..earlier.held }) => {
            new.held.amount_minor += earlier.held.amount_minor;
        }
        Some(earlier) => earlier.store(scope)?,
        None => {}
    }
    scope.store_later(key, new, |tx, unstored| unstored.store(tx))?;
    ledger.totals.add(bound_day, amount_minor, 0);
    ledger.next_expiry = Some(ledger.next_expiry.map_or(expires_at, |next| next.min(expires_at)));
    save(scope, ledger)
}

/// Takes a reservation that has not expired out of a ledger, which must then be saved.
pub fn release(scope: &Scope, ledger: &mut Ledger, held: Reservation) -> Result<()> {
    let Reservation { amount_minor, expires_at, bound_day, charged } = held;
    store_unstored(scope, ledger)?;
    let row = "budget_id = ?1 AND currency = ?2 AND expires_at = ?3 AND bound_day = ?4
               AND charged = ?5";
    let params = (ledger.budget, &ledger.currency, expires_at, bound_day.0, charged, amount_minor);
    // A row that never expires would otherwise stay for ever, with nothing in it.
    let delete = format!("DELETE FROM reservations WHERE {row} AND amount_minor = ?6");
    let lower = format!("UPDATE reservations SET amount_minor = amount_minor - ?6 WHERE {row}");
    let found = scope.run(&delete, params)? == 1 || scope.run(&lower, params)? == 1;
    invariant(found, || format!("budget {:016x} lacks a reservation", ledger.budget))?;
    ledger.totals.add(bound_day, -amount_minor, 0);
    Ok(())
}

/// Empties the organization's ledgers, so that they can be added up again.
pub fn clear(scope: &Scope) -> Result<()> {
    scope.flush()?;
    scope.run("DELETE FROM reservations WHERE organization_id = ?", [scope.org])?;
    scope.run("DELETE FROM ledgers WHERE organization_id = ?", [scope.org]).map(drop)
}
