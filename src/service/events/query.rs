//! Reading the event log: a filtered page of it, or all that follows a cursor.

use std::ops::{ControlFlow, Range};

use rusqlite::{Row, ToSql, named_params};

use super::log::{Audience, COLUMNS, EVERYONE, Event, EventType, WITH_ACTOR, latest};
use crate::service::db::{self, ROWS_PER_SEARCH, skip_damaged};
use crate::service::{Page, Result, Scope};
use crate::value::{CredentialId, Timestamp};

/// How many events [`follow`] passes in one call, at most.
const STRETCH: usize = 1000;

const INDEXED: &str = "indexed_events CROSS JOIN events e USING (organization_id, sequence)";

/// The view `tail_events`, with one lower bound so that SQLite starts at the later of the two.
const TAIL: (&str, &str) = (
    "events e",
    "sequence >= max(:first, (SELECT indexed_through + 1 FROM organizations WHERE id = :org))",
);

#[derive(Default)]
pub struct Filter {
    /// The sequence that the list goes on from, in its order.
    pub after: Option<i64>,
    pub is_newest_first: bool,
    pub subject: Option<i64>,
    pub kind: Option<EventType>,
    pub actor: Option<CredentialId>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

impl Filter {
    /// The sequences that its dates and its place in the list leave.
    fn sequences(&self, scope: &Scope) -> Result<Range<i64>> {
        let at = |moment| first_sequence_from(scope, moment);
        let (first, end) = (self.since.map_or(Ok(0), at)?, self.until.map_or(Ok(i64::MAX), at)?);
        Ok(match self.after {
            Some(after) if self.is_newest_first => first..end.min(after),
            Some(after) => first.max(after + 1)..end,
            None => first..end,
        })
    }

    fn direction(&self) -> &'static str {
        if self.is_newest_first { "DESC" } else { "ASC" }
    }

    /// Gives `read` the query for the events that match and that the caller may see.
    fn query<T>(
        &self,
        scope: &Scope,
        sequences: Range<i64>,
        read: impl FnOnce(&str, &[(&str, &dyn ToSql)]) -> T,
    ) -> T {
        let audience = Audience::of(scope.actor).column();
        // The ranges of an index to walk. Each has its events in the order of their sequences.
        let ranges: &[_] = match self {
            Self { subject: Some(_), .. } => &[
                (
                    "events e INDEXED BY events_by_subject",
                    "subject_id = :subject AND sequence >= :first",
                ),
                ("events e NOT INDEXED", "e.id = :subject AND sequence >= :first"),
            ],
            _ if audience.is_some() => &[
                (INDEXED, "list = :audience AND sequence >= :first"),
                (INDEXED, "list = :everyone AND sequence >= :first"),
                TAIL,
            ],
            Self { kind: Some(_), .. } => &[(INDEXED, "list = :type AND sequence >= :first"), TAIL],
            _ => &[("events e", "sequence >= :first")],
        };
        let selects = ranges.iter().map(|(source, range)| {
            format!(
                "SELECT {COLUMNS} FROM {source} {WITH_ACTOR}
                 WHERE e.organization_id = :org AND {range} AND sequence < :end
                   AND (:audience IS NULL OR audience = :audience OR audience = :everyone)
                   AND (:subject IS NULL OR :subject IN (subject_id, e.id))
                   AND (:actor IS NULL OR credential_id = :actor)
                   AND (:type IS NULL OR type = :type)"
            )
        });
        let sql =
            Vec::from_iter(selects).join(" UNION ALL ") + " ORDER BY sequence " + self.direction();
        let params = named_params! {
            ":org": scope.org,
            ":first": sequences.start,
            ":end": sequences.end,
            ":actor": self.actor,
            ":audience": audience,
            ":everyone": EVERYONE,
            ":subject": self.subject,
            ":type": self.kind,
        };
        read(&sql, params)
    }
}

/// The events that the actor may see.
pub fn list(scope: &Scope, filter: &Filter, limit: usize) -> Result<Page> {
    let read = |row: &Row| Event::read_for(scope.actor, row);
    let mut sequences = filter.sequences(scope)?;
    // An index by actor would cost every write, so one request looks at a bounded stretch.
    let sql = format!(
        "SELECT sequence FROM events WHERE organization_id = ? AND sequence >= ? AND sequence < ?
         ORDER BY sequence {} LIMIT 1 OFFSET ?",
        filter.direction()
    );
    let params = (scope.org, sequences.start, sequences.end, ROWS_PER_SEARCH - 1);
    let last = filter.actor.map(|_| scope.first(&sql, params, |row| Ok(row.get(0)?)));
    let last: Option<i64> = last.transpose()?.flatten();
    match last {
        Some(last) if filter.is_newest_first => sequences.start = last,
        Some(last) => sequences.end = last + 1,
        None => {}
    }
    let page = filter.query(scope, sequences, |sql, params| scope.page(sql, params, limit, read));
    Ok(page?.searched_to(last))
}

/// The sequence that parts the events before `moment` from the rest.
fn first_sequence_from(scope: &Scope, moment: Timestamp) -> Result<i64> {
    let sql = "SELECT sequence, created_at FROM events WHERE organization_id = ? AND sequence >= ?
               ORDER BY sequence";
    db::first_from(moment, 0..latest(scope)? + 1, |first| {
        scope.first(sql, (scope.org, first), |row| Ok(row.try_into()?))
    })
}

/// Follows the events that the actor may see from `cursor`, for a bounded stretch, and moves the
/// cursor over each. `take` gets those of these `types`, or all if there are none.
pub fn follow(
    scope: &Scope,
    cursor: &mut i64,
    types: Option<&[EventType]>,
    mut take: impl FnMut(Event) -> Result<ControlFlow<()>>,
) -> Result<()> {
    let mut passed = 0;
    Filter::default().query(scope, cursor.saturating_add(1)..i64::MAX, |sql, params| {
        scope.each(sql, params, |row| {
            *cursor = row.get("sequence")?;
            passed += 1;
            let is_wanted = |types: &[_]| row.get("type").is_ok_and(|kind| types.contains(&kind));
            let event = types
                .is_none_or(is_wanted)
                .then(|| skip_damaged(Event::read_for(scope.actor, row)));
            let flow = event.transpose()?.flatten().map(&mut take).transpose()?;
            let ends = flow.is_some_and(|flow| flow.is_break()) || passed == STRETCH;
            Ok(if ends { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })
    })
}
