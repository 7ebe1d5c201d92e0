//! Making an agent, changing its policy, and revoking it.

use std::sync::Arc;

use super::{ending, grants};
use crate::accounts::{Actor, Directory, Scope, credential};
use crate::error::{Code, Result};
use crate::events::{Audience, EventType, log};
use crate::spend::rules::{Agent, Policy};
use crate::spend::store::{self, agents};
use crate::value::id::{self, AgentId};

/// Stores an agent that has no key yet.
pub fn create(scope: &Scope, name: String, policy: Option<Policy>) -> Result<Agent> {
    let policy = policy.unwrap_or_default().settle(scope.organization.in_sandbox);
    let agent = Agent {
        agent_id: AgentId(id::next()),
        name,
        policy: policy.map_err(|refusal| refusal.within("policy"))?,
        policy_version: 1,
        created_at: scope.now,
        revoked_at: None,
    };
    agents::save(scope, &agent)?;
    Ok(agent)
}

pub fn ensure_live(scope: &Scope, id: AgentId) -> Result<Agent> {
    let agent = agents::find_despite_damage(scope, id)?;
    if agent.revoked_at.is_some() { Err(Code::AgentRevoked.into()) } else { Ok(agent) }
}

/// Replacing a policy does not reset what the agent has spent.
pub fn replace_policy(scope: &Scope, id: AgentId, policy: Policy) -> Result<Agent> {
    let policy = policy.settle(scope.organization.in_sandbox)?;
    let before = ensure_live(scope, id)?;
    let agent = Agent { policy, policy_version: before.policy_version + 1, ..before };
    agents::save(scope, &agent)?;
    announce(scope, EventType::AgentPolicyChanged, &agent)?;
    Ok(agent)
}

/// Stops its keys, its open authorizations, and all authority that flows through it.
pub fn revoke(scope: &Scope, directory: &Arc<Directory>, id: AgentId) -> Result<Agent> {
    let mut agent = agents::find_despite_damage(scope, id)?;
    if agent.revoked_at.is_some() {
        return Ok(agent);
    }
    agent.revoked_at = Some(scope.now);
    agents::save(scope, &agent)?;
    announce(scope, EventType::AgentRevoked, &agent)?;
    for key in credential::held_by(scope, Actor::Agent(id))? {
        credential::revoke(scope, directory, key)?;
    }
    for grant in store::grants::through(scope, id)? {
        grants::revoke_from(scope, grant)?;
    }
    ending::cancel_all_in(scope, id.0)?;
    Ok(agent)
}

pub fn announce(scope: &Scope, event: EventType, agent: &Agent) -> Result<()> {
    log::append(scope, event, agent.agent_id.0, Audience::Agent(agent.agent_id), agent).map(drop)
}
