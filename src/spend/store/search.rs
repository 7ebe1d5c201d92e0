//! Listing authorizations. One filter picks the index to walk, and the others are tested on its rows.

use rusqlite::named_params;

use super::authorizations::{COLUMNS, IS_OPEN, IS_WAITING, WITH_OUTCOME, read_current};
use crate::accounts::Scope;
use crate::db::{Page, Window};
use crate::error::Result;
use crate::spend::rules::{GrantId, Status};
use crate::value::id::{AgentId, AuthorizationId, Id};
use crate::value::{Timestamp, text};

#[derive(Default)]
pub struct Filter {
    pub id: Option<i64>,
    pub agent: Option<AgentId>,
    pub status: Option<Status>,
    pub reference: Option<String>,
    pub merchant: Option<String>,
    pub task: Option<GrantId>,
    pub envelope: Option<GrantId>,
    /// Made at this time or later.
    pub since: Option<Timestamp>,
    /// Made before this time.
    pub until: Option<Timestamp>,
    pub search: Option<Search>,
}

/// Finds a whole id, key or reference, or a part of a merchant.
pub struct Search {
    pub folded: String,
    /// What another key than the binding's was used on, such as an execution's or a refund's.
    pub keyed: Option<i64>,
}

const IS_FOUND: &str = "
    a.id IN (:named, :keyed) OR instr(merchant, :search)
    OR fold(idempotency_key) = :search OR fold(reference) = :search
    OR refunded_minor > 0 AND EXISTS (
        SELECT 1 FROM entries e WHERE e.authorization_id = a.id AND fold(e.reference) = :search)";

impl Filter {
    /// The rows to walk, the condition that finds them there, and the column that has their id.
    fn source(&self) -> (&'static str, &'static str, &'static str) {
        if self.id.is_some() {
            ("authorizations a", "a.id = :id", "a.id")
        } else if self.status.is_some_and(Status::is_waiting) {
            ("authorizations a INDEXED BY authorizations_waiting", IS_WAITING, "a.id")
        } else if self.task.is_some() || self.envelope.is_some() {
            (
                "budget_authorizations b CROSS JOIN authorizations a ON a.id = b.authorization_id",
                "b.budget_id = coalesce(:task, :envelope)",
                "b.authorization_id",
            )
        } else if self.merchant.is_some() {
            (
                "authorizations a INDEXED BY authorizations_by_merchant",
                "merchant = :merchant",
                "a.id",
            )
        } else if self.agent.is_some() {
            ("authorizations a INDEXED BY authorizations_by_agent", "agent_id = :agent", "a.id")
        } else {
            ("authorizations a INDEXED BY authorizations_by_organization", "true", "a.id")
        }
    }

    fn sql(&self) -> String {
        let (rows, condition, id) = self.source();
        let counts_in = "SELECT 1 FROM budget_authorizations WHERE authorization_id = a.id";
        format!(
            "SELECT {COLUMNS} FROM {rows} {WITH_OUTCOME}
             WHERE a.organization_id = :org AND {condition} AND {id} >= :first AND {id} < :below
               AND (:id IS NULL OR a.id = :id)
               AND (:agent IS NULL OR agent_id = :agent)
               AND (:reference IS NULL OR reference = :reference)
               AND (:merchant IS NULL OR merchant = :merchant)
               AND (:task IS NULL OR EXISTS ({counts_in} AND budget_id = :task))
               AND (:envelope IS NULL OR EXISTS ({counts_in} AND budget_id = :envelope))
               AND (:search IS NULL OR {IS_FOUND})
               AND (:status IS NULL
                    OR :status = iif(expires_at <= :now AND {IS_OPEN}, 'expired', a.status))
             ORDER BY {id} DESC"
        )
    }
}

/// Newest first.
pub fn list(scope: &Scope, filter: &Filter, window: Window) -> Result<Page> {
    let first = filter.since.map_or(Ok(0), |since| first_id_from(scope, since))?;
    let end = filter.until.map_or(Ok(i64::MAX), |until| first_id_from(scope, until))?;
    let window = Window { below: end.min(window.below), ..window };
    let search = filter.search.as_ref();
    let floor =
        search.map_or(Ok(None), |_| scope.search_floor("authorizations", scope.org, window))?;
    let params = named_params! {
        ":org": scope.org,
        ":now": scope.now,
        ":first": first.max(floor.unwrap_or(0)),
        ":below": window.below,
        ":id": filter.id,
        ":agent": filter.agent,
        ":status": filter.status,
        ":reference": filter.reference,
        ":merchant": filter.merchant.as_deref().map(text::fold),
        ":task": filter.task.map(|task| task.number),
        ":envelope": filter.envelope.map(|envelope| envelope.number),
        ":search": search.map(|search| &search.folded),
        ":named": search.and_then(|search| AuthorizationId::parse(&search.folded)),
        ":keyed": search.and_then(|search| search.keyed),
    };
    let page = scope.page(&filter.sql(), params, window.limit, |row| read_current(scope, row))?;
    Ok(page.searched_to(floor.filter(|floor| *floor > first).map(AuthorizationId)))
}

/// The id that parts the authorizations made before `moment` from the rest. An organization's
/// clock never runs back, so its ids and its times are in the same order. A binary search of at
/// most 63 steps finds the place, and no binding pays for an index by time.
fn first_id_from(scope: &Scope, moment: Timestamp) -> Result<i64> {
    let mut unknown = 0..i64::MAX;
    while !unknown.is_empty() {
        let middle = unknown.start.midpoint(unknown.end);
        let next: Option<(i64, Timestamp)> = scope.first(
            "SELECT id, created_at FROM authorizations INDEXED BY authorizations_by_organization
             WHERE organization_id = ? AND id >= ? ORDER BY id",
            (scope.org, middle),
            |row| Ok(row.try_into()?),
        )?;
        match next {
            Some((id, created_at)) if created_at < moment => unknown.start = id + 1,
            _ => unknown.end = middle,
        }
    }
    Ok(unknown.start)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spend::rules::GrantKind;

    #[test]
    fn each_filter_walks_a_range_of_its_own_index_in_order() {
        let file = rusqlite::Connection::open_in_memory().unwrap();
        file.execute_batch(include_str!("../../../schema.sql")).unwrap();
        crate::db::define_fold(&file).unwrap();
        let grant = Some(GrantId { kind: GrantKind::Task, number: 1 });
        let by_budget =
            "b USING PRIMARY KEY (budget_id=? AND authorization_id>? AND authorization_id<?)";
        for (filter, walks) in [
            (Filter::default(), "by_organization (organization_id=? AND rowid>? AND rowid<?)"),
            (
                Filter { merchant: Some(String::new()), ..Filter::default() },
                "by_merchant (organization_id=? AND merchant=? AND rowid>? AND rowid<?)",
            ),
            (Filter { task: grant, ..Filter::default() }, by_budget),
            (Filter { envelope: grant, ..Filter::default() }, by_budget),
        ] {
            let mut plan = file.prepare(&format!("EXPLAIN QUERY PLAN {}", filter.sql())).unwrap();
            let steps = plan.raw_query().mapped(|row| row.get::<_, String>("detail"));
            let steps = Vec::from_iter(steps.map(Result::unwrap));
            assert!(steps[0].ends_with(walks), "{steps:?}");
            assert!(!steps.iter().any(|step| step.contains("SCAN") || step.contains("TEMP")));
        }
    }
}
