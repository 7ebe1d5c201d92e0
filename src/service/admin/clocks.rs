//! Brings a file's clocks back from the future, with the server stopped.

use std::sync::Arc;

use crate::service::events::log;
use crate::service::{Actor, Directory, Organization, Result, Tx, spend};
use crate::value::{DAY_SECONDS, Timestamp};

/// Times that are never further ahead than so many seconds, by table and column.
const DEADLINES: [(&str, &str, i64); 12] = [
    ("answers", "expires_at", DAY_SECONDS),
    ("authorizations", "created_at", 0),
    ("denials", "denied_at", 0),
    ("entries", "dated_at", 0),
    ("events", "created_at", 0),
    ("idempotency_keys", "expires_at", DAY_SECONDS),
    ("part_sums", "sweep_at", DAY_SECONDS),
    ("quotes", "discard_at", DAY_SECONDS),
    ("quotes", "expires_at", 0),
    ("signals", "created_at", 0),
    ("webhook_retries", "due_at", DAY_SECONDS),
    ("webhooks", "paused_until", DAY_SECONDS),
];

/// The organizations whose clocks are ahead of the machine's.
pub fn ahead(tx: &Tx) -> Result<Vec<Arc<Organization>>> {
    let mut organizations = Directory::load(tx)?.organizations();
    organizations.retain(|organization| organization.clock.now() > Timestamp::wall());
    Ok(organizations)
}

/// Brings each clock that is ahead of the machine's back to it, and says how many were.
pub fn reset(tx: &Tx) -> Result<usize> {
    log::resume_ids(tx)?;
    let organizations = ahead(tx)?;
    for organization in &organizations {
        let ahead = organization.scope(tx, Actor::Owner);
        organization.clock.rewind();
        let present = organization.scope(tx, Actor::Owner);
        spend::rewind(&ahead, &present)?;
        for (table, column, seconds) in DEADLINES {
            let sql = format!(
                "UPDATE {table} SET {column} = ?1 WHERE organization_id = ?2 AND {column} > ?1"
            );
            tx.run(&sql, (present.now.plus_seconds(seconds), present.org))?;
        }
        // A key that has expired stays expired.
        tx.run(
            "UPDATE credentials SET expires_at = ?1
             WHERE organization_id = ?2 AND expires_at BETWEEN ?1 AND ?3",
            (present.now, present.org, ahead.now),
        )?;
        present.save_clock()?;
    }
    Ok(organizations.len())
}
