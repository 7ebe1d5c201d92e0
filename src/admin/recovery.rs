//! What an operator does to a whole file with the server stopped: marking it as restored, and
//! bringing its clocks back from the future.

use std::sync::Arc;

use crate::accounts::{Actor, Directory, Organization};
use crate::db::Tx;
use crate::error::Result;
use crate::events::log;
use crate::spend;
use crate::value::Timestamp;
use crate::value::clock::DAY_SECONDS;

/// Times that are never further ahead than so many seconds, by table and column.
const DEADLINES: [(&str, &str, i64); 11] = [
    ("answers", "expires_at", DAY_SECONDS),
    ("authorizations", "created_at", 0),
    ("denials", "denied_at", 0),
    ("entries", "dated_at", 0),
    ("idempotency_keys", "expires_at", DAY_SECONDS),
    ("part_sums", "sweep_at", DAY_SECONDS),
    ("quotes", "discard_at", DAY_SECONDS),
    ("quotes", "expires_at", 0),
    ("signals", "created_at", 0),
    ("webhook_retries", "due_at", DAY_SECONDS),
    ("webhooks", "paused_until", DAY_SECONDS),
];

fn organizations(tx: &Tx) -> Result<Vec<Arc<Organization>>> {
    log::resume_ids(tx)?;
    Ok(Directory::load(tx)?.organizations())
}

/// Tells every organization's listeners that later events were lost.
pub fn mark_restored(tx: &Tx) -> Result<()> {
    let mark =
        |restored: &Arc<Organization>| log::append_restored(&restored.scope(tx, Actor::Owner));
    organizations(tx)?.iter().try_for_each(mark)
}

/// Brings each clock that is ahead of the machine's back to it, and says how many were.
pub fn reset_clocks(tx: &Tx) -> Result<usize> {
    let mut organizations = organizations(tx)?;
    organizations.retain(|organization| organization.clock.now() > Timestamp::wall());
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
        present.save_clock()?;
    }
    Ok(organizations.len())
}
