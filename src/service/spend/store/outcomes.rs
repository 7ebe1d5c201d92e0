//! Outcomes, and the transactions that execution routes add to them.

use super::authorizations::{COLUMNS, read};
use crate::service::db::{insert, stored_as_word};
use crate::service::spend::rules::{Authorization, Outcome};
use crate::service::spend::wire::{Transaction, TransactionStatus};
use crate::service::{Page, Result, Scope, Window};
use crate::value::AuthorizationId;

stored_as_word!(TransactionStatus);

/// Says whether this is the first outcome: the table's UNIQUE constraint admits no second.
pub fn insert(scope: &Scope, id: AuthorizationId, outcome: &Outcome) -> Result<bool> {
    let Outcome { status, amount_minor, reference, recorded_at, .. } = outcome;
    let inserted = scope.run(
        "INSERT INTO outcomes
             (authorization_id, organization_id, status, amount_minor, reference, recorded_at)
         VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (authorization_id) DO NOTHING",
        (id, scope.org, status, amount_minor, reference, recorded_at),
    )?;
    Ok(inserted == 1)
}

pub fn insert_transaction(scope: &Scope, of: &Authorization, made: &Transaction) -> Result<()> {
    insert! { scope, "transactions",
        id: made.transaction_id, organization_id: scope.org, authorization_id: of.id,
        status: made.status, agent_id: of.agent
    }
}

pub fn transactions(scope: &Scope, window: Window) -> Result<Page> {
    let (whose, id) = match scope.actor.agent() {
        Some(agent) => ("agent_id", agent.0),
        None => ("organization_id", scope.org.0),
    };
    let sql = format!(
        "SELECT {COLUMNS}, t.id AS transaction_id, t.status AS transaction_status
         FROM transactions t CROSS JOIN authorizations a ON a.id = t.authorization_id
              CROSS JOIN outcomes o ON o.authorization_id = a.id
         WHERE t.{whose} = ? AND t.id < ?
         ORDER BY t.id DESC"
    );
    scope.page(&sql, (id, window.below), window.limit, |row| {
        let (id, status) = (row.get("transaction_id")?, row.get("transaction_status")?);
        Ok(Transaction::new(id, status, &read(row)?))
    })
}
