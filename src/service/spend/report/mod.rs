//! The spending report: entries as people read them, their sums, and the same as CSV.

pub mod csv;
mod groups;

use std::collections::HashMap;
use std::ops::ControlFlow;

use serde::Serialize;
use utoipa::ToSchema;

pub use groups::{Group, GroupBy, Groups, SplitBy};

use super::rules::{GrantId, Ruling};
use super::store::entries::{EntryKind, Range, Stored};
use super::store::{entries, grants};
use crate::service::{Caller, Result, Scope};
use crate::value::text::fold;
use crate::value::{
    AgentId, AuthorizationId, Currency, Day, EntryId, FreeForm, Object, Timestamp, json,
};

/// A stretch ends once it has about this much text, so a report's size never adds to its memory.
const STRETCH_BYTES: usize = 1 << 20;

/// How many entries of other merchants a stretch passes over.
const MAX_PASSED: usize = 5000;

#[derive(Serialize, ToSchema)]
pub struct Entry {
    entry_id: EntryId,
    kind: EntryKind,
    at: Timestamp,
    /// The day of `at`, in the organization's time zone.
    day: Day,
    /// Below 0 if money came back.
    amount_minor: i64,
    currency: Currency,
    authorization_id: AuthorizationId,
    /// The day on which the purchase was bound. Limits count the money in that day's periods.
    bound_on: Day,
    agent_id: AgentId,
    agent_name: String,
    merchant: Option<String>,
    purpose: Option<String>,
    /// The purchase's, as its agent sent them.
    #[schema(value_type = Option<Object>)]
    attributes: Option<Object>,
    #[serde(skip)]
    attributes_bytes: usize,
    /// The envelopes, tasks and delegations that it counts in.
    budgets: Vec<NamedBudget>,
    /// The names of the keys that approved the purchase.
    approvers: Vec<String>,
    reference: Option<String>,
    /// A refund's reason, or a reconciliation's note.
    note: Option<String>,
}

#[derive(Clone, Serialize, ToSchema)]
struct NamedBudget {
    id: GrantId,
    name: String,
}

impl Entry {
    fn of(scope: &Scope, stored: Stored, budgets: Vec<NamedBudget>) -> Self {
        let attributes = stored.attributes.unwrap_or_default();
        Self {
            attributes: serde_json::from_str(&attributes).ok().map(|FreeForm(object)| object),
            attributes_bytes: attributes.len() + json::bytes_beside_text(attributes.as_bytes()),
            entry_id: stored.cause.id,
            kind: stored.cause.kind,
            at: stored.cause.at,
            day: scope.organization.time_zone.day_at(stored.cause.at),
            amount_minor: stored.amount_minor,
            currency: stored.currency,
            authorization_id: stored.authorization_id,
            bound_on: stored.bound_day,
            agent_id: stored.agent_id,
            agent_name: stored.agent_name,
            merchant: stored.merchant,
            purpose: stored.purpose,
            budgets,
            approvers: stored.review.approvals().map(approver).collect(),
            reference: stored.cause.reference,
            note: stored.cause.note,
        }
    }

    fn text_bytes(&self) -> usize {
        let texts =
            [&self.merchant, &self.purpose, &self.reference, &self.note].into_iter().flatten();
        let budgets = self.budgets.iter().map(|budget| &budget.name);
        texts.chain(budgets).chain(&self.approvers).map(String::len).sum::<usize>()
            + self.attributes_bytes
    }
}

fn approver(approval: &Ruling) -> String {
    match &approval.actor {
        Some(Caller { name: Some(name), .. }) => name.clone(),
        Some(Caller { role, credential_id: Some(id), .. }) => format!("{role} {id}"),
        // Before actors were recorded, only the owner could approve.
        _ => "owner".to_owned(),
    }
}

/// Some entries that follow one another.
pub struct Stretch {
    pub entries: Vec<Entry>,
    /// What is left of the range, if it has more entries.
    pub rest: Option<Range>,
}

/// The first entries of a range: `most` of them, or fewer if they are large or far apart. With
/// `merchant`, which is folded, only that merchant's count.
pub fn stretch(
    scope: &Scope,
    range: Range,
    merchant: Option<&str>,
    most: usize,
) -> Result<Stretch> {
    let mut stretch = Stretch { entries: Vec::new(), rest: None };
    let mut rest = range;
    let (mut bytes, mut passed) = (0, 0);
    let mut names = HashMap::new();
    entries::each(scope, range, |stored| {
        let is_wanted = merchant
            .is_none_or(|wanted| stored.merchant.as_ref().is_some_and(|its| fold(its) == wanted));
        let is_full = stretch.entries.len() == most || bytes >= STRETCH_BYTES;
        if is_full && is_wanted || passed == MAX_PASSED {
            stretch.rest = Some(rest);
            return Ok(ControlFlow::Break(()));
        }
        rest.pass(stored.cause.at, stored.cause.id);
        if !is_wanted {
            passed += 1;
            return Ok(ControlFlow::Continue(()));
        }
        for &budget in &stored.other_budgets {
            if let std::collections::hash_map::Entry::Vacant(unknown) = names.entry(budget) {
                unknown.insert(named(scope, budget)?);
            }
        }
        let budgets =
            stored.other_budgets.iter().filter_map(|budget| names[budget].clone()).collect();
        let entry = Entry::of(scope, stored, budgets);
        bytes += entry.text_bytes();
        stretch.entries.push(entry);
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(stretch)
}

/// `None` for the budget of an agent that delegated.
fn named(scope: &Scope, budget: i64) -> Result<Option<NamedBudget>> {
    let Some(id) = grants::id_of(scope, budget)? else { return Ok(None) };
    Ok(Some(NamedBudget { id, name: grants::find_despite_damage(scope, id)?.bounds.name.0 }))
}
