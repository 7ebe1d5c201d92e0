//! Tasks, envelopes and delegations: three names for a budget with a window.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Limit, MAX_LIST, Percent, Period, at_most};
use crate::service::{Error, Result};
use crate::value::{
    AgentId, Currency, Figure, Name, Names, Timestamp, choice, id, read_as, schema, written_as_text,
};

choice! {
    GrantKind, prefix: &'static str {
        Task = "task" => "task",
        Envelope = "envelope" => "env",
        Delegation = "delegation" => "del",
    }
}

impl GrantKind {
    /// An id of this kind. A malformed one is one more id that does not exist.
    pub fn id(self, text: &str) -> Result<GrantId> {
        let number = id::parse(self.prefix(), text).ok_or_else(|| Error::not_found(self.word()))?;
        Ok(GrantId { kind: self, number })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::Display)]
#[display("{}_{number:016x}", kind.prefix())]
pub struct GrantId {
    pub kind: GrantKind,
    pub number: i64,
}

impl GrantId {
    pub fn of_any_kind(text: &str) -> Result<Self> {
        let found = GrantKind::ALL.iter().find_map(|kind| kind.id(text).ok());
        found.ok_or_else(|| Error::not_found("task, envelope or delegation"))
    }
}

written_as_text!(GrantId);
// Only a policy holds one, and that is an envelope's.
read_as!(GrantId, "the id of an envelope", |value| GrantKind::Envelope.id(value.as_str()?).ok());
schema!(GrantId, String, pattern(Some("^(task|env|del)_[0-9a-f]{16}$")));

#[derive(Clone, Deserialize, Serialize, ToSchema)]
pub struct Bounds {
    pub name: Name,
    pub amount_minor: Figure,
    pub currency: Currency,
    pub period: Period,
    pub max_amount_minor: Option<Figure>,
    #[schema(value_type = Option<Vec<Name>>)]
    pub merchants: Option<Names>,
    pub starts_at: Option<Timestamp>,
    pub expires_at: Option<Timestamp>,
    pub warn_at_percent: Option<Percent>,
}

impl Bounds {
    /// Stands in for stored bounds that are damaged, so that their grant can still be revoked.
    pub fn allowing_nothing() -> Self {
        Self {
            name: "Unreadable".into(),
            amount_minor: Figure(0),
            currency: Currency::default(),
            period: Period::Total,
            max_amount_minor: None,
            merchants: None,
            starts_at: None,
            expires_at: None,
            warn_at_percent: None,
        }
    }

    pub fn limit(&self) -> Limit {
        let Self { period, amount_minor, warn_at_percent, .. } = *self;
        Limit { period, amount_minor, warn_at_percent }
    }

    pub fn check(&self, now: Timestamp) -> Result<()> {
        at_most(MAX_LIST, "merchants", &self.merchants)?;
        let opens_at = self.starts_at.unwrap_or(now).max(now);
        if self.expires_at.is_some_and(|closes_at| closes_at <= opens_at) {
            return Err(Error::invalid("expires_at", format_args!("must be after {opens_at}")));
        }
        Ok(())
    }
}

choice! {
    GrantStatus {
        Scheduled = "scheduled",
        Active = "active",
        Expired = "expired",
        Revoked = "revoked",
    }
}

#[derive(Clone)]
pub struct Grant {
    pub id: GrantId,
    pub parent: Option<GrantId>,
    /// `None`: the owner.
    pub maker: Option<AgentId>,
    /// The agents that may use it. `None`: all.
    pub holders: Option<Vec<AgentId>>,
    pub bounds: Bounds,
    /// Grows with each edit.
    pub version: i64,
    pub created_at: Timestamp,
    pub revoked_at: Option<Timestamp>,
}

impl Grant {
    /// One that the owner has made, inside no other.
    pub fn new(id: GrantId, holders: Option<Vec<AgentId>>, bounds: Bounds, now: Timestamp) -> Self {
        let (parent, maker, revoked_at) = (None, None, None);
        Self { id, parent, maker, holders, bounds, version: 1, created_at: now, revoked_at }
    }

    pub fn status(&self, now: Timestamp) -> GrantStatus {
        match self.bounds {
            _ if self.revoked_at.is_some() => GrantStatus::Revoked,
            Bounds { expires_at: Some(end), .. } if now >= end => GrantStatus::Expired,
            Bounds { starts_at: Some(start), .. } if now < start => GrantStatus::Scheduled,
            _ => GrantStatus::Active,
        }
    }

    pub fn is_held_by(&self, agent: AgentId) -> bool {
        self.holders.as_ref().is_none_or(|holders| holders.contains(&agent))
    }

    /// The agent that a delegation is for.
    pub fn delegate(&self) -> Option<AgentId> {
        let holder = self.holders.as_ref()?.first().copied();
        holder.filter(|_| self.id.kind == GrantKind::Delegation)
    }
}
