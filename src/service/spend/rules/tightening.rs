//! Whether an edit makes a policy or a budget stricter: it changes something, and allows nothing
//! that was not allowed before.

use serde::Serialize;
use serde_json::json;

use super::{Bounds, Grant, Limit, Policy};
use crate::value::Names;

impl Policy {
    pub fn is_stricter_than(&self, before: &Self) -> bool {
        let keeps = |old: &Limit| {
            let mut limits = self.limits().iter();
            limits.any(|new| new.period == old.period && new.amount_minor <= old.amount_minor)
        };
        differs(self, before)
            && self.currency == before.currency
            && within(&self.max_amount_minor, &before.max_amount_minor, PartialOrd::le)
            && within(&self.approval_above_minor, &before.approval_above_minor, PartialOrd::le)
            && before.limits().iter().all(keeps)
            && within(&self.allowed_merchants, &before.allowed_merchants, Names::is_within)
            && within(&self.disclosures, &before.disclosures, Names::is_within)
            && within(&self.fulfillment_countries, &before.fulfillment_countries, Names::is_within)
            && within(&self.commitments, &before.commitments, |new, old| is_subset(new, old))
            && within(&self.envelope_id, &before.envelope_id, PartialEq::eq)
            && blocks_all(self.blocked_merchants(), before.blocked_merchants())
            && blocks_all(self.blocked_actions.as_ref(), before.blocked_actions.as_ref())
            && is_subset(before.required_terms(), self.required_terms())
            && self.on_expiry >= before.on_expiry
            && self.on_split >= before.on_split
            && self.approvals_required >= before.approvals_required
    }
}

impl Grant {
    pub fn is_stricter_than(&self, before: &Self) -> bool {
        let (new, old): (&Bounds, &Bounds) = (&self.bounds, &before.bounds);
        differs((new, &self.holders), (old, &before.holders))
            && new.name == old.name
            && new.amount_minor <= old.amount_minor
            && within(&new.max_amount_minor, &old.max_amount_minor, PartialOrd::le)
            && within(&new.merchants, &old.merchants, Names::is_within)
            && within(&new.starts_at, &old.starts_at, PartialOrd::ge)
            && within(&new.expires_at, &old.expires_at, PartialOrd::le)
            && within(&self.holders, &before.holders, |new, old| is_subset(new, old))
    }
}

fn differs<T: Serialize>(one: T, other: T) -> bool {
    json!(one) != json!(other)
}

/// For bounds where `None` allows anything.
fn within<T>(new: &Option<T>, old: &Option<T>, is_within: impl Fn(&T, &T) -> bool) -> bool {
    old.as_ref().is_none_or(|old| new.as_ref().is_some_and(|new| is_within(new, old)))
}

fn blocks_all(new: Option<&Names>, old: Option<&Names>) -> bool {
    let mut names = old.into_iter().flat_map(AsRef::as_ref);
    names.all(|name| new.is_some_and(|new| new.has(name)))
}

fn is_subset<T: PartialEq>(some: &[T], all: &[T]) -> bool {
    some.iter().all(|item| all.contains(item))
}
