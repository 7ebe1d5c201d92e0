//! An agent's purchases of the last 24 hours at one merchant, which together may be one amount
//! that was split into parts. Their sum is kept, so that no decision adds them all up.

use crate::accounts::Scope;
use crate::error::Result;
use crate::spend::rules::{Authorization, Part, Status};
use crate::value::id::{AgentId, AuthorizationId, SignalId};
use crate::value::text::fold;
use crate::value::{Currency, Timestamp};

pub struct Parts {
    agent: AgentId,
    /// Folded.
    merchant: String,
    currency: Currency,
    as_of: Timestamp,
    pub sum_minor: i64,
    /// The latest signal that these parts raised.
    pub signal: Option<SignalId>,
}

impl Parts {
    fn counted(&self, part: Part) -> i64 {
        if part.counts_until > self.as_of { part.amount_minor } else { 0 }
    }
}

/// As they stand now. Those that stopped counting since the sum was stored are taken off it,
/// unless all have stopped, as after a pause, when there may be very many to visit.
pub fn load(scope: &Scope, agent: AgentId, merchant: &str, currency: Currency) -> Result<Parts> {
    let merchant = fold(merchant);
    let stored = scope.first(
        "WITH own AS NOT MATERIALIZED (
             SELECT counts_until, amount_minor FROM parts
             WHERE agent_id = ?1 AND merchant = ?2 AND currency = ?3)
         SELECT max(as_of, ?4), signal_id,
                iif(EXISTS (SELECT 1 FROM own WHERE counts_until > ?4),
                    amount_minor - (SELECT coalesce(sum(amount_minor), 0) FROM own
                                    WHERE counts_until > as_of AND counts_until <= ?4),
                    0)
         FROM part_sums WHERE agent_id = ?1 AND merchant = ?2 AND currency = ?3",
        (agent, &merchant, &currency, scope.now),
        |row| Ok(row.try_into()?),
    )?;
    let (as_of, signal, sum_minor) = stored.unwrap_or((scope.now, None, 0));
    Ok(Parts { agent, merchant, currency, as_of, sum_minor, signal })
}

/// The latest of those that count, oldest first.
pub fn latest(scope: &Scope, parts: &Parts, most: u32) -> Result<Vec<AuthorizationId>> {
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

/// Stores the parts after a decision, which adds one if it made the authorization active.
pub fn record(scope: &Scope, mut parts: Parts, decided: &Authorization) -> Result<()> {
    if decided.status == Status::Active {
        let part = decided.part(scope.now);
        scope.run(
            "INSERT INTO parts (authorization_id, organization_id, agent_id, merchant, currency,
                                made_at, counts_until, amount_minor)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (
                decided.id,
                scope.org,
                parts.agent,
                &parts.merchant,
                &parts.currency,
                scope.now,
                part.counts_until,
                part.amount_minor,
            ),
        )?;
        parts.sum_minor += parts.counted(part);
        return save_sum(scope, &parts);
    }
    // A refusal makes no row, so that asking at ever new merchants does not fill the table.
    scope.run(
        "UPDATE part_sums SET as_of = ?, amount_minor = ?, signal_id = ?
         WHERE agent_id = ? AND merchant = ? AND currency = ?",
        (parts.as_of, parts.sum_minor, parts.signal, parts.agent, &parts.merchant, &parts.currency),
    )?;
    Ok(())
}

/// Follows an authorization that has ended, or whose spending has changed.
pub fn recount(scope: &Scope, changed: &Authorization) -> Result<()> {
    let stored = scope.first(
        "SELECT made_at, counts_until, amount_minor FROM parts WHERE authorization_id = ?",
        [changed.id],
        |row| Ok(row.try_into()?),
    )?;
    let Some((made_at, counts_until, amount_minor)) = stored else { return Ok(()) };
    let merchant = changed.terms.merchant().unwrap_or_default();
    let mut parts = load(scope, changed.agent, merchant, changed.currency())?;
    let part = changed.part(made_at);
    parts.sum_minor += parts.counted(part) - parts.counted(Part { amount_minor, counts_until });
    scope.run(
        "UPDATE parts SET counts_until = ?, amount_minor = ? WHERE authorization_id = ?",
        (part.counts_until, part.amount_minor, changed.id),
    )?;
    save_sum(scope, &parts)
}

fn save_sum(scope: &Scope, parts: &Parts) -> Result<()> {
    let Parts { agent, merchant, currency, as_of, sum_minor, signal } = parts;
    scope.run(
        "INSERT INTO part_sums
             (agent_id, merchant, currency, organization_id, as_of, amount_minor, signal_id)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
         ON CONFLICT DO UPDATE SET as_of = ?5, amount_minor = ?6, signal_id = ?7",
        (agent, merchant, currency, scope.org, as_of, sum_minor, signal),
    )?;
    Ok(())
}

/// After the clock has gone back: what was made later than now counts as made now.
pub fn rewind(scope: &Scope) -> Result<()> {
    scope.run(
        "UPDATE parts SET made_at = min(made_at, ?2), counts_until = coalesce(
             (SELECT iif(status = 'active', expires_at, 0) FROM authorizations
              WHERE id = authorization_id AND NOT charged AND spent_minor = 0),
             counts_until - max(made_at - ?2, 0))
         WHERE organization_id = ?1 AND counts_until > ?2",
        (scope.org, scope.now),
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
