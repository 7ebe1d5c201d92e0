//! Tasks, envelopes and delegations.

use rusqlite::{Row, named_params};
use serde::Serialize;

use crate::service::db::{Memoized, insert, skip_damaged, stored_as_word, update};
use crate::service::spend::rules::{Bounds, Grant, GrantId, GrantKind, GrantStatus};
use crate::service::{Error, Json, Page, Result, Scope, Tx, Window};
use crate::value::{AgentId, Timestamp};

stored_as_word!(GrantKind);

macro_rules! select_grants {
    ($condition:literal) => {
        concat!(
            "SELECT id, kind, parent_id, (SELECT kind FROM grants WHERE id = g.parent_id),
                    maker_id, created_at, revoked_at, holders, bounds, version
             FROM grants g WHERE ",
            $condition
        )
    };
}

fn read_id(row: &Row) -> Result<GrantId> {
    Ok(GrantId { number: row.get(0)?, kind: row.get(1)? })
}

fn read(row: &Row) -> Result<Grant> {
    let Json(holders) = row.get(7)?;
    let Memoized(bounds) = row.get(8)?;
    read_with(row, holders, bounds)
}

/// The columns that are not JSON, and so cannot be damaged.
fn read_with(row: &Row, holders: Option<Vec<AgentId>>, bounds: Bounds) -> Result<Grant> {
    let parent = Option::zip(row.get(2)?, row.get(3)?);
    Ok(Grant {
        id: read_id(row)?,
        parent: parent.map(|(number, kind)| GrantId { kind, number }),
        maker: row.get(4)?,
        created_at: row.get(5)?,
        revoked_at: row.get(6)?,
        holders,
        bounds,
        version: row.get(9)?,
    })
}

pub fn insert(scope: &Scope, grant: &Grant) -> Result<()> {
    let Grant { id, parent, maker, holders, bounds, created_at, .. } = grant;
    insert! { scope, "grants",
        id: id.number, organization_id: scope.org, kind: id.kind,
        parent_id: parent.map(|parent| parent.number), maker_id: maker,
        holders: holders.as_ref().map(Json), bounds: Json(bounds), created_at
    }
}

/// Writes what an edit changes. The owner's tasks in an envelope have that envelope's holders.
pub fn update(scope: &Scope, grant: &Grant) -> Result<()> {
    let holders = grant.holders.as_ref().map(Json);
    update! { scope, "grants",
        id: grant.id.number, holders, bounds: Json(&grant.bounds), version: grant.version
    }?;
    scope.run(
        "UPDATE grants SET holders = ? WHERE parent_id = ? AND kind = 'task' AND maker_id IS NULL",
        (&holders, grant.id.number),
    )?;
    Ok(())
}

/// The grant that a budget is, unless that budget is an agent's.
pub fn id_of(scope: &Scope, budget: i64) -> Result<Option<GrantId>> {
    scope.first("SELECT id, kind FROM grants WHERE id = ?", [budget], read_id)
}

fn find_by(scope: &Scope, id: GrantId, read: fn(&Row) -> Result<Grant>) -> Result<Grant> {
    let sql = select_grants!("organization_id = ? AND id = ? AND kind = ?");
    let found = scope.first(sql, (scope.org, id.number, id.kind), read)?;
    found.ok_or_else(|| Error::not_found(id.kind.word()))
}

pub fn find(scope: &Scope, id: GrantId) -> Result<Grant> {
    find_by(scope, id, read)
}

/// As [`find`], for revoking, which must work even if the grant is damaged.
pub fn find_despite_damage(scope: &Scope, id: GrantId) -> Result<Grant> {
    find_by(scope, id, |row| match skip_damaged(read(row))? {
        Some(grant) => Ok(grant),
        None => read_with(row, Some(Vec::new()), Bounds::allowing_nothing()),
    })
}

/// A grant, then each one above it, as `find` gives them.
pub fn lineage(
    scope: &Scope,
    id: GrantId,
    find: fn(&Scope, GrantId) -> Result<Grant>,
) -> Result<Vec<Grant>> {
    let (mut lineage, mut next) = (Vec::new(), Some(id));
    while let Some(id) = next {
        let grant = find(scope, id)?;
        next = grant.parent;
        lineage.push(grant);
    }
    Ok(lineage)
}

pub fn name_damaged(tx: &Tx, differs: &mut dyn FnMut(String)) -> Result<()> {
    tx.name_damaged("task", select_grants!("kind = 'task'"), read, differs)?;
    tx.name_damaged("env", select_grants!("kind = 'envelope'"), read, differs)?;
    tx.name_damaged("del", select_grants!("kind = 'delegation'"), read, differs)
}

/// All that the organization has, oldest first.
pub fn all(scope: &Scope) -> Result<Vec<Grant>> {
    scope.all(select_grants!("organization_id = ? ORDER BY id"), [scope.org], read)
}

/// An agent sees those that it made or holds, and the envelope that its policy names.
pub fn list<T: Serialize>(
    scope: &Scope,
    kind: GrantKind,
    status: Option<GrantStatus>,
    policy_envelope: Option<GrantId>,
    window: Window,
    show: impl Fn(Grant) -> Result<T>,
) -> Result<Page> {
    let show = |row: &Row| {
        let is_wanted =
            |grant: &Grant| status.is_none_or(|status| status == grant.status(scope.now));
        Some(read(row)?).filter(is_wanted).map(&show).transpose()
    };
    let Some(agent) = scope.actor.agent() else {
        let sql = select_grants!("organization_id = ? AND kind = ? AND id < ? ORDER BY id DESC");
        return scope.page_of_some(sql, (scope.org, kind, window.below), window.limit, show);
    };
    // Its own, the owner's, and what other agents have delegated to it.
    let sql = concat!(
        select_grants!(
            "organization_id = :org AND kind = :kind AND id < :below AND maker_id = :agent"
        ),
        " UNION ALL ",
        select_grants!(
            "organization_id = :org AND kind = :kind AND id < :below AND maker_id IS NULL
             AND (holders IS NULL OR instr(holders, :named) OR id = :envelope)"
        ),
        " UNION ALL ",
        select_grants!(
            "kind = 'delegation' AND holders = json_array(:named) AND id < :below
             AND :kind = 'delegation' AND maker_id <> :agent"
        ),
        " ORDER BY id DESC"
    );
    let params = named_params! {
        ":org": scope.org,
        ":kind": kind,
        ":below": window.below,
        ":agent": agent,
        ":named": agent.to_string(),
        ":envelope": policy_envelope.map(|id| id.number),
    };
    scope.page_of_some(sql, params, window.limit, show)
}

/// The first grant after `passed` that is directly below a budget. Below a grant are its children.
/// Below an agent are the grants that it made, and the delegations to it.
pub fn next_below(scope: &Scope, budget: i64, passed: i64) -> Result<Option<i64>> {
    let made = "organization_id = :org AND maker_id = :budget AND id > :passed";
    let sql = format!(
        "SELECT id FROM grants WHERE parent_id = :budget AND id > :passed
         UNION ALL SELECT id FROM grants WHERE kind = 'task' AND {made}
         UNION ALL SELECT id FROM grants WHERE kind = 'delegation' AND {made}
         UNION ALL SELECT id FROM grants
                   WHERE kind = 'delegation' AND holders = json_array(:named) AND id > :passed
         ORDER BY id"
    );
    let params = named_params! {
        ":org": scope.org,
        ":budget": budget,
        ":passed": passed,
        ":named": AgentId(budget).to_string(),
    };
    scope.first(&sql, params, |row| Ok(row.get(0)?))
}

/// After the clock has gone back from `ahead`: the grants that had expired by then expire now.
pub fn keep_expired(scope: &Scope, ahead: Timestamp) -> Result<()> {
    // A time in JSON is always written in one form, whose texts sort as the times do.
    scope.run(
        "UPDATE grants SET bounds = json_set(bounds, '$.expires_at', ?1), version = version + 1
         WHERE organization_id = ?2
           AND iif(json_valid(bounds), bounds ->> 'expires_at', NULL) BETWEEN ?1 AND ?3",
        (scope.now.to_string(), scope.org, ahead.to_string()),
    )?;
    Ok(())
}

/// Says whether it was live.
pub fn revoke(scope: &Scope, id: i64) -> Result<bool> {
    let sql = "UPDATE grants SET revoked_at = ? WHERE id = ? AND revoked_at IS NULL";
    Ok(scope.run(sql, (scope.now, id))? == 1)
}
