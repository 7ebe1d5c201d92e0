//! Checks a file: SQLite's own structure first, and then that its books agree with each other.

use std::ops::ControlFlow;

use crate::db::Tx;
use crate::error::Result;
use crate::spend;

/// Each query gives one line for each thing that is wrong.
const CHECKS: [(&str, &str); 6] = [
    ("pages and indexes", "SELECT * FROM pragma_integrity_check WHERE integrity_check <> 'ok'"),
    (
        "references",
        "SELECT printf('a row of %s refers to a missing row of %s', \"table\", parent)
         FROM pragma_foreign_key_check",
    ),
    (
        "outcomes",
        "SELECT printf('auth_%016x is %s with %d spent, but its outcome is %s', id, a.status,
                       spent_minor, coalesce(o.status || ' with ' || amount_minor, 'missing'))
         FROM authorizations a LEFT JOIN outcomes o ON authorization_id = id
         WHERE (a.status = 'consumed') <> (o.status IS NOT NULL)
            OR (reconciled_at IS NULL AND CASE
                    WHEN o.status = 'succeeded' THEN spent_minor <> amount_minor
                    WHEN charged THEN spent_minor NOT IN (0, terms ->> 'amount_minor')
                    ELSE spent_minor <> 0 END)",
    ),
    (
        "reservations",
        "SELECT printf('budget %016x: %d is stored as reserved, but its reservations make %d',
                       budget_id, total_reserved, held)
         FROM (SELECT budget_id, total_reserved,
                      (SELECT coalesce(sum(amount_minor), 0) FROM reservations r
                       WHERE r.budget_id = l.budget_id) AS held
               FROM ledgers l)
         WHERE total_reserved <> held",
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

/// How many times [`run`] calls `begins`.
pub const STEPS: usize = CHECKS.len() + 1;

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
    begins("totals");
    spend::audit::compare_totals(tx, differs)
}
