//! Listing authorizations. One filter picks the index to walk, and the others are tested on its rows.

use rusqlite::{Row, named_params};

use super::authorizations::{COLUMNS, IS_OPEN, IS_UNREPORTED, WITH_OUTCOME, read_current};
use crate::service::db::{self, ROWS_PER_SEARCH};
use crate::service::spend::rules::{Authorization, GrantId, Status};
use crate::service::{Page, Result, Scope, Window};
use crate::value::{AgentId, AuthorizationId, Id, Timestamp, text};

#[derive(Default)]
pub struct Filter {
    pub id: Option<i64>,
    pub agent: Option<AgentId>,
    pub status: Option<Status>,
    pub unreported: Option<bool>,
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
    OR fold(idempotency_key) = :search OR ltrim(fold(reference), '#') = ltrim(:search, '#')
    OR refunded_minor > 0 AND EXISTS (
        SELECT 1 FROM entries e WHERE e.authorization_id = a.id
            AND ltrim(fold(e.reference), '#') = ltrim(:search, '#'))";

const TAIL: &str = "SELECT id FROM tail_authorizations a WHERE organization_id = :org";
const BY_ORGANIZATION: &str = "SELECT id FROM indexed_authorizations WHERE organization_id = :org";
const BY_AGENT: &str = "SELECT id FROM indexed_authorizations
    INDEXED BY authorizations_by_agent WHERE agent_id = :agent";
const BY_MERCHANT: &str = "SELECT id FROM indexed_authorizations
    INDEXED BY authorizations_by_merchant WHERE organization_id = :org AND merchant = :merchant";
const BY_BUDGET: &str = "SELECT authorization_id AS id FROM budget_authorizations
    WHERE budget_id = coalesce(:task, :envelope)";
const UNREPORTED_BY_ORGANIZATION: &str = "SELECT id FROM authorizations
    INDEXED BY unreported_by_organization WHERE organization_id = :org AND unreported";
const UNREPORTED_BY_AGENT: &str = "SELECT id FROM authorizations
    INDEXED BY unreported_by_agent WHERE agent_id = :agent AND unreported";

/// For an index that has a range for each status, with its ids in order. This selects from several
/// ranges at once, and SQLite merges them as it goes.
fn in_each_status(index: &str, statuses: &[Status], ids: &str) -> String {
    let ranges = statuses.iter().map(|status| format!("{index} AND status = '{status}' AND {ids}"));
    Vec::from_iter(ranges).join(" UNION ALL ")
}

impl Filter {
    /// Selects the ids to look at, newest first. All that match are among them.
    fn candidates(&self) -> String {
        let ids = "id >= :first AND id < :below";
        let index = match self {
            Self { id: Some(_), .. } => {
                return format!("SELECT :id AS id WHERE {ids} ORDER BY id DESC");
            }
            Self { reference: Some(_), .. } => {
                return format!(
                    "SELECT authorization_id AS id FROM outcomes INDEXED BY outcomes_by_reference
                     WHERE organization_id = :org AND reference = :reference AND {ids}
                     ORDER BY id DESC"
                );
            }
            Self { task: Some(_), .. } => BY_BUDGET,
            Self { agent: Some(_), .. } => BY_AGENT,
            Self { envelope: Some(_), .. } => BY_BUDGET,
            Self { merchant: Some(_), .. } => BY_MERCHANT,
            _ => BY_ORGANIZATION,
        };
        let statuses = self.status.as_ref().map_or(Status::ALL, std::slice::from_ref);
        let is_unreported = self.unreported == Some(true);
        let mut candidates = vec![match self.agent {
            _ if !is_unreported => in_each_status(index, statuses, ids),
            Some(_) => format!("{UNREPORTED_BY_AGENT} AND {ids}"),
            None => format!("{UNREPORTED_BY_ORGANIZATION} AND {ids}"),
        }];
        // Those whose expiry no sweep has written down yet.
        let has_lapsed = format!("{IS_OPEN} AND expires_at <= :now");
        let takes_lapsed = is_unreported || self.status == Some(Status::Expired);
        if takes_lapsed {
            candidates.push(format!(
                "SELECT id FROM indexed_authorizations a INDEXED BY authorizations_open
                 WHERE organization_id = :org AND {has_lapsed} AND {ids}"
            ));
        }
        // The lists of budgets and of unreported purchases are kept up at each write.
        let tail = format!("{TAIL} AND (:agent IS NULL OR agent_id = :agent) AND {ids}");
        if !is_unreported && index != BY_BUDGET {
            candidates.push(tail);
        } else if takes_lapsed {
            candidates.push(format!("{tail} AND {has_lapsed}"));
        }
        candidates.join(" UNION ALL ") + " ORDER BY id DESC"
    }

    fn sql(&self) -> String {
        let candidates = self.candidates();
        let counts_in = "SELECT 1 FROM budget_authorizations
                         WHERE status = a.status AND authorization_id = a.id";
        format!(
            "SELECT {COLUMNS}
             FROM ({candidates} LIMIT :most) candidate
                  CROSS JOIN authorizations a ON a.id = candidate.id {WITH_OUTCOME}
             WHERE a.organization_id = :org
               AND (:id IS NULL OR a.id = :id)
               AND (:agent IS NULL OR agent_id = :agent)
               AND (:reference IS NULL OR reference = :reference)
               AND (:merchant IS NULL OR merchant = :merchant)
               AND (:task IS NULL OR EXISTS ({counts_in} AND budget_id = :task))
               AND (:envelope IS NULL OR EXISTS ({counts_in} AND budget_id = :envelope))
               AND (:search IS NULL OR {IS_FOUND})
               AND (:unreported IS NULL OR :unreported = {IS_UNREPORTED})
               AND (:status IS NULL
                    OR :status = iif(expires_at <= :now AND {IS_OPEN}, 'expired', a.status))
             ORDER BY candidate.id DESC"
        )
    }
}

/// Newest first, and each as `show` gives it.
pub fn list(
    scope: &Scope,
    filter: &Filter,
    window: Window,
    show: fn(&Scope, Authorization) -> Authorization,
) -> Result<Page> {
    let first = filter.since.map_or(Ok(0), |since| first_id_from(scope, since))?;
    let end = filter.until.map_or(Ok(i64::MAX), |until| first_id_from(scope, until))?;
    let search = filter.search.as_ref();
    let params = named_params! {
        ":org": scope.org,
        ":now": scope.now,
        ":first": first,
        ":below": end.min(window.below),
        ":most": search.map_or(i64::MAX, |_| ROWS_PER_SEARCH.into()),
        ":id": filter.id,
        ":agent": filter.agent,
        ":status": filter.status,
        ":unreported": filter.unreported,
        ":reference": filter.reference,
        ":merchant": filter.merchant.as_deref().map(text::fold),
        ":task": filter.task.map(|task| task.number),
        ":envelope": filter.envelope.map(|envelope| envelope.number),
        ":search": search.map(|search| &search.folded),
        ":named": search.and_then(|search| AuthorizationId::parse(&search.folded)),
        ":keyed": search.and_then(|search| search.keyed),
    };
    let read = |row: &Row| Ok(show(scope, read_current(scope, row)?));
    let page = scope.page(&filter.sql(), params, window.limit, read)?;
    if search.is_none() {
        return Ok(page);
    }
    let sql = format!("{} LIMIT 1 OFFSET :most - 1", filter.candidates());
    let used = Vec::from_iter(params.iter().copied().filter(|(name, _)| sql.contains(name)));
    Ok(page.searched_to(scope.first(&sql, &*used, |row| Ok(AuthorizationId(row.get(0)?)))?))
}

/// The id that parts the authorizations made before `moment` from the rest.
fn first_id_from(scope: &Scope, moment: Timestamp) -> Result<i64> {
    let sql = "SELECT subject_id FROM tail_events
               WHERE organization_id = ? AND type = 'authorization.decided' AND created_at < ?
               ORDER BY sequence DESC";
    if let Some(earlier) = scope.first(sql, (scope.org, moment), |row| Ok(row.get::<_, i64>(0)?))? {
        return Ok(earlier + 1);
    }
    let later = in_each_status(BY_ORGANIZATION, Status::ALL, "id >= :first");
    let sql = format!(
        "SELECT id, created_at FROM authorizations WHERE id = ({later} ORDER BY id LIMIT 1)"
    );
    db::first_from(moment, 0..i64::MAX, |first| {
        let params = named_params! {":org": scope.org, ":first": first};
        scope.first(&sql, params, |row| Ok(row.try_into()?))
    })
}
