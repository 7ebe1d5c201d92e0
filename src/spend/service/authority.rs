//! Gathers all that bears on a request: its agent, the grants that it joins, and all above them.

use crate::accounts::Scope;
use crate::error::Result;
use crate::spend::rules::{Agent, Authority, Budget, Grant, GrantKind, Terms};
use crate::spend::store::signals::{self, Pair, Run};
use crate::spend::store::{agents, grants, ledgers, services};
use crate::value::id::AgentId;
use crate::value::text::fold;

/// Fills in the merchant and the amount of the service that the terms name, if they name one.
pub fn priced(scope: &Scope, terms: Terms) -> Result<Terms> {
    let Some(service_id) = &terms.service_id else { return Ok(terms) };
    let service = services::find(scope, service_id)?;
    terms.priced(&service.merchant, service.amount_minor)
}

pub fn load(scope: &Scope, agent: AgentId, terms: &Terms) -> Result<(Authority, Run)> {
    let run = match &terms.merchant {
        Some(merchant) => signals::run(scope, Pair(agent, &fold(merchant)))?,
        None => Run::default(),
    };
    let own = agent_budget(scope, agent)?;
    let (above, grants, foreign) = Default::default();
    let mut authority = Authority { own, above, grants, foreign, parts_minor: run.sum_minor() };
    // The delegation comes first: holding it opens the budgets of those who made it.
    for (kind, named) in [
        (GrantKind::Delegation, &terms.delegated_authority_id),
        (GrantKind::Task, &terms.task_id),
        (GrantKind::Envelope, &terms.envelope_id),
    ] {
        if let Some(named) = named {
            join(scope, &mut authority, grants::lineage(scope, kind.id(named)?)?)?;
        }
    }
    Ok((authority, run))
}

fn agent_budget(scope: &Scope, agent: AgentId) -> Result<Budget<Agent>> {
    Ok(Budget { of: agents::find(scope, agent)?, ledger: ledgers::load(scope, agent.0)? })
}

fn join(scope: &Scope, authority: &mut Authority, lineage: Vec<Grant>) -> Result<()> {
    let (named, agent) = (&lineage[0], authority.own.of.agent_id);
    let is_above = |authority: &Authority, id| authority.above.iter().any(|a| a.of.agent_id == id);
    let is_joined = |authority: &Authority, id| authority.grants.iter().any(|g| g.of.id == id);
    let is_delegators_task = named.id.kind == GrantKind::Task
        && named.maker.is_some_and(|maker| is_above(authority, maker));
    if !(named.is_held_by(agent) || is_joined(authority, named.id) || is_delegators_task) {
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
            authority
                .grants
                .push(Budget { ledger: ledgers::load(scope, grant.id.number)?, of: grant });
        }
    }
    Ok(())
}
