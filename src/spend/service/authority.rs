//! Gathers all that bears on a request: its agent, the grants that it joins, and all above them.

use crate::accounts::Scope;
use crate::error::Result;
use crate::spend::rules::{Agent, Authority, Budget, Grant, GrantKind, Terms};
use crate::spend::store::parts::{self, Parts};
use crate::spend::store::{agents, grants, ledgers, services};
use crate::value::id::AgentId;

/// Fills in the merchant and the amount of the service that the terms name, if they name one.
pub fn priced(scope: &Scope, terms: Terms) -> Result<Terms> {
    let Some(service_id) = terms.text("service_id") else { return Ok(terms) };
    let service = services::find(scope, service_id)?;
    terms.priced(&service.merchant, service.amount_minor)
}

pub fn load(scope: &Scope, agent: AgentId, terms: &Terms) -> Result<(Authority, Parts)> {
    let own = agent_budget(scope, agent)?;
    let merchant = terms.merchant().unwrap_or_default();
    let parts = parts::load(scope, agent, merchant, own.of.policy.currency_of(terms))?;
    let (above, grants, foreign) = Default::default();
    let mut authority = Authority { own, above, grants, foreign, parts_minor: parts.sum_minor };
    // The delegation comes first: holding it opens the budgets that it is inside, and no others.
    for (kind, term) in [
        (GrantKind::Delegation, "delegated_authority_id"),
        (GrantKind::Task, "task_id"),
        (GrantKind::Envelope, "envelope_id"),
    ] {
        if let Some(named) = terms.text(term) {
            join(scope, &mut authority, grants::lineage(scope, kind.id(named)?, grants::find)?)?;
        }
    }
    Ok((authority, parts))
}

fn agent_budget(scope: &Scope, id: AgentId) -> Result<Budget<Agent>> {
    let agent = agents::find(scope, id)?;
    Ok(Budget { ledger: ledgers::load(scope, id.0, &agent.policy.currency)?, of: agent })
}

fn join(scope: &Scope, authority: &mut Authority, lineage: Vec<Grant>) -> Result<()> {
    let (named, agent) = (&lineage[0], authority.own.of.agent_id);
    let is_above = |authority: &Authority, id| authority.above.iter().any(|a| a.of.agent_id == id);
    let is_joined = |authority: &Authority, id| authority.grants.iter().any(|g| g.of.id == id);
    if !named.is_held_by(agent) && !is_joined(authority, named.id) {
        authority.foreign.push(named.id);
        return Ok(());
    }
    for grant in lineage {
        for other in [grant.delegate(), grant.maker].into_iter().flatten() {
            if other != agent && !is_above(authority, other) {
                authority.above.push(agent_budget(scope, other)?);
            }
        }
        if !is_joined(authority, grant.id) {
            let ledger = ledgers::load(scope, grant.id.number, &grant.bounds.currency)?;
            authority.grants.push(Budget { of: grant, ledger });
        }
    }
    Ok(())
}
