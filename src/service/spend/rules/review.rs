//! Why a purchase was held for people to look at, and what they did about it.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Reason;
use crate::service::Caller;
use crate::value::{FreeForm, Timestamp, choice};

/// A purchase can be reconciled any number of times. Its events keep the earlier ones.
const MAX_RECONCILIATIONS: usize = 10;

choice! {
    RulingAction {
        Approve = "approve",
        Reject = "reject",
        Answer = "answer",
        Reconcile = "reconcile",
    }
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct Ruling {
    pub action: RulingAction,
    /// `null` if it is from before actors were recorded.
    pub actor: Option<Caller>,
    pub note: Option<String>,
    pub at: Timestamp,
    /// For a reconciliation: what it set as spent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub amount_minor: Option<i64>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Review {
    pub approvals_required: Option<i64>,
    pub held_reasons: Vec<Reason>,
    /// The terms with which a question was answered.
    pub answer: Option<FreeForm>,
    /// Oldest first.
    pub rulings: Vec<Ruling>,
    /// The amounts of the reconciliations that a refund or a late report has come after.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub outdated_minor: Vec<i64>,
    /// Why its last approval would deny it now. It is worked out for a read, and never stored.
    #[serde(skip)]
    pub denial_reasons: Vec<Reason>,
}

impl Review {
    /// As it is for most purchases, which store none.
    pub fn is_empty(&self) -> bool {
        self.held_reasons.is_empty() && self.rulings.is_empty()
    }

    pub fn add(&mut self, ruling: Ruling) {
        self.rulings.push(ruling);
        let reconciles = |ruling: &Ruling| ruling.action == RulingAction::Reconcile;
        if self.rulings.iter().filter(|ruling| reconciles(ruling)).count() > MAX_RECONCILIATIONS
            && let Some(oldest) = self.rulings.iter().position(reconciles)
        {
            self.rulings.remove(oldest);
        }
    }

    /// Notes that what counts as spent has moved on from every reconciliation so far.
    pub fn outdate_reconciliations(&mut self) {
        self.outdated_minor =
            self.rulings.iter().filter_map(|ruling| ruling.amount_minor).collect();
    }

    pub fn approvals(&self) -> impl Iterator<Item = &Ruling> {
        self.rulings.iter().filter(|ruling| ruling.action == RulingAction::Approve)
    }

    /// The people who have approved it, as [`Caller::person`] tells them apart.
    pub fn approvers(&self) -> HashSet<String> {
        self.approvals().filter_map(|ruling| ruling.actor.as_ref()).map(Caller::person).collect()
    }
}
