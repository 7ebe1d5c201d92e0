//! Reads every row of the books, and adds up every budget's totals again: what is spent from the
//! entries, and what is reserved from the authorizations.

use std::collections::HashMap;

use super::rules::{Authorization, Ledger, Period, Totals};
use super::store::{agents, answers, authorizations, entries, grants, ledgers, signals};
use crate::service::{Result, Tx};
use crate::value::Currency;

/// For each budget and currency: the ledger that is stored, and the totals that are added up.
type Books = HashMap<(i64, Currency), (Ledger, Totals)>;

/// Tells `differs` of each thing that is wrong.
pub fn audit(tx: &Tx, differs: &mut dyn FnMut(String)) -> Result<()> {
    agents::name_damaged(tx, differs)?;
    grants::name_damaged(tx, differs)?;
    answers::name_damaged(tx, differs)?;
    signals::name_damaged(tx, differs)?;

    let mut books = Books::from_iter(ledgers::all(tx)?.into_iter().map(|ledger| {
        let rebuilt = Totals { day: ledger.totals.day, ..Totals::default() };
        ((ledger.budget, ledger.currency.clone()), (ledger, rebuilt))
    }));
    authorizations::each(tx, |id, read| {
        match read {
            Ok(authorization) => {
                let entered_minor = check(tx, &authorization, differs)?;
                add(&mut books, &authorization, entered_minor);
            }
            Err(error) => differs(format!("{id} cannot be read: {error}")),
        }
        Ok(())
    })?;

    for ((budget, currency), (ledger, rebuilt)) in books {
        for &period in Period::ALL {
            let (stored, rebuilt) = (ledger.totals.of(period), rebuilt.of(period));
            if stored != rebuilt {
                differs(format!(
                    "budget {budget:016x} in {currency}: its {period} is stored as {} reserved \
                     and {} spent, but its authorizations and entries make {} and {}",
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

/// Gives the sum of its entries.
fn check(tx: &Tx, authorization: &Authorization, differs: &mut dyn FnMut(String)) -> Result<i64> {
    if let Err(broken) = authorization.check_invariants() {
        differs(broken.to_string());
    }
    let Authorization { id, spent_minor, refunded_minor, .. } = *authorization;
    let (entered_minor, entered_refunds) = entries::sums(tx, authorization)?;
    if (entered_minor, entered_refunds) != (spent_minor, refunded_minor) {
        differs(format!(
            "{id} is stored with {spent_minor} spent and {refunded_minor} refunded, but its \
             entries make {entered_minor} and {entered_refunds}"
        ));
    }
    Ok(entered_minor)
}

fn add(books: &mut Books, authorization: &Authorization, entered_minor: i64) {
    let Some(bound_day) = authorization.bound_day else { return };
    for budget in authorization.budgets() {
        let (ledger, rebuilt) = books.entry((budget, authorization.currency())).or_default();
        let (reserved, charged) = match authorization.reservation() {
            Some(held) if held.expires_at > ledger.released_through => (held.amount_minor, 0),
            _ => (0, authorization.charge_minor()),
        };
        rebuilt.add(bound_day, reserved, charged + entered_minor);
    }
}
