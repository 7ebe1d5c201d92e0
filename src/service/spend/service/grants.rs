//! Making, finding and revoking tasks, envelopes and delegations.

use serde::Deserialize;
use utoipa::ToSchema;

use super::grant_views::{Change, announce, show};
use super::{agents, authority, revoking};
use crate::service::spend::rules::{
    Bounds, Grant, GrantId, GrantKind, GrantStatus, MAX_LIST, Percent, Period, at_most,
};
use crate::service::spend::store::{self, grants};
use crate::service::spend::wire::ShownGrant;
use crate::service::{Code, Error, Result, Scope, input};
use crate::value::{AgentId, Currency, Figure, Name, Names, Timestamp, id};

const MAX_DELEGATION_DEPTH: usize = 8;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewGrant {
    /// What people call it.
    name: Name,
    /// The most that is spent or reserved in a period, in minor units such as cents.
    amount_minor: Figure,
    /// By default its parent's, or else that of the policy of the agent that it is for.
    currency: Option<Currency>,
    /// `total`, by default.
    period: Option<Period>,
    /// The most for one purchase, in minor units. No bound, by default.
    max_amount_minor: Option<Figure>,
    /// The only merchants that it pays. Any, by default.
    #[schema(value_type = Option<Vec<Name>>)]
    merchants: Option<Names>,
    /// At once, by default.
    starts_at: Option<Timestamp>,
    /// Never, by default.
    expires_at: Option<Timestamp>,
    /// Raises `budget.threshold_reached`, once a period, when this much is spent or reserved.
    warn_at_percent: Option<Percent>,
    /// Envelopes only: who may use it. Every agent, by default.
    agent_ids: Option<Vec<Name>>,
    /// Tasks only: the envelope that it is inside.
    envelope_id: Option<Name>,
    /// Delegations only, and required: who it is for.
    agent_id: Option<Name>,
    /// Delegations only: a delegation, task or envelope that the maker holds.
    parent_id: Option<Name>,
}

impl NewGrant {
    fn ensure_kind(&self, kind: GrantKind) -> Result<()> {
        for (member, is_given, belongs_to) in [
            ("agent_ids", self.agent_ids.is_some(), GrantKind::Envelope),
            ("envelope_id", self.envelope_id.is_some(), GrantKind::Task),
            ("agent_id", self.agent_id.is_some(), GrantKind::Delegation),
            ("parent_id", self.parent_id.is_some(), GrantKind::Delegation),
        ] {
            if is_given && kind != belongs_to {
                return Err(Error::invalid(member, format_args!("belongs to {belongs_to}s only")));
            }
        }
        if kind == GrantKind::Delegation && self.agent_id.is_none() {
            return Err(Error::invalid("agent_id", "is required"));
        }
        Ok(())
    }
}

/// The agents that `named` names, none of which may be revoked.
pub(super) fn live_agents(scope: &Scope, named: &[Name]) -> Result<Vec<AgentId>> {
    at_most(MAX_LIST, "agent_ids", &Some(named))?;
    named.iter().map(|named| Ok(agents::ensure_live(scope, input::id(named)?)?.agent_id)).collect()
}

pub fn create(scope: &Scope, kind: GrantKind, new: NewGrant) -> Result<(GrantId, ShownGrant)> {
    new.ensure_kind(kind)?;
    let (maker, parent) = (scope.actor.agent(), parent(scope, &new)?);
    let holders: Option<Vec<AgentId>> = match (kind, maker) {
        (GrantKind::Task, Some(maker)) => Some(vec![maker]),
        (GrantKind::Task, None) => parent.as_ref().and_then(|envelope| envelope.holders.clone()),
        (GrantKind::Envelope, _) => {
            new.agent_ids.map(|ids| live_agents(scope, &ids)).transpose()?
        }
        (GrantKind::Delegation, _) => Some(live_agents(scope, new.agent_id.as_slice())?),
    };
    let currency = match (new.currency, &parent, holders.iter().flatten().next()) {
        (Some(currency), ..) => currency,
        (None, Some(parent), _) => parent.bounds.currency.clone(),
        (None, None, Some(holder)) => store::agents::find(scope, *holder)?.policy.currency,
        (None, None, None) => store::agents::first_currency(scope)?,
    };
    let bounds = Bounds {
        name: new.name,
        amount_minor: new.amount_minor,
        currency,
        period: new.period.unwrap_or(Period::Total),
        max_amount_minor: new.max_amount_minor,
        merchants: new.merchants,
        starts_at: new.starts_at,
        expires_at: new.expires_at,
        warn_at_percent: new.warn_at_percent,
    };
    bounds.check(scope.now)?;
    let (id, parent) = (GrantId { kind, number: id::next() }, parent.map(|parent| parent.id));
    let grant = Grant { parent, maker, ..Grant::new(id, holders, bounds, scope.now) };
    grants::insert(scope, &grant)?;
    Ok((id, announce(scope, Change::Created, grant)?))
}

fn parent(scope: &Scope, new: &NewGrant) -> Result<Option<Grant>> {
    let id = match (&new.envelope_id, &new.parent_id) {
        (Some(named), _) => GrantKind::Envelope.id(named)?,
        (_, Some(named)) => GrantId::of_any_kind(named)?,
        _ => return Ok(None),
    };
    let lineage = grants::lineage(scope, id, grants::find)?;
    if let Some(maker) = scope.actor.agent()
        && !(authority::holds(scope, maker, &lineage[0])?
            && authority::is_unbroken(scope, &lineage)?)
    {
        return Err(Code::Forbidden.because(format!("You do not hold this {}.", id.kind)));
    }
    let has_ended = |grant: &Grant| grant.status(scope.now) > GrantStatus::Active;
    if lineage.iter().any(has_ended) {
        return Err(Code::GrantInactive.into());
    }
    if lineage.iter().filter_map(Grant::delegate).count() >= MAX_DELEGATION_DEPTH {
        let problem =
            format_args!("is already {MAX_DELEGATION_DEPTH} delegations deep, which is the most");
        return Err(Error::invalid("parent_id", problem));
    }
    Ok(lineage.into_iter().next())
}

/// The first grant of a lineage if the actor may see it, and whether the actor may revoke it: the
/// owner may, and an agent that made it or one above it.
pub(super) fn visible(scope: &Scope, mut lineage: Vec<Grant>) -> Result<(Grant, bool)> {
    let agent = scope.actor.agent();
    let governs = agent.is_none() || lineage.iter().any(|grant| grant.maker == agent);
    let grant = lineage.swap_remove(0);
    if governs || agent.map_or(Ok(true), |agent| authority::holds(scope, agent, &grant))? {
        return Ok((grant, governs));
    }
    Err(Error::not_found(grant.id.kind.word()))
}

pub fn get(scope: &Scope, id: GrantId) -> Result<ShownGrant> {
    show(scope, visible(scope, grants::lineage(scope, id, grants::find)?)?.0)
}

pub fn revoke(scope: &Scope, id: GrantId) -> Result<ShownGrant> {
    if !visible(scope, grants::lineage(scope, id, grants::find_despite_damage)?)?.1 {
        return Err(Code::Forbidden.because("Only its maker or the owner can revoke it."));
    }
    if grants::revoke(scope, id.number)? {
        revoking::begin(scope, id.number)?;
    }
    show(scope, grants::find_despite_damage(scope, id)?)
}
