//! Sums of entries, by agent, merchant, envelope or day. No sum mixes currencies.

use std::collections::BTreeMap;

use serde::Serialize;
use utoipa::ToSchema;

use super::Entry;
use crate::error::{Code, Result};
use crate::spend::rules::GrantKind;
use crate::value::{Currency, choice, text};

const MAX_GROUPS: usize = 10_000;

choice! {
    GroupBy {
        Agent = "agent",
        Merchant = "merchant",
        Envelope = "envelope",
        Day = "day",
    }
}

#[derive(Serialize, ToSchema)]
pub struct Group {
    /// An agent's or an envelope's id, a merchant, or a day. `null` for what is in no envelope.
    pub(super) key: Option<String>,
    /// The agent's or the envelope's name, and otherwise the same as `key`.
    pub(super) name: Option<String>,
    pub(super) currency: Currency,
    #[schema(value_type = i64)]
    pub(super) amount_minor: i128,
    pub(super) entries: u64,
    #[serde(skip)]
    pub(super) is_day: bool,
}

pub struct Groups {
    by: GroupBy,
    /// By a form of the key in which all spellings of a merchant are equal.
    sums: BTreeMap<(Option<String>, Currency), Group>,
}

impl Groups {
    pub fn new(by: GroupBy) -> Self {
        Self { by, sums: BTreeMap::new() }
    }

    pub fn add(&mut self, entry: &Entry) -> Result<()> {
        match self.by {
            GroupBy::Agent => {
                self.add_to(Some(&entry.agent_id.to_string()), Some(&entry.agent_name), entry)
            }
            GroupBy::Merchant => self.add_to(entry.merchant.as_ref(), None, entry),
            GroupBy::Day => self.add_to(Some(&entry.day.to_string()), None, entry),
            GroupBy::Envelope => {
                let budgets = entry.budgets.iter();
                let mut envelopes =
                    budgets.filter(|budget| budget.id.kind == GrantKind::Envelope).peekable();
                if envelopes.peek().is_none() {
                    self.add_to(None, None, entry);
                }
                envelopes.for_each(|envelope| {
                    self.add_to(Some(&envelope.id.to_string()), Some(&envelope.name), entry)
                });
            }
        }
        if self.sums.len() > MAX_GROUPS {
            return Err(Code::CapacityReached.because(format!(
                "A report can have {MAX_GROUPS} groups at most. Ask for fewer days, or leave out \
                 group_by."
            )));
        }
        Ok(())
    }

    fn add_to(&mut self, key: Option<&String>, name: Option<&String>, entry: &Entry) {
        let place = (key.map(|key| text::fold(key)), entry.currency.clone());
        let group = self.sums.entry(place).or_insert_with(|| Group {
            key: key.cloned(),
            name: name.or(key).cloned(),
            currency: entry.currency.clone(),
            amount_minor: 0,
            entries: 0,
            is_day: self.by == GroupBy::Day,
        });
        group.amount_minor += i128::from(entry.amount_minor);
        group.entries += 1;
    }

    /// In the order of their keys.
    pub fn into_list(self) -> Vec<Group> {
        self.sums.into_values().collect()
    }
}
