//! Reads every row of the books, and adds up every budget's totals again from its authorizations.

use std::collections::HashMap;

use super::rules::{Authorization, Ledger, Period, Totals};
use super::store::{agents, answers, authorizations, grants, ledgers, signals};
use crate::db::Tx;
use crate::error::Result;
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
    authorizations::each(tx, |id, read| match read {
        Ok(authorization) => {
            if let Err(broken) = authorization.check_invariants() {
                differs(broken.to_string());
            }
            add(&mut books, &authorization);
        }
        Err(error) => differs(format!("{id} cannot be read: {error}")),
    })?;

    for ((budget, currency), (ledger, rebuilt)) in books {
        for &period in Period::ALL {
            let (stored, rebuilt) = (ledger.totals.of(period), rebuilt.of(period));
            if stored != rebuilt {
                differs(format!(
                    "budget {budget:016x} in {currency}: its {period} is stored as {} reserved \
                     and {} spent, but its authorizations make {} and {}",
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

fn add(books: &mut Books, authorization: &Authorization) {
    let Some(bound_day) = authorization.bound_day else { return };
    for budget in authorization.budgets() {
        let (ledger, rebuilt) = books.entry((budget, authorization.currency())).or_default();
        let (reserved, spent) = match authorization.reservation() {
            Some(held) if held.expires_at > ledger.released_through => (held.amount_minor, 0),
            Some(_) => (0, authorization.unreported_minor()),
            None => (0, authorization.spent_minor),
        };
        rebuilt.add(bound_day, reserved, spent);
    }
}
