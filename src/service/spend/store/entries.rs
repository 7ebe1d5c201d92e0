//! Entries: one dated row for each change to what counts as spent.

use std::ops::ControlFlow;

use rusqlite::{Row, named_params};

use crate::service::db::{from_row, insert, skip_damaged, stored_as_word};
use crate::service::spend::rules::{Authorization, Review};
use crate::service::{Error, Json, Result, Scope, Tx};
use crate::value::{AgentId, AuthorizationId, Currency, Day, EntryId, Timestamp, choice, id};

stored_as_word!(EntryKind);

choice! {
    EntryKind {
        Outcome = "outcome",
        LateReport = "late_report",
        /// It expired unreported, under `"on_expiry": "charge"`.
        ExpiryCharge = "expiry_charge",
        /// Its agent cancelled it, under `"on_expiry": "charge"`.
        CancellationCharge = "cancellation_charge",
        Reconciliation = "reconciliation",
        Refund = "refund",
    }
}

/// Why, and as of when, what counts as spent has changed.
pub struct Cause {
    pub id: EntryId,
    pub kind: EntryKind,
    pub at: Timestamp,
    pub reference: Option<String>,
    pub note: Option<String>,
}

impl Cause {
    pub fn new(kind: EntryKind, at: Timestamp) -> Self {
        Self { id: EntryId(id::next()), kind, at, reference: None, note: None }
    }
}

/// A change of nothing makes no entry.
pub fn insert(scope: &Scope, of: &Authorization, change_minor: i64, cause: &Cause) -> Result<()> {
    let Cause { id, kind, at, reference, note } = cause;
    if change_minor != 0 {
        insert! { scope, "entries",
            id: id, organization_id: scope.org, authorization_id: of.id, kind, dated_at: at,
            amount_minor: change_minor, currency: of.currency(), reference, note
        }?;
    }
    Ok(())
}

pub fn blank_notes(scope: &Scope, of: AuthorizationId) -> Result<()> {
    scope.run("UPDATE entries SET note = '' WHERE authorization_id = ? AND note <> ''", [of])?;
    Ok(())
}

/// What an authorization's entries in its own currency add up to, and what its refunds do.
pub fn sums(tx: &Tx, of: &Authorization) -> Result<(i64, i64)> {
    let sums = tx.first(
        "SELECT coalesce(sum(amount_minor), 0),
                coalesce(-sum(amount_minor) FILTER (WHERE kind = 'refund'), 0)
         FROM entries WHERE authorization_id = ? AND currency = ?",
        (of.id, of.currency()),
        |row| Ok(row.try_into()?),
    )?;
    Ok(sums.unwrap_or_default())
}

/// An entry, with what a report tells of its authorization. Where that row is damaged, the words
/// are left out and the money is still there.
pub struct Stored {
    pub cause: Cause,
    pub amount_minor: i64,
    pub currency: Currency,
    pub authorization_id: AuthorizationId,
    pub agent_id: AgentId,
    pub agent_name: String,
    pub merchant: Option<String>,
    pub purpose: Option<String>,
    /// JSON.
    pub attributes: Option<String>,
    pub bound_day: Day,
    pub other_budgets: Vec<i64>,
    pub review: Review,
}

fn read(row: &Row) -> Result<Stored> {
    fn unless_damaged<T: serde::de::DeserializeOwned + Default>(
        row: &Row,
        column: &str,
    ) -> Result<T> {
        let read = row.get::<_, Json<Option<T>>>(column).map_err(Error::from);
        Ok(skip_damaged(read)?.and_then(|Json(value)| value).unwrap_or_default())
    }
    Ok(from_row!(row, Stored {
        amount_minor, currency, authorization_id, agent_id, merchant, purpose, attributes,
        bound_day;
        cause: from_row!(row, Cause { id, kind, reference, note; at: row.get("dated_at")? }),
        agent_name: row.get("name")?,
        other_budgets: unless_damaged(row, "other_budgets")?,
        review: unless_damaged(row, "review")?
    }))
}

/// A stretch of an organization's entries, in the order of their times and then of their ids.
/// Entries are only added, so `newest` makes it the same stretch in every later transaction.
#[derive(Clone, Copy)]
pub struct Range {
    /// The entries that are left come after this time and id.
    after: (Timestamp, i64),
    end: Timestamp,
    newest: i64,
}

impl Range {
    pub fn of_days(scope: &Scope, first: Day, last: Day) -> Result<Self> {
        let zone = &scope.organization.time_zone;
        Ok(Self {
            after: (zone.start_of(first), 0),
            end: zone.start_of(last.next()),
            newest: scope.value("SELECT coalesce(max(id), 0) FROM entries", [])?,
        })
    }

    pub fn pass(&mut self, at: Timestamp, id: EntryId) {
        self.after = self.after.max((at, id.0));
    }
}

pub fn dated_at(scope: &Scope, id: EntryId) -> Result<Option<Timestamp>> {
    let sql = "SELECT dated_at FROM entries WHERE id = ? AND organization_id = ?";
    scope.first(sql, (id, scope.org), |row| Ok(row.get(0)?))
}

pub fn each(
    scope: &Scope,
    range: Range,
    mut visit: impl FnMut(Stored) -> Result<ControlFlow<()>>,
) -> Result<()> {
    let select = "SELECT e.*, agent_id, agents.name, bound_day, other_budgets, review,
                         iif(json_valid(terms), CAST(terms ->> 'merchant' AS TEXT), NULL) AS merchant,
                         iif(json_valid(terms), CAST(terms ->> 'purpose' AS TEXT), NULL) AS purpose,
                         iif(json_valid(terms), terms -> 'attributes', NULL) AS attributes
                  FROM entries e INDEXED BY entries_by_date
                       CROSS JOIN authorizations a ON a.id = authorization_id
                       CROSS JOIN agents ON agents.id = agent_id
                  WHERE e.organization_id = :org AND +e.id <= :newest";
    // In two parts, so that each starts with a seek however many entries share one millisecond.
    let sql = format!(
        "{select} AND dated_at = :at AND e.id > :id AND :at < :end
         UNION ALL {select} AND dated_at > :at AND dated_at < :end
         ORDER BY dated_at, e.id"
    );
    let Range { after: (at, id), end, newest } = range;
    let params =
        named_params! {":org": scope.org, ":at": at, ":id": id, ":end": end, ":newest": newest};
    scope.each(&sql, params, |row| visit(read(row)?))
}
