//! Fills the indexes that serve lists and expiries, some time after the writes that they list.
//!
//! Each organization has its own place in each index, so a write that entered itself in all of them
//! would put a page of each in the log. Instead an organization's newest events, and the
//! authorizations that they announce, are its *tail*. The tail is indexed all at once, which takes
//! about as many pages as a few writes would. A query of these indexes must read the tail
//! too, unless [`index_tail`] has just emptied it.

use super::{Result, Scope, Tx};
use crate::value::OrganizationId;

/// The tail is indexed with each event whose sequence is a multiple of this, so it stays short.
const TAIL_EVENTS: i64 = 128;

/// A tail that began this long ago is indexed too, so a quiet organization has none to read.
const TAIL_SECONDS: i64 = 10;

/// Follows the storing of each event.
pub fn after_event(tx: &Tx, organization: OrganizationId, sequence: i64) -> Result<()> {
    if sequence % TAIL_EVENTS == 0 { index_stored(tx, organization) } else { Ok(()) }
}

pub fn has_old_tail(scope: &Scope) -> Result<bool> {
    let sql = "SELECT created_at <= ? FROM tail_events WHERE organization_id = ? ORDER BY sequence";
    let params = (scope.now.plus_seconds(-TAIL_SECONDS), scope.org);
    Ok(scope.first(sql, params, |row| Ok(row.get(0)?))?.unwrap_or(false))
}

/// Afterwards the indexes have all of the organization's events and authorizations.
pub fn index_tail(scope: &Scope) -> Result<()> {
    scope.flush()?;
    index_stored(scope, scope.org)
}

fn index_stored(tx: &Tx, organization: OrganizationId) -> Result<()> {
    let statements = [
        "INSERT OR IGNORE INTO indexed_authorizations
         SELECT * FROM tail_authorizations WHERE organization_id = ?",
        "INSERT OR IGNORE INTO indexed_events
         SELECT organization_id, type, sequence FROM tail_events WHERE organization_id = ?1
         UNION ALL
         SELECT organization_id, audience, sequence FROM tail_events
         WHERE organization_id = ?1 AND audience IS NOT NULL",
        "UPDATE organizations SET indexed_through = latest
         FROM (SELECT max(sequence) AS latest FROM events WHERE organization_id = ?1)
         WHERE id = ?1 AND latest > indexed_through",
    ];
    statements.into_iter().try_for_each(|sql| tx.run(sql, [organization]).map(drop))
}
