//! Tasks, envelopes and delegations.

use rusqlite::Row;
use serde::Serialize;

use crate::accounts::Scope;
use crate::db::{Json, Page, Window};
use crate::error::{Error, Result};
use crate::spend::rules::{Grant, GrantId, GrantKind};
use crate::value::id::AgentId;

macro_rules! select_grants {
    ($condition:literal) => {
        concat!(
            "SELECT id, kind, parent_id, (SELECT kind FROM grants WHERE id = g.parent_id),
                    maker_id, holders, bounds, created_at, revoked_at
             FROM grants g WHERE organization_id = ?1 AND ",
            $condition
        )
    };
}

fn read(row: &Row) -> Result<Grant> {
    let (
        number,
        kind,
        parent,
        parent_kind,
        maker,
        Json(holders),
        Json(bounds),
        created_at,
        revoked_at,
    ) = row.try_into()?;
    let parent = Option::zip(parent_kind, parent).map(|(kind, number)| GrantId { kind, number });
    Ok(Grant {
        id: GrantId { kind, number },
        parent,
        maker,
        holders,
        bounds,
        created_at,
        revoked_at,
    })
}

pub fn insert(scope: &Scope, grant: &Grant) -> Result<()> {
    let Grant { id, parent, maker, holders, bounds, created_at, .. } = grant;
    let (parent, holders) = (parent.map(|parent| parent.number), holders.as_ref().map(Json));
    scope.run(
        "INSERT INTO grants
             (id, organization_id, kind, parent_id, maker_id, holders, bounds, created_at)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        (id.number, scope.org, id.kind, parent, maker, holders, Json(bounds), created_at),
    )?;
    Ok(())
}

pub fn find(scope: &Scope, id: GrantId) -> Result<Grant> {
    let sql = select_grants!("id = ?2 AND kind = ?3");
    let found = scope.first(sql, (scope.org, id.number, id.kind), read)?;
    found.ok_or_else(|| Error::not_found(id.kind.word()))
}

/// A grant, then each one above it.
pub fn lineage(scope: &Scope, id: GrantId) -> Result<Vec<Grant>> {
    let (mut lineage, mut next) = (Vec::new(), Some(id));
    while let Some(id) = next {
        let grant = find(scope, id)?;
        next = grant.parent;
        lineage.push(grant);
    }
    Ok(lineage)
}

/// An agent sees those that it made or holds.
pub fn list<T: Serialize>(
    scope: &Scope,
    kind: GrantKind,
    window: Window,
    show: impl Fn(Grant) -> Result<T>,
) -> Result<Page> {
    let agent = scope.actor.agent();
    scope.page(
        select_grants!(
            "kind = ?2 AND id < ?3 AND (?4 IS NULL OR maker_id = ?4 OR holders IS NULL
                                        OR instr(holders, ?5))
             ORDER BY id DESC"
        ),
        (scope.org, kind, window.below, agent, agent.map(|agent| agent.to_string())),
        window.limit,
        |row| show(read(row)?),
    )
}

/// The live grants that an agent made, and the delegations to it.
pub fn through(scope: &Scope, agent: AgentId) -> Result<Vec<Grant>> {
    let sql = select_grants!(
        "revoked_at IS NULL AND (maker_id = ?2 OR kind = 'delegation' AND instr(holders, ?3))"
    );
    scope.all(sql, (scope.org, agent, agent.to_string()), read)
}

/// Revokes a grant and all below it, and gives those that were live.
pub fn revoke(scope: &Scope, id: GrantId) -> Result<Vec<GrantId>> {
    scope.all(
        "WITH RECURSIVE below (id) AS (
             SELECT ?1 UNION ALL SELECT grants.id FROM grants JOIN below ON parent_id = below.id)
         UPDATE grants SET revoked_at = ?2 WHERE id IN below AND revoked_at IS NULL
         RETURNING kind, id",
        (id.number, scope.now),
        |row| Ok(GrantId { kind: row.get(0)?, number: row.get(1)? }),
    )
}
