//! Revoked budgets whose open authorizations, and whose budgets below, are still to be ended.

use crate::service::accounts::{Actor, Caller, Scope};
use crate::service::db::{Json, Tx, skip_damaged};
use crate::service::error::Result;
use crate::value::id::OrganizationId;

pub struct Revocation {
    /// The id of an agent or a grant.
    pub budget: i64,
    /// The grants below it have been revoked up to this id.
    pub passed: i64,
    /// Who revoked it, and with which key.
    pub actor: Actor,
    pub caller: Option<Caller>,
}

pub fn insert(scope: &Scope, budget: i64) -> Result<()> {
    scope.run(
        "INSERT INTO revocations (budget_id, organization_id, passed_id, agent_id, caller)
         VALUES (?, ?, 0, ?, ?)",
        (budget, scope.org, scope.actor.agent(), Json(scope.caller)),
    )?;
    Ok(())
}

/// The one that has waited longest.
pub fn first(scope: &Scope) -> Result<Option<Revocation>> {
    scope.first(
        "SELECT budget_id, passed_id, agent_id, caller FROM revocations
         WHERE organization_id = ? ORDER BY id",
        [scope.org],
        |row| {
            let (budget, passed, agent) = row.try_into()?;
            let caller = skip_damaged(row.get("caller").map_err(Into::into))?;
            let actor = Option::map_or(agent, Actor::Owner, Actor::Agent);
            Ok(Revocation { budget, passed, actor, caller: caller.and_then(|Json(key)| key) })
        },
    )
}

pub fn pass(scope: &Scope, budget: i64, grant: i64) -> Result<()> {
    scope.run("UPDATE revocations SET passed_id = ? WHERE budget_id = ?", (grant, budget)).map(drop)
}

pub fn delete(scope: &Scope, budget: i64) -> Result<()> {
    scope.run("DELETE FROM revocations WHERE budget_id = ?", [budget]).map(drop)
}

pub fn organizations(tx: &Tx) -> Result<Vec<OrganizationId>> {
    tx.values("SELECT DISTINCT organization_id FROM revocations", [])
}
