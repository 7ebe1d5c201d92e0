//! Checks a file: SQLite's own structure first, and then that its books agree with each other.

use std::ops::ControlFlow;

use crate::service::db::in_full;
use crate::service::{Result, Tx, delivery, events, spend};

/// Each query gives one line for each thing that is wrong.
const CHECKS: [(&str, &str); 13] = [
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
        // A retry of such a write would do it again. Delivr's keys, and optional ones, may be gone.
        "idempotency keys",
        r#"SELECT printf('auth_%016x has lost the idempotency key that bound it', id)
           FROM authorizations
           WHERE id NOT IN (SELECT subject_id FROM idempotency_keys k
                            WHERE dialect = 'q' AND key = (SELECT idempotency_key FROM authorizations
                                                           WHERE id = k.subject_id))
           UNION ALL
           SELECT printf('txn_%016x has lost its idempotency key', id) FROM transactions
           WHERE authorization_id NOT IN (
               SELECT subject_id FROM idempotency_keys
               WHERE subject_id IS NOT NULL AND instr(body, '"transaction":{'))
           UNION ALL
           SELECT printf('auth_%016x has lost the idempotency key of a refund', id)
           FROM (SELECT authorization_id AS id, 1 AS lost FROM entries WHERE kind = 'refund'
                 UNION ALL
                 SELECT subject_id, -1 FROM idempotency_keys WHERE dialect = 'o' AND status = 201)
           GROUP BY id HAVING sum(lost) > 0"#,
    ),
    (
        // Revoking a budget finds what to cancel in this list.
        "the lists of budgets' purchases",
        "WITH counted AS (
             SELECT value AS budget_id, status, a.id AS authorization_id, organization_id
             FROM authorizations a, json_each(iif(json_valid(other_budgets), other_budgets, '[]')))
         SELECT printf('auth_%016x is missing from the list of budget %016x',
                       authorization_id, budget_id)
         FROM (SELECT * FROM counted EXCEPT SELECT * FROM budget_authorizations)
         UNION ALL
         SELECT printf('auth_%016x is wrongly in the list of budget %016x, as %s',
                       authorization_id, budget_id, status)
         FROM (SELECT * FROM budget_authorizations EXCEPT SELECT * FROM counted)",
    ),
    (
        // Lists, expiries and revoking find purchases here.
        "the indexes of purchases",
        "SELECT printf('auth_%016x is missing from the indexes, or is wrong there', id)
         FROM authorizations a
         WHERE id NOT IN (SELECT id FROM tail_authorizations) AND NOT EXISTS (
             SELECT 1 FROM indexed_authorizations i
             WHERE (i.organization_id, i.status, i.id, i.agent_id, i.merchant, i.expires_at)
                IS (a.organization_id, a.status, a.id, a.agent_id, a.merchant, a.expires_at))
         UNION ALL
         SELECT printf('auth_%016x is wrongly in the indexes, as %s', id, status)
         FROM indexed_authorizations i
         WHERE id IN (SELECT id FROM tail_authorizations) OR NOT EXISTS (
             SELECT 1 FROM authorizations a
             WHERE (a.organization_id, a.status, a.id) = (i.organization_id, i.status, i.id))
         UNION ALL
         SELECT printf('auth_%016x has lost its agent', id) FROM authorizations
         WHERE agent_id NOT IN (SELECT id FROM agents)",
    ),
    (
        "the indexes of events",
        "SELECT printf('evt_%016x is missing from the indexes, or is wrongly there', e.id)
         FROM events e JOIN organizations o ON o.id = organization_id
         WHERE (SELECT count(*) FROM indexed_events i
                WHERE i.organization_id = o.id AND list IN (type, audience)
                  AND i.sequence = e.sequence)
            <> iif(sequence > indexed_through, 0, 1 + (audience IS NOT NULL))",
    ),
    (
        // A day is allowed either way, since format 1 could run its clock back at a restart.
        "the dates of entries",
        "SELECT printf('ent_%016x is dated before its purchase was made, or in the future', e.id)
         FROM entries e JOIN authorizations a ON a.id = authorization_id
              JOIN organizations o ON o.id = a.organization_id
         WHERE dated_at NOT BETWEEN a.created_at - 86400000 AND clock_floor + 86400000
            OR e.organization_id <> o.id",
    ),
    (
        "policies",
        "SELECT printf('agt_%016x has lost its policy', id) FROM agents
         WHERE NOT EXISTS (SELECT 1 FROM policies WHERE agent_id = id AND version = policy_version)",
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
