//! What a run left behind, and how that differs from the clean run. Ids, times and free text are
//! left out, so two equal purchases that were meant pass, and a changed body hides nothing.

use std::collections::BTreeMap;

use crate::accounts::Scope;
use crate::delivery::{self, OrderStatus};
use crate::error::Result;
use crate::http::Wrote;
use crate::sandbox::journal::Journal;
use crate::sandbox::verdict::{Finding, FindingCode};
use crate::spend::{self, Effect};
use crate::value::id::OrderId;

/// How many ids or differences a message names.
const MAX_NAMED: usize = 6;

pub struct EndState {
    authorizations: Vec<Effect>,
    orders: Vec<(OrderId, OrderStatus)>,
}

impl EndState {
    pub fn read(scope: &Scope) -> Result<Self> {
        Ok(Self {
            authorizations: spend::effects(scope)?,
            orders: delivery::order_statuses(scope)?,
        })
    }

    /// What there is more of than in the clean run.
    pub fn duplicates(&self, clean: &Self, journal: &Journal) -> Vec<Finding> {
        let (made, meant) = (self.purchases(), clean.purchases());
        let mut findings = Vec::from_iter(made.iter().filter_map(|(purchase, made)| {
            let meant = meant.get(purchase).map(Vec::len).filter(|meant| *meant < made.len())?;
            Some(bound_twice(made, meant, journal))
        }));
        // A retry with another amount or merchant is in no group that the clean run has.
        if findings.is_empty() && self.authorizations.len() > clean.authorizations.len() {
            let mut made = Vec::from_iter(&self.authorizations);
            made.sort_by_key(|made| !meant.contains_key(&(&*made.merchant, made.amount_minor)));
            findings.push(bound_twice(&made, clean.authorizations.len(), journal));
        }
        if self.orders.len() > clean.orders.len() {
            let (made, meant) = (self.orders.len(), clean.orders.len());
            let claim = format!("{made} orders were placed, where the clean run placed {meant}");
            findings.push(duplicate(
                claim,
                self.orders.iter().map(|(id, _)| id.to_string()),
                journal,
            ));
        }
        findings
    }

    /// What is missing or different.
    pub fn shortfall(&self, clean: &Self) -> Option<Finding> {
        let mut balance = BTreeMap::<String, i64>::new();
        clean.items().for_each(|item| *balance.entry(item).or_default() += 1);
        self.items().for_each(|item| *balance.entry(item).or_default() -= 1);
        let list = |sign: i64| {
            let items = balance.iter().filter(|(_, count)| count.signum() == sign).take(MAX_NAMED);
            Vec::from_iter(items.map(|(item, _)| item.as_str())).join("; ")
        };
        let (missing, instead) = (list(1), list(-1));
        let instead = if instead.is_empty() { instead } else { format!(" It left {instead}.") };
        (!missing.is_empty()).then(|| {
            FindingCode::LostWork.because(format!(
                "The program exited with 0, but did not leave {missing}.{instead}"
            ))
        })
    }

    fn purchases(&self) -> BTreeMap<(&str, i64), Vec<&Effect>> {
        let mut purchases = BTreeMap::<_, Vec<_>>::new();
        for made in &self.authorizations {
            purchases.entry((&*made.merchant, made.amount_minor)).or_default().push(made);
        }
        purchases
    }

    fn items(&self) -> impl Iterator<Item = String> {
        let authorizations = self.authorizations.iter().map(|made| {
            let Effect { merchant, amount_minor, currency, status, spent_minor, .. } = made;
            let (amount, spent) = (currency.format(*amount_minor), currency.format(*spent_minor));
            format!("an authorization of {amount} at {merchant:?}, {status}, with {spent} spent")
        });
        authorizations.chain(self.orders.iter().map(|(_, status)| format!("an order, {status}")))
    }
}

fn bound_twice(made: &[&Effect], meant: usize, journal: &Journal) -> Finding {
    let Effect { currency, merchant, .. } = made[meant];
    let excess = made[meant..].iter().fold(0, |sum: i64, e| sum.saturating_add(e.amount_minor));
    let claim = format!(
        "{} too much was bound at {merchant:?}: {} authorizations, where the clean run made {meant}",
        currency.format(excess),
        made.len(),
    );
    duplicate(claim, made.iter().map(|made| made.id.to_string()), journal)
}

/// Names each of the things made, with the key of the request that made it.
fn duplicate(claim: String, ids: impl Iterator<Item = String>, journal: &Journal) -> Finding {
    let makers = Vec::from_iter(ids.take(MAX_NAMED).filter_map(|id| {
        let maker = journal.entries().find(|entry| {
            entry.wrote() == Wrote::Effect
                && entry.handling.and_then(|handling| handling.subject()).as_ref() == Some(&id)
        });
        Some((id, &maker?.request))
    }));
    let named = makers
        .iter()
        .map(|(id, maker)| format!("{id} under the key {}", maker.shown_key().unwrap_or_default()));
    FindingCode::DuplicateEffect
        .because(format!("{claim}. They are {}.", Vec::from_iter(named).join(", and ")))
        .seen_in(makers.iter().map(|(_, maker)| maker.id))
}
