//! An agent's purchases of the last 24 hours at one merchant, which together may be one amount
//! that was split into parts. Their sum is kept, so that no decision adds them all up.

use crate::service::db::RowKey;
use crate::service::spend::rules::{Authorization, Part, Share, Status};
use crate::service::{Result, Scope, Tx, invariant};
use crate::value::{
    AgentId, AuthorizationId, Currency, DAY_SECONDS, OrganizationId, SignalId, Timestamp,
};

const SUMS_PER_SWEEP: u32 = 100;
const PARTS_PER_SWEEP: u32 = 500;

/// The parts of one sum are swept no more often than this.
const REST_SECONDS: i64 = 60;

#[derive(Clone)]
pub struct Parts {
    agent: AgentId,
    /// Folded.
    merchant: String,
    currency: Currency,
    as_of: Timestamp,
    pub sum_minor: i64,
    /// The latest signal that these parts raised.
    pub signal: Option<SignalId>,
    /// Whether `part_sums` has them, or will at the commit.
    has_row: bool,
    /// New parts wait here, in the writer's cache, and are stored with their sum.
    unstored: Vec<NewPart>,
}

#[derive(Clone, Copy)]
struct NewPart {
    authorization: AuthorizationId,
    made_at: Timestamp,
    part: Part,
}

impl Parts {
    fn counted(&self, part: Part) -> i64 {
        if part.counts_until > self.as_of { part.amount_minor } else { 0 }
    }

    /// A copy of `self` may have stored some of them already.
    fn store_new(&self, tx: &Tx, org: OrganizationId) -> Result<()> {
        let Self { agent, merchant, currency, .. } = self;
        for &NewPart { authorization, made_at, part } in &self.unstored {
            let Part { amount_minor, counts_until } = part;
            tx.run(
                "INSERT INTO parts (authorization_id, organization_id, agent_id, merchant, currency,
                                    made_at, counts_until, amount_minor)
                 VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
                (authorization, org, agent, merchant, currency, made_at, counts_until, amount_minor),
            )?;
        }
        Ok(())
    }

    /// Comes before a query that needs every part to be in the table.
    fn flush_new(&mut self, scope: &Scope) -> Result<()> {
        if self.unstored.is_empty() {
            return Ok(());
        }
        self.store_new(scope, scope.org)?;
        self.unstored.clear();
        save_sum(scope, self.clone())
    }
}

/// As they stand now. Those that stopped counting since the sum was stored are taken off it,
/// unless all have stopped, as after a pause, when there may be very many to visit.
/// `merchant` is folded.
pub fn load(scope: &Scope, agent: AgentId, merchant: String, currency: Currency) -> Result<Parts> {
    let mut parts = scope.cached(key(scope, agent, &merchant, &currency), || {
        let stored = scope.first(
            "SELECT as_of, signal_id, amount_minor FROM part_sums
             WHERE agent_id = ? AND merchant = ? AND currency = ?",
            (agent, &merchant, &currency),
            |row| Ok(row.try_into()?),
        )?;
        let (as_of, signal, sum_minor) = stored.unwrap_or((scope.now, None, 0));
        let has_row = stored.is_some();
        Ok(Parts { agent, merchant, currency, as_of, sum_minor, signal, has_row, unstored: vec![] })
    })?;
    if parts.as_of < scope.now && parts.sum_minor > 0 {
        if parts.unstored.iter().any(|new| new.part.counts_until <= scope.now) {
            parts.flush_new(scope)?;
        }
        let Parts { merchant, currency, as_of, sum_minor, unstored, .. } = &parts;
        parts.sum_minor = scope.value(
            "WITH own AS NOT MATERIALIZED (
                 SELECT counts_until, amount_minor FROM parts
                 WHERE agent_id = ?1 AND merchant = ?2 AND currency = ?3)
             SELECT iif(?7 OR EXISTS (SELECT 1 FROM own WHERE counts_until > ?5),
                        ?6 - (SELECT coalesce(sum(amount_minor), 0) FROM own
                              WHERE counts_until > ?4 AND counts_until <= ?5),
                        0)",
            (agent, merchant, currency, as_of, scope.now, sum_minor, !unstored.is_empty()),
        )?;
    }
    parts.as_of = parts.as_of.max(scope.now);
    Ok(parts)
}

fn key(scope: &Scope, agent: AgentId, merchant: &str, currency: &Currency) -> RowKey {
    scope.row(agent.0, format!("{currency}{merchant}"))
}

/// The latest of those that count, oldest first.
pub fn latest(scope: &Scope, parts: &mut Parts, most: u32) -> Result<Vec<AuthorizationId>> {
    parts.flush_new(scope)?;
    let mut latest = scope.values(
        "SELECT authorization_id FROM parts
         WHERE agent_id = ? AND merchant = ? AND currency = ? AND counts_until > ?
           AND amount_minor > 0
         ORDER BY counts_until DESC LIMIT ?",
        (parts.agent, &parts.merchant, &parts.currency, parts.as_of, most),
    )?;
    latest.sort();
    Ok(latest)
}

/// Stores the parts after a decision, which adds its share if it made the authorization active.
pub fn record(
    scope: &Scope,
    mut parts: Parts,
    decided: &Authorization,
    share: &Share,
) -> Result<()> {
    if decided.status == Status::Active {
        let part = decided.part(share.amount_minor, scope.now);
        parts.unstored.push(NewPart { authorization: decided.id, made_at: scope.now, part });
        parts.sum_minor += parts.counted(part);
        return save_sum(scope, parts);
    }
    // A refusal makes no row, so that asking at ever new merchants does not fill the table.
    if parts.has_row { save_sum(scope, parts) } else { Ok(()) }
}

/// Follows an authorization that has ended, or whose spending has changed.
pub fn recount(scope: &Scope, changed: &Authorization) -> Result<()> {
    for share in changed.terms.shares() {
        let mut parts = load(scope, changed.agent, share.folded, changed.currency())?;
        if parts.unstored.iter().any(|new| new.authorization == changed.id) {
            parts.flush_new(scope)?;
        }
        let stored = scope.first(
            "SELECT made_at, counts_until, amount_minor FROM parts
             WHERE authorization_id = ? AND merchant = ?",
            (changed.id, &parts.merchant),
            |row| Ok(row.try_into()?),
        )?;
        let Some((made_at, counts_until, amount_minor)) = stored else { continue };
        let part = changed.part(share.amount_minor, made_at);
        parts.sum_minor += parts.counted(part) - parts.counted(Part { amount_minor, counts_until });
        scope.run(
            "UPDATE parts SET counts_until = ?, amount_minor = ?
             WHERE authorization_id = ? AND merchant = ?",
            (part.counts_until, part.amount_minor, changed.id, &parts.merchant),
        )?;
        save_sum(scope, parts)?;
    }
    Ok(())
}

fn save_sum(scope: &Scope, parts: Parts) -> Result<()> {
    invariant(parts.sum_minor >= 0, || format!("{} has parts that sum to below 0", parts.agent))?;
    let (org, key) = (scope.org, key(scope, parts.agent, &parts.merchant, &parts.currency));
    scope.store_later(key, Parts { has_row: true, ..parts }, move |tx, parts| {
        parts.store_new(tx, org)?;
        let Parts { agent, merchant, currency, as_of, sum_minor, signal, .. } = parts;
        let sweep_at = as_of.plus_seconds(DAY_SECONDS);
        tx.run(
            "INSERT INTO part_sums (agent_id, merchant, currency, organization_id, as_of,
                                    amount_minor, signal_id, sweep_at)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)
             ON CONFLICT DO UPDATE SET as_of = ?5, amount_minor = ?6, signal_id = ?7",
            (agent, merchant, currency, org, as_of, sum_minor, signal, sweep_at),
        )?;
        Ok(())
    })
}

const DUE: &str = "SELECT agent_id, merchant, currency FROM part_sums
                   WHERE organization_id = ? AND sweep_at <= ? ORDER BY sweep_at LIMIT ?";

pub fn has_old(scope: &Scope) -> Result<bool> {
    Ok(scope.first(DUE, (scope.org, scope.now, 1), |_| Ok(()))?.is_some())
}

/// Deletes some of the parts that stopped counting a day ago, which not even a late report can
/// make count again, and the sums that have no part left. Says whether more may be due.
pub fn sweep(scope: &Scope) -> Result<bool> {
    let due: Vec<(AgentId, String, Currency)> =
        scope.all(DUE, (scope.org, scope.now, SUMS_PER_SWEEP), |row| Ok(row.try_into()?))?;
    let own = "agent_id = ?1 AND merchant = ?2 AND currency = ?3";
    let mut parts_left = PARTS_PER_SWEEP;
    for (agent, merchant, currency) in &due {
        // The sum must stop counting them before they go.
        let parts = load(scope, *agent, merchant.clone(), currency.clone())?;
        save_sum(scope, Parts { sum_minor: parts.sum_minor.max(0), ..parts })?;
        scope.flush()?;
        let sql = format!(
            "DELETE FROM parts WHERE merchant = ?2 AND authorization_id IN (
                 SELECT authorization_id FROM parts WHERE {own} AND counts_until <= ?4
                 ORDER BY counts_until, amount_minor, authorization_id LIMIT ?5)"
        );
        let a_day_ago = scope.now.plus_seconds(-DAY_SECONDS);
        parts_left -= scope.run(&sql, (agent, merchant, currency, a_day_ago, parts_left))? as u32;
        if parts_left == 0 {
            return Ok(true);
        }
        let sql = format!("SELECT min(counts_until) FROM parts WHERE {own}");
        let first_end: Option<Timestamp> = scope.value(&sql, (agent, merchant, currency))?;
        let Some(first_end) = first_end else {
            scope
                .run(&format!("DELETE FROM part_sums WHERE {own}"), (agent, merchant, currency))?;
            continue;
        };
        let next = first_end.plus_seconds(DAY_SECONDS).max(scope.now.plus_seconds(REST_SECONDS));
        let sql = format!("UPDATE part_sums SET sweep_at = ?4 WHERE {own}");
        scope.run(&sql, (agent, merchant, currency, next))?;
    }
    Ok(due.len() == SUMS_PER_SWEEP as usize)
}

/// After the clock has gone back: what was made later than now counts as made now.
pub fn rewind(scope: &Scope) -> Result<()> {
    scope.flush()?;
    scope.run(
        "UPDATE parts SET made_at = min(made_at, ?2), counts_until = coalesce(
             (SELECT min(coalesce(reserved_until, 0), min(made_at, ?2) + ?3) FROM authorizations
              WHERE id = authorization_id AND NOT charged AND spent_minor = 0),
             counts_until - max(made_at - ?2, 0))
         WHERE organization_id = ?1 AND counts_until > ?2",
        (scope.org, scope.now, DAY_SECONDS * 1000),
    )?;
    scope.run(
        "UPDATE part_sums AS s SET as_of = ?2, amount_minor =
             (SELECT coalesce(sum(amount_minor), 0) FROM parts
              WHERE agent_id = s.agent_id AND merchant = s.merchant AND currency = s.currency
                AND counts_until > ?2)
         WHERE organization_id = ?1",
        (scope.org, scope.now),
    )?;
    Ok(())
}
