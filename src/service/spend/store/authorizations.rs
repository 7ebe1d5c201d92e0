//! Reading and writing authorizations.

use std::ops::ControlFlow;

use rusqlite::{Row, named_params};
use serde::Serializer as _;

use crate::service::accounts::records;
use crate::service::db::{MIN_EXCERPT_BYTES, from_row, insert, stored_as_word, update};
use crate::service::spend::rules::{
    Authorization, Decision, Outcome, OutcomeStatus, Review, Standing, Status, Terms,
};
use crate::service::spend::wire::has_own_field;
use crate::service::{Error, Json, Result, Scope, Tx, invariant};
use crate::value::{AuthorizationId, Day, FreeForm, Object, Timestamp, text};

stored_as_word!(Decision, OutcomeStatus, Status);

/// What [`read`] takes, from `authorizations a` and `outcomes o`.
pub(super) const COLUMNS: &str = "a.*, o.status AS outcome_status, o.amount_minor AS paid_minor,
    o.reference, o.recorded_at";
pub(super) const WITH_OUTCOME: &str = "LEFT JOIN outcomes o ON o.authorization_id = a.id";

/// The condition of the index `authorizations_open`, which a query must repeat to use it.
pub(super) const IS_OPEN: &str =
    "(a.status = 'active' OR a.status = 'pending_approval' OR a.status = 'needs_information')";
/// At the time `:now`, whether or not its expiry has been written down.
pub(super) const IS_UNREPORTED: &str = "(unreported OR a.status = 'active' AND expires_at <= :now)";
const OPEN_STATUSES: &str = "('active', 'pending_approval', 'needs_information')";

/// The ids of all that the organization `?1` has.
pub(super) const ALL_IDS: &str = "SELECT id FROM indexed_authorizations WHERE organization_id = ?1
    UNION ALL SELECT id FROM tail_authorizations WHERE organization_id = ?1";

/// The ids of those of the organization `?1` that wait for approval at the time `?2`, in order.
const PENDING: &str = "SELECT id FROM indexed_authorizations
    WHERE organization_id = ?1 AND status = 'pending_approval' AND +expires_at > ?2
    UNION ALL SELECT id FROM tail_authorizations
    WHERE organization_id = ?1 AND status = 'pending_approval' AND expires_at > ?2
    ORDER BY id";

pub(super) fn read(row: &Row) -> Result<Authorization> {
    let Json(FreeForm(terms)) = row.get("terms")?;
    let Json(other_budgets): Json<Option<_>> = row.get("other_budgets")?;
    let Json(review): Json<Option<_>> = row.get("review")?;
    let outcome = |status| -> Result<_> {
        Ok(from_row!(row, Outcome {
            reference, recorded_at;
            status, amount_minor: row.get("paid_minor")?,
            late: row.get::<_, Status>("status")? != Status::Consumed
        }))
    };
    let stored = from_row!(row, Authorization {
        id, policy_version, decision, status, created_at, expires_at, ruled_at, reconciled_at,
        bound_day, charged, holds, reserved_until, unreported, spent_minor, refunded_minor,
        idempotency_key, question, proof, redacted_at;
        agent: row.get("agent_id")?,
        other_budgets: other_budgets.unwrap_or_default(),
        review: review.unwrap_or_default(),
        terms: Terms::stored(terms),
        reasons: row.get::<_, Json<_>>("reasons")?.0,
        missing: row.get::<_, Json<_>>("missing")?.0,
        outcome: row.get::<_, Option<_>>("outcome_status")?.map(outcome).transpose()?
    });
    let is_priced = stored.terms.amount() > 0 && stored.terms.currency().is_some();
    invariant(is_priced || stored.bound_day.is_none(), || {
        format!("{} was active, but its terms have no amount or no currency", stored.id)
    })?;
    Ok(stored)
}

/// Visits every authorization in the file, with its id, whether or not it can be read.
pub fn each(
    tx: &Tx,
    mut visit: impl FnMut(AuthorizationId, Result<Authorization>) -> Result<()>,
) -> Result<()> {
    tx.each(&format!("SELECT {COLUMNS} FROM authorizations a {WITH_OUTCOME}"), [], |row| {
        visit(row.get("id")?, read(row)).map(ControlFlow::Continue)
    })
}

pub(super) fn read_current(scope: &Scope, row: &Row) -> Result<Authorization> {
    up_to_date(scope, read(row)?)
}

/// Applies what has happened to it without a write of its own: the passing of time, and the
/// revoking of a key whose approval it had while it still waits.
fn up_to_date(scope: &Scope, mut stored: Authorization) -> Result<Authorization> {
    stored.lapse(scope.now);
    if stored.status == Status::PendingApproval {
        for approval in std::mem::take(&mut stored.review.rulings) {
            let key = approval.actor.as_ref().and_then(|actor| actor.credential_id);
            if !key.map_or(Ok(false), |key| records::is_revoked(scope, key))? {
                stored.review.rulings.push(approval);
            }
        }
    }
    Ok(stored)
}

/// As it was last written. An agent finds only its own.
pub fn stored(scope: &Scope, id: AuthorizationId) -> Result<Authorization> {
    let sql = format!(
        "SELECT {COLUMNS} FROM authorizations a {WITH_OUTCOME}
         WHERE a.organization_id = ?1 AND a.id = ?2 AND (?3 IS NULL OR agent_id = ?3)"
    );
    let found = scope.first(&sql, (scope.org, id, scope.actor.agent()), read)?;
    found.ok_or_else(|| Error::not_found("authorization"))
}

/// As it stands now.
pub fn current(scope: &Scope, id: AuthorizationId) -> Result<Authorization> {
    up_to_date(scope, stored(scope, id)?)
}

/// It reads no JSON, so it is cheap and cannot fail on a damaged row.
pub fn standing(scope: &Scope, id: i64) -> Result<Option<Standing>> {
    let sql = format!(
        "SELECT a.status, expires_at, {IS_UNREPORTED}, o.status
         FROM authorizations a {WITH_OUTCOME} WHERE a.id = :id"
    );
    scope.first(&sql, named_params! {":now": scope.now, ":id": id}, |row| {
        let (status, expires_at, is_unreported, outcome): (Status, _, _, _) = row.try_into()?;
        Ok(Standing { status: status.at(scope.now, expires_at), is_unreported, outcome })
    })
}

/// Some of those whose time has passed and which are still written as open.
pub fn due(scope: &Scope, most: u32) -> Result<Vec<AuthorizationId>> {
    let is_due = format!("organization_id = ?1 AND {IS_OPEN} AND expires_at <= ?2");
    let sql = format!(
        "SELECT id, expires_at FROM indexed_authorizations a INDEXED BY authorizations_open
         WHERE {is_due}
         UNION ALL SELECT id, expires_at FROM tail_authorizations a WHERE {is_due}
         ORDER BY expires_at LIMIT ?3"
    );
    scope.values(&sql, (scope.org, scope.now, most))
}

/// One of those that are written as open and count in a budget, or would once approved. It does
/// not read the tail, so that must have been indexed since the budget's last binding.
pub fn first_open_in(scope: &Scope, budget: i64) -> Result<Option<AuthorizationId>> {
    let sql = format!(
        "SELECT id FROM indexed_authorizations WHERE agent_id = ?1 AND status IN {OPEN_STATUSES}
         UNION ALL
         SELECT id FROM budget_authorizations b CROSS JOIN authorizations a ON id = authorization_id
         WHERE budget_id = ?1 AND b.status IN {OPEN_STATUSES} AND +a.status = b.status"
    );
    scope.first(&sql, [budget], |row| Ok(row.get(0)?))
}

/// The owner's inbox, oldest first.
pub fn pending(scope: &Scope) -> Result<Vec<AuthorizationId>> {
    scope.values(PENDING, (scope.org, scope.now))
}

/// For how many seconds the oldest in the inbox has waited, or 0.
pub fn longest_wait(scope: &Scope) -> Result<i64> {
    let sql = format!("SELECT created_at FROM authorizations WHERE id = ({PENDING})");
    let oldest =
        scope.first(&sql, (scope.org, scope.now), |row| Ok(row.get::<_, Timestamp>(0)?))?;
    Ok(oldest.map_or(0, |since| (scope.now.0 - since.0) / 1000))
}

/// The text of the terms, and the character at which their excerpt starts, if they have one. An
/// answer repeats the terms that it has no field for, so those go last and are the excerpt.
fn terms_text(terms: &Terms) -> Result<(String, Option<u32>)> {
    let whole = serde_json::to_string(terms.sent())?;
    if whole.len() < MIN_EXCERPT_BYTES {
        return Ok((whole, None));
    }
    let members = |has_field: bool| -> Result<String> {
        let mut text = Vec::new();
        let some = terms.sent().iter().filter(|(name, _)| has_own_field(name) == has_field);
        serde_json::Serializer::new(&mut text).collect_map(some)?;
        Ok(String::from_utf8_lossy(&text[1..text.len() - 1]).into_owned())
    };
    let (start, excerpt) = (members(true)?, members(false)?);
    if start.is_empty() || excerpt.len() < MIN_EXCERPT_BYTES {
        return Ok((whole, None));
    }
    let start = format!("{{{start},");
    Ok((format!("{start}{excerpt}}}"), Some(start.chars().count() as u32 + 1)))
}

fn other_budgets(of: &Authorization) -> Option<Json<&Vec<i64>>> {
    (!of.other_budgets.is_empty()).then_some(Json(&of.other_budgets))
}

fn review(of: &Authorization) -> Option<Json<&Review>> {
    (!of.review.is_empty()).then_some(Json(&of.review))
}

pub fn insert(scope: &Scope, new: &Authorization) -> Result<()> {
    new.check_invariants()?;
    let (terms, excerpt_at) = terms_text(&new.terms)?;
    let Authorization { policy_version, decision, status, expires_at, charged, proof, .. } = new;
    insert! { scope, "authorizations",
        id: new.id, organization_id: scope.org, agent_id: new.agent, policy_version, decision,
        status, created_at: new.created_at, expires_at, bound_day: new.bound_day, charged,
        other_budgets: other_budgets(new), spent_minor: 0, question: new.question, proof, terms,
        reasons: Json(&new.reasons), missing: Json(&new.missing),
        idempotency_key: new.idempotency_key, merchant: new.terms.merchant().map(text::fold),
        review: review(new), excerpt_at, holds: new.holds, reserved_until: new.reserved_until
    }?;
    list_under_budgets(scope, new)
}

fn list_under_budgets(scope: &Scope, listed: &Authorization) -> Result<()> {
    let sql =
        "INSERT INTO budget_authorizations (budget_id, status, authorization_id, organization_id)
               VALUES (?, ?, ?, ?)";
    (listed.other_budgets.iter()).try_for_each(|budget| {
        scope.run(sql, (budget, listed.status, listed.id, scope.org)).map(drop)
    })
}

/// Only an open authorization's status ever changes.
fn relist_under_budgets(scope: &Scope, id: AuthorizationId, status: Status) -> Result<()> {
    let sql = format!(
        "UPDATE budget_authorizations SET status = ?2
         WHERE authorization_id = ?1 AND status IN {OPEN_STATUSES} AND budget_id IN (
             SELECT value
             FROM authorizations a, json_each(iif(json_valid(other_budgets), other_budgets, '[]'))
             WHERE a.id = ?1)"
    );
    scope.run(&sql, (id, status)).map(drop)
}

/// Changes its row in the indexes, if it has left the tail. It must have been open until now.
fn reindex(scope: &Scope, id: AuthorizationId) -> Result<()> {
    let sql = format!(
        "UPDATE indexed_authorizations
         SET (status, expires_at) = (SELECT status, expires_at FROM authorizations WHERE id = ?2)
         WHERE organization_id = ?1 AND status IN {OPEN_STATUSES} AND id = ?2"
    );
    scope.run(&sql, (scope.org, id)).map(drop)
}

/// An approval decides again, and a policy may have been given another envelope meanwhile.
pub fn set_other_budgets(scope: &Scope, held: &mut Authorization, budgets: Vec<i64>) -> Result<()> {
    for earlier in std::mem::replace(&mut held.other_budgets, budgets) {
        let sql = "DELETE FROM budget_authorizations
                   WHERE budget_id = ? AND status = ? AND authorization_id = ?";
        scope.run(sql, (earlier, held.status, held.id))?;
    }
    let sql = "UPDATE authorizations SET other_budgets = ? WHERE id = ?";
    scope.run(sql, (other_budgets(held), held.id))?;
    list_under_budgets(scope, held)
}

/// Writes all that can change, but for its budgets.
pub fn update(scope: &Scope, new: &Authorization) -> Result<()> {
    new.check_invariants()?;
    let Authorization { policy_version, decision, status, expires_at, charged, proof, .. } = new;
    update! { scope, "authorizations",
        id: new.id, policy_version, decision, status, expires_at, ruled_at: new.ruled_at,
        reconciled_at: new.reconciled_at, bound_day: new.bound_day, charged,
        spent_minor: new.spent_minor, proof, reasons: Json(&new.reasons),
        missing: Json(&new.missing), refunded_minor: new.refunded_minor, review: review(new),
        holds: new.holds, reserved_until: new.reserved_until, unreported: new.unreported,
        redacted_at: new.redacted_at
    }?;
    reindex(scope, new.id)?;
    if new.other_budgets.is_empty() {
        return Ok(());
    }
    relist_under_budgets(scope, new.id, new.status)
}

/// Has `edit` change its terms, its review, and an object that has its `reasons`. The terms that
/// answers have a field for must stay as they are, since the excerpt starts after them.
pub fn edit_text(scope: &Scope, id: AuthorizationId, edit: fn(&mut Object)) -> Result<()> {
    let sql = "SELECT terms, coalesce(review, '{}'), json_object('reasons', json(reasons))
               FROM authorizations WHERE id = ?";
    let before = scope.first(sql, [id], |row| {
        let object = |column| row.get(column).map(|Json(FreeForm(object))| object);
        Ok([object(0)?, object(1)?, object(2)?])
    })?;
    let mut after = before.clone().ok_or_else(|| Error::not_found("authorization"))?;
    after.iter_mut().for_each(edit);
    if before.as_ref() == Some(&after) {
        return Ok(());
    }
    let [terms, review, with_reasons] = after;
    update! { scope, "authorizations",
        id: id, terms: Json(terms), review: (!review.is_empty()).then_some(Json(review)),
        reasons: Json(&with_reasons["reasons"])
    }
}

/// Ends a damaged authorization, of which nothing else can be written. What it reserved stays
/// reserved for as long as it would have.
pub fn force_status(scope: &Scope, id: AuthorizationId, status: Status) -> Result<()> {
    scope.run("UPDATE authorizations SET status = ? WHERE id = ?", (status, id))?;
    reindex(scope, id)?;
    relist_under_budgets(scope, id, status)
}

/// After the clock has gone back by `gap_ms`: what is open or reserved keeps the time that it had
/// left, and what was bound on a later day than `today` counts as bound today. Gives all that were
/// ever active.
pub fn rewind(scope: &Scope, gap_ms: i64, today: Day) -> Result<Vec<AuthorizationId>> {
    let own = format!("id IN ({ALL_IDS})");
    let earlier = format!("AS a SET expires_at = expires_at - ?2 WHERE {IS_OPEN}");
    scope.run(&format!("UPDATE authorizations {earlier} AND {own}"), (scope.org, gap_ms))?;
    let sql = format!("UPDATE indexed_authorizations {earlier} AND organization_id = ?1");
    scope.run(&sql, (scope.org, gap_ms))?;
    let sql = format!(
        "UPDATE authorizations
         SET reserved_until = iif(reserved_until - ?2 > ?3, reserved_until - ?2, NULL)
         WHERE {own} AND reserved_until < ?4"
    );
    scope.run(&sql, (scope.org, gap_ms, scope.now, Timestamp::NEVER))?;
    let sql = format!("UPDATE authorizations SET bound_day = ?2 WHERE {own} AND bound_day > ?2");
    scope.run(&sql, (scope.org, today.0))?;
    let sql = format!("SELECT id FROM authorizations WHERE {own} AND bound_day IS NOT NULL");
    scope.values(&sql, [scope.org])
}
