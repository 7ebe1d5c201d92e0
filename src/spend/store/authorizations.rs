//! Authorizations, with their outcomes and transactions.

use std::ops::ControlFlow;

use rusqlite::Row;

use crate::accounts::Scope;
use crate::db::{Json, Page, Tx, Window};
use crate::error::{Error, Result, invariant};
use crate::spend::rules::{Authorization, Day, Outcome, OutcomeStatus, Status, Terms};
use crate::spend::wire::Transaction;
use crate::value::id::{AgentId, AuthorizationId};
use crate::value::{Currency, FreeForm, Timestamp};

macro_rules! select {
    ($($rest:expr),+) => {
        concat!(
            "SELECT a.id, agent_id, policy_version, decision, a.status, created_at, expires_at,
                    ruled_at, reconciled_at, bound_day, charged, other_budgets, spent_minor,
                    question, proof, terms, reasons, missing,
                    o.status, o.amount_minor, o.reference, o.recorded_at",
            $($rest),+
        )
    };
}

macro_rules! select_from {
    ($index:literal, $($condition:expr),+) => {
        select!(
            " FROM authorizations a ", $index, " LEFT JOIN outcomes o ON authorization_id = a.id
              WHERE a.organization_id = ?1 AND ",
            $($condition),+
        )
    };
}

/// The conditions of the two partial indexes, which a query must repeat to use them.
macro_rules! is_waiting {
    () => {
        "(a.status = 'pending_approval' OR a.status = 'needs_information')"
    };
}

macro_rules! is_open {
    () => {
        "(a.status = 'active' OR a.status = 'pending_approval' OR a.status = 'needs_information')"
    };
}

fn read(row: &Row) -> Result<Authorization> {
    let status = row.get(4)?;
    let late = status == Status::Expired;
    let Json(FreeForm(terms)) = row.get(15)?;
    let outcome = |status| -> Result<_> {
        Ok(Outcome {
            status,
            amount_minor: row.get(19)?,
            reference: row.get(20)?,
            recorded_at: row.get(21)?,
            late,
        })
    };
    let stored = Authorization {
        id: row.get(0)?,
        agent: row.get(1)?,
        policy_version: row.get(2)?,
        decision: row.get(3)?,
        status,
        created_at: row.get(5)?,
        expires_at: row.get(6)?,
        ruled_at: row.get(7)?,
        reconciled_at: row.get(8)?,
        bound_day: row.get::<_, Option<_>>(9)?.map(Day),
        charged: row.get(10)?,
        other_budgets: row.get::<_, Json<Option<_>>>(11)?.0.unwrap_or_default(),
        spent_minor: row.get(12)?,
        question: row.get(13)?,
        proof: row.get(14)?,
        terms: Terms::stored(terms),
        reasons: row.get::<_, Json<_>>(16)?.0,
        missing: row.get::<_, Json<_>>(17)?.0,
        outcome: row.get::<_, Option<_>>(18)?.map(outcome).transpose()?,
    };
    let is_priced = stored.terms.amount() > 0 && stored.terms.currency().is_some();
    invariant(is_priced || stored.bound_day.is_none(), || {
        format!("{} was active, but its terms have no amount or no currency", stored.id)
    })?;
    Ok(stored)
}

/// Visits every authorization in the file, with its id, whether or not it can be read.
pub fn each(tx: &Tx, mut visit: impl FnMut(AuthorizationId, Result<Authorization>)) -> Result<()> {
    let sql = select!(" FROM authorizations a LEFT JOIN outcomes o ON authorization_id = a.id");
    tx.each(sql, [], |row| {
        visit(row.get(0)?, read(row));
        Ok(ControlFlow::Continue(()))
    })
}

fn read_current(scope: &Scope, row: &Row) -> Result<Authorization> {
    let mut authorization = read(row)?;
    authorization.lapse(scope.now);
    Ok(authorization)
}

/// As it was last written. An agent finds only its own.
pub fn stored(scope: &Scope, id: AuthorizationId) -> Result<Authorization> {
    let sql = select_from!("", "a.id = ?2 AND (?3 IS NULL OR agent_id = ?3)");
    let found = scope.first(sql, (scope.org, id, scope.actor.agent()), read)?;
    found.ok_or_else(|| Error::not_found("authorization"))
}

/// As it stands now.
pub fn current(scope: &Scope, id: AuthorizationId) -> Result<Authorization> {
    let mut authorization = stored(scope, id)?;
    authorization.lapse(scope.now);
    Ok(authorization)
}

/// What a replay tells of its authorization. It reads no JSON, so it is cheap and cannot fail on
/// a damaged row.
pub struct Standing {
    pub status: Status,
    pub was_active: bool,
    pub outcome: Option<OutcomeStatus>,
}

pub fn standing(scope: &Scope, id: i64) -> Result<Option<Standing>> {
    scope.first(
        "SELECT a.status, expires_at, bound_day IS NOT NULL, o.status
         FROM authorizations a LEFT JOIN outcomes o ON authorization_id = a.id WHERE a.id = ?",
        [id],
        |row| {
            let (status, expires_at, was_active, outcome): (Status, _, _, _) = row.try_into()?;
            Ok(Standing { status: status.at(scope.now, expires_at), was_active, outcome })
        },
    )
}

pub struct Filter {
    pub agent: Option<AgentId>,
    pub status: Option<Status>,
    pub id: Option<i64>,
    pub reference: Option<String>,
}

pub fn list(scope: &Scope, filter: &Filter, window: Window) -> Result<Page> {
    macro_rules! listing {
        ($index:literal, $narrowed:expr) => {
            select_from!(
                $index,
                $narrowed,
                " AND a.id < ?2 AND (?3 IS NULL OR agent_id = ?3) AND (?4 IS NULL OR a.id = ?4)
                  AND (?5 IS NULL OR reference = ?5)
                  AND (?6 IS NULL OR ?6 = iif(expires_at <= ?7 AND ",
                is_open!(),
                ", 'expired', a.status)) ORDER BY a.id DESC"
            )
        };
    }
    let Filter { agent, status, id, reference } = filter;
    let sql = match filter {
        Filter { id: Some(_), .. } => listing!("", "a.id = ?4"),
        _ if status.is_some_and(Status::is_waiting) => {
            listing!("INDEXED BY authorizations_waiting", is_waiting!())
        }
        Filter { agent: Some(_), .. } => {
            listing!("INDEXED BY authorizations_by_agent", "agent_id = ?3")
        }
        _ => listing!("INDEXED BY authorizations_by_organization", "true"),
    };
    let params = (scope.org, window.below, agent, id, reference, status, scope.now);
    scope.page(sql, params, window.limit, |row| read_current(scope, row))
}

/// Some of those whose time has passed and which are still written as open.
pub fn due(scope: &Scope, most: u32) -> Result<Vec<AuthorizationId>> {
    let sql = concat!(
        "SELECT id FROM authorizations a INDEXED BY authorizations_open WHERE organization_id = ?1 AND ",
        is_open!(),
        " AND expires_at <= ?2 ORDER BY expires_at LIMIT ?3"
    );
    scope.values(sql, (scope.org, scope.now, most))
}

/// The open authorizations that count in a budget, or would once approved.
pub fn open_in(scope: &Scope, budget: i64) -> Result<Vec<AuthorizationId>> {
    let sql = concat!(
        "SELECT id FROM authorizations a INDEXED BY authorizations_open WHERE organization_id = ?1 AND ",
        is_open!(),
        " AND expires_at > ?2
          AND (agent_id = ?3 OR iif(json_valid(other_budgets),
                                    ?3 IN (SELECT value FROM json_each(other_budgets)), false))"
    );
    scope.values(sql, (scope.org, scope.now, budget))
}

/// The owner's inbox, oldest first.
pub fn pending(scope: &Scope) -> Result<Vec<AuthorizationId>> {
    let sql = concat!(
        "SELECT id FROM authorizations a INDEXED BY authorizations_waiting
         WHERE organization_id = ? AND ",
        is_waiting!(),
        " AND status = 'pending_approval' AND expires_at > ?"
    );
    scope.values(sql, (scope.org, scope.now))
}

pub fn insert(scope: &Scope, new: &Authorization) -> Result<()> {
    new.check_invariants()?;
    let other_budgets = Some(&new.other_budgets).filter(|others| !others.is_empty());
    scope.run(
        "INSERT INTO authorizations
             (id, organization_id, agent_id, policy_version, decision, status, created_at,
              expires_at, bound_day, charged, other_budgets, spent_minor, question, proof,
              terms, reasons, missing)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0, ?, ?, ?, ?, ?)",
        (
            new.id,
            scope.org,
            new.agent,
            new.policy_version,
            new.decision,
            new.status,
            new.created_at,
            new.expires_at,
            new.bound_day.map(|day| day.0),
            new.charged,
            other_budgets.map(Json),
            new.question,
            &new.proof,
            Json(new.terms.sent()),
            Json(&new.reasons),
            Json(&new.missing),
        ),
    )?;
    Ok(())
}

/// Writes all that can change. The terms, and so the budgets, never do.
pub fn update(scope: &Scope, changed: &Authorization) -> Result<()> {
    changed.check_invariants()?;
    scope.run(
        "UPDATE authorizations SET policy_version = ?, decision = ?, status = ?, expires_at = ?,
             ruled_at = ?, reconciled_at = ?, bound_day = ?, charged = ?, spent_minor = ?,
             proof = ?, reasons = ?, missing = ?
         WHERE id = ?",
        (
            changed.policy_version,
            changed.decision,
            changed.status,
            changed.expires_at,
            changed.ruled_at,
            changed.reconciled_at,
            changed.bound_day.map(|day| day.0),
            changed.charged,
            changed.spent_minor,
            &changed.proof,
            Json(&changed.reasons),
            Json(&changed.missing),
            changed.id,
        ),
    )?;
    Ok(())
}

/// Ends a damaged authorization, of which nothing else can be written. What it reserved stays
/// reserved until it expires.
pub fn force_status(scope: &Scope, id: AuthorizationId, status: Status) -> Result<()> {
    scope.run("UPDATE authorizations SET status = ? WHERE id = ?", (status, id)).map(drop)
}

/// After the clock has gone back by `gap_ms`: what is open keeps the time that it had left, and
/// what was bound on a later day than `today` counts as bound today. Gives all that were ever
/// active.
pub fn rewind(scope: &Scope, gap_ms: i64, today: Day) -> Result<Vec<AuthorizationId>> {
    let sql = concat!(
        "UPDATE authorizations AS a SET expires_at = expires_at - ? WHERE organization_id = ? AND ",
        is_open!()
    );
    scope.run(sql, (gap_ms, scope.org))?;
    let sql =
        "UPDATE authorizations SET bound_day = ?1 WHERE organization_id = ?2 AND bound_day > ?1";
    scope.run(sql, (today.0, scope.org))?;
    let sql = "SELECT id FROM authorizations WHERE organization_id = ? AND bound_day IS NOT NULL";
    scope.values(sql, [scope.org])
}

/// Says whether this is the first outcome: the table's UNIQUE constraint admits no second.
pub fn insert_outcome(scope: &Scope, id: AuthorizationId, outcome: &Outcome) -> Result<bool> {
    let Outcome { status, amount_minor, reference, recorded_at, .. } = outcome;
    let inserted = scope.run(
        "INSERT INTO outcomes
             (authorization_id, organization_id, status, amount_minor, reference, recorded_at)
         VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (authorization_id) DO NOTHING",
        (id, scope.org, status, amount_minor, reference, recorded_at),
    )?;
    Ok(inserted == 1)
}

pub fn insert_transaction(scope: &Scope, id: AuthorizationId, made: &Transaction) -> Result<()> {
    scope.run(
        "INSERT INTO transactions (id, organization_id, authorization_id, status)
         VALUES (?, ?, ?, ?)",
        (made.transaction_id, scope.org, id, made.status),
    )?;
    Ok(())
}

pub fn transactions(scope: &Scope, window: Window) -> Result<Page> {
    scope.page(
        select!(
            ", t.id, t.status
             FROM transactions t CROSS JOIN authorizations a ON a.id = t.authorization_id
                  CROSS JOIN outcomes o ON o.authorization_id = a.id
             WHERE t.organization_id = ?1 AND t.id < ?2 AND (?3 IS NULL OR agent_id = ?3)
             ORDER BY t.id DESC"
        ),
        (scope.org, window.below, scope.actor.agent()),
        window.limit,
        |row| Ok(Transaction::new(row.get(22)?, row.get(23)?, &read(row)?)),
    )
}

/// An authorization that was ever active or pending, as far as a retry check compares it.
pub struct Effect {
    pub id: AuthorizationId,
    pub merchant: String,
    pub amount_minor: i64,
    pub currency: Currency,
    pub status: Status,
    pub spent_minor: i64,
    /// When it will expire, if it is active.
    pub open_until: Option<Timestamp>,
    pub has_outcome: bool,
    pub has_transaction: bool,
}

/// Oldest first.
pub fn effects(scope: &Scope) -> Result<Vec<Effect>> {
    let sql = select!(
        ", EXISTS (SELECT 1 FROM transactions t WHERE t.authorization_id = a.id)
         FROM authorizations a LEFT JOIN outcomes o ON authorization_id = a.id
         WHERE a.organization_id = ? AND decision <> 'NEEDS_INFORMATION'
           AND (decision <> 'DENIED' OR ruled_at IS NOT NULL)
         ORDER BY a.id"
    );
    scope.all(sql, [scope.org], |row| {
        let Authorization { id, status, spent_minor, expires_at, outcome, terms, .. } =
            read_current(scope, row)?;
        Ok(Effect {
            id,
            merchant: terms.merchant().unwrap_or_default().to_owned(),
            amount_minor: terms.amount(),
            currency: terms.currency().unwrap_or_default(),
            status,
            spent_minor,
            open_until: expires_at.filter(|_| status == Status::Active),
            has_outcome: outcome.is_some(),
            has_transaction: row.get(22)?,
        })
    })
}
