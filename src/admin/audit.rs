//! Checks a file: SQLite's own structure first, and then that its books agree with each other.

use std::ops::ControlFlow;

use crate::db::{Tx, in_full};
use crate::error::Result;
use crate::{delivery, events, spend};

/// Each query gives one line for each thing that is wrong.
const CHECKS: [(&str, &str); 7] = [
    ("pages and indexes", "SELECT * FROM pragma_integrity_check WHERE integrity_check <> 'ok'"),
    (
        "references",
        "SELECT printf('a row of %s refers to a missing row of %s', \"table\", parent)
         FROM pragma_foreign_key_check",
    ),
    (
        "reservations",
        "SELECT printf('budget %016x: %d is stored as reserved, but its reservations make %d',
                       budget_id, total_reserved, held)
         FROM (SELECT budget_id, total_reserved,
                      (SELECT coalesce(sum(amount_minor), 0) FROM reservations r
                       WHERE r.budget_id = l.budget_id AND r.currency = l.currency) AS held
               FROM ledgers l)
         WHERE total_reserved <> held",
    ),
    (
        "recent purchases",
        "SELECT printf('agt_%016x: %d is stored as its last day at one merchant, but its parts make %d',
                       agent_id, amount_minor, parts_minor)
         FROM (SELECT agent_id, amount_minor,
                      (SELECT coalesce(sum(amount_minor), 0) FROM parts
                       WHERE agent_id = s.agent_id AND merchant = s.merchant
                         AND currency = s.currency AND counts_until > s.as_of) AS parts_minor
               FROM part_sums s)
         WHERE amount_minor <> parts_minor",
    ),
    (
        "the form of stored answers",
        concat!(
            "SELECT printf('the stored answer to req_%016x cannot be read', id) FROM idempotency_keys
             WHERE length(fingerprint) <> 33 OR body IS NOT NULL AND json_valid(",
            in_full!("body", "subject_id"),
            ") IS NOT true"
        ),
    ),
    (
        "stored answers",
        "SELECT printf('the stored answer to req_%016x has no effect behind it', id)
         FROM idempotency_keys k
         WHERE body IS NULL AND NOT EXISTS (SELECT 1 FROM events WHERE id = k.event_id)
            OR subject_id IS NOT NULL
           AND NOT EXISTS (SELECT 1 FROM authorizations WHERE id = k.subject_id)
           AND NOT EXISTS (SELECT 1 FROM orders WHERE id = k.subject_id)
           AND NOT EXISTS (SELECT 1 FROM grants WHERE id = k.subject_id)
           AND NOT EXISTS (SELECT 1 FROM agents WHERE id = k.subject_id)
           AND NOT EXISTS (SELECT 1 FROM services WHERE id = k.subject_id)",
    ),
    (
        "events",
        "SELECT printf('org_%016x lacks %d of its events', id, missing)
         FROM (SELECT id, (SELECT max(sequence) - count(*) FROM events
                           WHERE organization_id = o.id) - sequence_floor AS missing
               FROM organizations o)
         WHERE missing <> 0",
    ),
];

type Reading = fn(&Tx, &mut dyn FnMut(String)) -> Result<()>;

/// Each reads a module's rows as the server would.
const READINGS: [(&str, Reading); 3] =
    [("event data", events::audit), ("orders", delivery::audit), ("totals", spend::audit)];

/// How many times [`run`] calls `begins`.
pub const STEPS: usize = CHECKS.len() + READINGS.len();

/// Tells `begins` of each step, and `differs` of each thing that is wrong.
pub fn run(
    tx: &Tx,
    mut begins: impl FnMut(&'static str),
    mut differs: impl FnMut(String),
) -> Result<()> {
    for (step, sql) in CHECKS {
        begins(step);
        tx.each(sql, [], |row| {
            differs(row.get(0)?);
            Ok(ControlFlow::Continue(()))
        })?;
    }
    READINGS.into_iter().try_for_each(|(step, read)| {
        begins(step);
        read(tx, &mut differs)
    })
}
