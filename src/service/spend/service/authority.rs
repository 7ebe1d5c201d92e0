//! Gathers all that bears on a request: its agent, the grants that it joins, and all above them.

use crate::service::spend::rules::{
    Agent, Authority, Budget, Grant, GrantId, GrantKind, Recent, Terms, available_minor,
};
use crate::service::spend::store::parts::Parts;
use crate::service::spend::store::{agents, grants, ledgers, parts, services};
use crate::service::{Result, Scope};
use crate::value::AgentId;

/// Fills in the merchant and the amount of the service that the terms name, if they name one.
pub fn priced(scope: &Scope, terms: Terms) -> Result<Terms> {
    let Some(service_id) = terms.text("service_id") else { return Ok(terms) };
    let service = services::find(scope, service_id)?;
    terms.priced(&service.merchant, service.amount_minor)
}

/// Also gives the agent's parts at the merchant of each of the request's shares.
pub fn load(scope: &Scope, agent: AgentId, terms: &Terms) -> Result<(Authority, Vec<Parts>)> {
    let mut joined = Joined::default();
    joined.add_agent(scope, agent)?;
    let mut foreign = Vec::new();
    // The delegation comes first: holding it opens the budgets that it is inside, and no others.
    for (kind, term) in [
        (GrantKind::Delegation, "delegated_authority_id"),
        (GrantKind::Task, "task_id"),
        (GrantKind::Envelope, "envelope_id"),
    ] {
        let Some(id) = terms.text(term).map(|named| kind.id(named)).transpose()? else { continue };
        let lineage = grants::lineage(scope, id, grants::find)?;
        if joined.has(id) || (lineage[0].is_held_by(agent) && is_unbroken(scope, &lineage)?) {
            joined.add_lineage(scope, lineage)?;
        } else {
            foreign.push(id);
        }
    }
    let Joined { agents: mut above, grants } = joined;
    let own = above.remove(0);
    let (mut recent, mut all_parts) = (Vec::new(), Vec::new());
    for share in terms.shares() {
        let parts = parts::load(scope, agent, share.folded, own.of.policy.currency_of(terms))?;
        recent.push(Recent { earlier_minor: parts.sum_minor, added_minor: share.amount_minor });
        all_parts.push(parts);
    }
    Ok((Authority { own, above, grants, foreign, recent }, all_parts))
}

/// Whether an agent may use a grant: it is for that agent, or the agent's policy names it.
pub fn holds(scope: &Scope, agent: AgentId, grant: &Grant) -> Result<bool> {
    Ok(grant.is_held_by(agent)
        || agents::find_despite_damage(scope, agent)?.policy.envelope_id == Some(grant.id))
}

/// Whether each grant's maker still holds the one above it. An agent that is taken off a budget
/// must not go on spending it through a task or a delegation that it made before.
pub fn is_unbroken(scope: &Scope, lineage: &[Grant]) -> Result<bool> {
    for (child, parent) in lineage.iter().zip(lineage.iter().skip(1)) {
        if let Some(maker) = child.maker
            && !holds(scope, maker, parent)?
        {
            return Ok(false);
        }
    }
    Ok(true)
}

/// What an agent can spend now if it names no budget. `None` if no limit applies.
pub fn available_to(scope: &Scope, agent: AgentId) -> Result<Option<i64>> {
    let mut joined = Joined::default();
    joined.add_agent(scope, agent)?;
    let currency = &joined.agents[0].ledger.currency;
    Ok(available_minor(&joined.agents, &joined.grants, currency, scope.now))
}

/// What can be spent now under a grant.
pub fn available_in(scope: &Scope, id: GrantId) -> Result<i64> {
    let lineage = grants::lineage(scope, id, grants::find)?;
    if !is_unbroken(scope, &lineage)? {
        return Ok(0);
    }
    let currency = lineage[0].bounds.currency.clone();
    let mut joined = Joined::default();
    joined.add_lineage(scope, lineage)?;
    Ok(available_minor(&joined.agents, &joined.grants, &currency, scope.now).unwrap_or_default())
}

/// The budgets that a purchase counts in, once each.
#[derive(Default)]
struct Joined {
    agents: Vec<Budget<Agent>>,
    grants: Vec<Budget<Grant>>,
}

impl Joined {
    fn has(&self, id: GrantId) -> bool {
        self.grants.iter().any(|grant| grant.of.id == id)
    }

    /// What counts for an agent counts in its policy's envelope, so delegating is no way out of it.
    fn add_agent(&mut self, scope: &Scope, id: AgentId) -> Result<()> {
        if self.agents.iter().any(|agent| agent.of.agent_id == id) {
            return Ok(());
        }
        let agent = agents::find(scope, id)?;
        if let Some(envelope) = agent.policy.envelope_id {
            self.add_grant(scope, grants::find(scope, envelope)?)?;
        }
        self.agents.push(Budget {
            ledger: ledgers::load(scope, id.0, &agent.policy.currency)?,
            of: agent,
        });
        Ok(())
    }

    fn add_grant(&mut self, scope: &Scope, grant: Grant) -> Result<()> {
        if !self.has(grant.id) {
            let ledger = ledgers::load(scope, grant.id.number, &grant.bounds.currency)?;
            self.grants.push(Budget { of: grant, ledger });
        }
        Ok(())
    }

    fn add_lineage(&mut self, scope: &Scope, lineage: Vec<Grant>) -> Result<()> {
        for grant in lineage {
            for agent in [grant.delegate(), grant.maker].into_iter().flatten() {
                self.add_agent(scope, agent)?;
            }
            self.add_grant(scope, grant)?;
        }
        Ok(())
    }
}
