//! An organization's authorizations, as a retry check compares them.

use super::authorizations::{ALL_IDS, COLUMNS, WITH_OUTCOME, read_current};
use crate::service::spend::rules::{Authorization, Status};
use crate::service::{Result, Scope};
use crate::value::{AuthorizationId, Currency, Timestamp};

/// An authorization that was ever active or pending.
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
    let sql = format!(
        "SELECT {COLUMNS},
                EXISTS (SELECT 1 FROM transactions WHERE authorization_id = a.id) AS has_transaction
         FROM authorizations a {WITH_OUTCOME}
         WHERE a.id IN ({ALL_IDS}) AND question IS NULL
           AND (decision <> 'DENIED' OR ruled_at IS NOT NULL)
         ORDER BY a.id"
    );
    scope.all(&sql, [scope.org], |row| {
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
            has_transaction: row.get("has_transaction")?,
        })
    })
}
