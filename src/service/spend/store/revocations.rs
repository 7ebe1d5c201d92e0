//! Revoked budgets whose open authorizations, and whose budgets below, are still to be ended.

use crate::service::db::{insert, skip_damaged};
use crate::service::{Actor, Caller, Json, Result, Scope, Tx};
use crate::value::OrganizationId;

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
    insert! { scope, "revocations",
        budget_id: budget, organization_id: scope.org, passed_id: 0, agent_id: scope.actor.agent(),
        caller: Json(scope.caller)
    }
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
