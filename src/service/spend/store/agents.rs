//! Agents and the versions of their policies.

use rusqlite::Row;
use serde::Serialize;
use utoipa::ToSchema;

use crate::service::db::{Memoized, skip_damaged};
use crate::service::spend::rules::{Agent, Policy};
use crate::service::{Error, Json, Page, Result, Scope, Tx, Window};
use crate::value::{AgentId, Currency, Timestamp};

const AGENTS: &str = "SELECT id, name, policy, version, a.created_at, paused_at, revoked_at
    FROM agents a JOIN policies ON agent_id = id AND version = policy_version
    WHERE a.organization_id = ?";

fn read(row: &Row) -> Result<Agent> {
    let (agent_id, name, Memoized(policy), policy_version, created_at, paused_at, revoked_at) =
        row.try_into()?;
    Ok(Agent { agent_id, name, policy, policy_version, created_at, paused_at, revoked_at })
}

pub fn find(scope: &Scope, id: AgentId) -> Result<Agent> {
    scope.cached(scope.row(id.0, ""), || {
        let found = scope.first(&format!("{AGENTS} AND id = ?"), (scope.org, id), read)?;
        found.ok_or_else(|| Error::not_found("agent"))
    })
}

/// As [`find`], for revoking an agent or replacing its policy, which must work even if that policy
/// is damaged.
pub fn find_despite_damage(scope: &Scope, id: AgentId) -> Result<Agent> {
    if let Some(agent) = skip_damaged(find(scope, id))? {
        return Ok(agent);
    }
    let sql =
        "SELECT name, policy_version, created_at, paused_at, revoked_at FROM agents WHERE id = ?";
    let found = scope.first(sql, [id], |row| Ok(row.try_into()?))?;
    let (name, policy_version, created_at, paused_at, revoked_at) =
        found.ok_or_else(|| Error::not_found("agent"))?;
    let policy = Policy::allowing_nothing();
    Ok(Agent { agent_id: id, name, policy, policy_version, created_at, paused_at, revoked_at })
}

pub fn name(scope: &Scope, id: AgentId) -> Result<String> {
    scope.value("SELECT name FROM agents WHERE id = ?", [id])
}

pub fn name_damaged(tx: &Tx, differs: &mut dyn FnMut(String)) -> Result<()> {
    let read = |row: &Row| Ok(row.get::<_, Json<Policy>>(1)?);
    tx.name_damaged("a policy of agt", "SELECT agent_id, policy FROM policies", read, differs)
}

pub fn list(scope: &Scope, window: Window) -> Result<Page> {
    let sql = &format!("{AGENTS} AND id < ? ORDER BY id DESC");
    scope.page(sql, (scope.org, window.below), window.limit, read)
}

/// The currency of the organization's oldest agent.
pub fn first_currency(scope: &Scope) -> Result<Currency> {
    let first = scope.first(&format!("{AGENTS} ORDER BY id"), [scope.org], read)?;
    Ok(first.map(|agent| agent.policy.currency).unwrap_or_default())
}

/// Stores a new or changed agent, and its policy if that version is new.
pub fn save(scope: &Scope, agent: &Agent) -> Result<()> {
    let Agent { agent_id, name, policy, policy_version, created_at, paused_at, revoked_at } = agent;
    scope.run(
        "INSERT INTO agents
             (id, organization_id, name, policy_version, created_at, paused_at, revoked_at)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
         ON CONFLICT DO UPDATE SET policy_version = ?4, created_at = ?5, paused_at = ?6, revoked_at = ?7",
        (agent_id, scope.org, name, policy_version, created_at, paused_at, revoked_at),
    )?;
    scope.run(
        "INSERT INTO policies (agent_id, version, organization_id, policy, created_at)
         VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
        (agent_id, policy_version, scope.org, Json(policy), scope.now),
    )?;
    scope.uncache::<Agent>(scope.row(agent_id.0, ""));
    Ok(())
}

#[derive(Serialize, ToSchema)]
pub struct PolicyVersion {
    policy_version: i64,
    policy: Policy,
    created_at: Timestamp,
}

/// Newest first, from below version `window.below`.
pub fn policies(scope: &Scope, agent: AgentId, window: Window) -> Result<Page> {
    scope.page(
        "SELECT version, policy, created_at FROM policies
         WHERE agent_id = ? AND version < ? ORDER BY version DESC",
        (agent, window.below),
        window.limit,
        |row| {
            let (policy_version, Json(policy), created_at) = row.try_into()?;
            Ok(PolicyVersion { policy_version, policy, created_at })
        },
    )
}
