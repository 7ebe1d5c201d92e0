//! The SQL of finished keys.

use super::dialect::OWNER;
use super::{Answer, Attempt, Dialect, Fingerprint, Key, QUATTRINO};
use crate::service::db::{in_full, insert};
use crate::service::{Result, Scope};
use crate::value::RequestId;

pub struct Stored {
    /// The request that was first given this answer.
    pub request: RequestId,
    pub fingerprint: Fingerprint,
    pub answer: Answer,
    /// Headers on how its subject stands now, once a route that tells of that has looked.
    pub present: Vec<(&'static str, &'static str)>,
}

/// What the attempt's key has stored, for this request or for another.
pub(super) fn find_for(scope: &Scope, attempt: &Attempt) -> Result<Option<Stored>> {
    let found = find(scope, attempt.dialect, &attempt.key)?;
    if found.is_some() || attempt.dialect.tag != OWNER.tag {
        return Ok(found);
    }
    // Some of the owner's keys from format 1 are still among the agents'. A fingerprint covers its
    // actor, so no agent's matches.
    let among_agents = find(scope, &QUATTRINO, &attempt.key)?;
    Ok(among_agents.filter(|stored| stored.fingerprint == attempt.fingerprint))
}

fn find(scope: &Scope, dialect: &Dialect, key: &Key) -> Result<Option<Stored>> {
    if let Some(text) = &key.format_1_text
        && let Some(stored) = select(scope, dialect, text, true)?
    {
        return Ok(Some(stored));
    }
    select(scope, dialect, key.as_str(), false)
}

/// A key past its retention is free, whether or not a sweep has reached it.
fn select(
    scope: &Scope,
    dialect: &Dialect,
    key: &str,
    only_from_format_1: bool,
) -> Result<Option<Stored>> {
    scope.first(
        concat!(
            "SELECT k.id, fingerprint, status, location, k.subject_id, event_id, ",
            in_full!("coalesce(body, data)", "k.subject_id"),
            " FROM idempotency_keys k LEFT JOIN events e ON e.id = event_id
              WHERE k.organization_id = ? AND dialect = ? AND key = ?
                AND (expires_at IS NULL OR expires_at > ?) AND (from_format_1 OR NOT ?)"
        ),
        (scope.org, dialect.tag, key, scope.now, only_from_format_1),
        |row| {
            let (request, fingerprint, status, location, subject, event, body) = row.try_into()?;
            let answer = Answer { status, body, event, location, subject, secret: None };
            let fingerprint = Fingerprint(fingerprint);
            Ok(Stored { request, fingerprint, answer, present: Vec::new() })
        },
    )
}

/// The id of what the request with this key made or changed, for a search. The owner also finds
/// the subjects of its own keys.
pub fn subject_of(scope: &Scope, dialect: &'static Dialect, key: &str) -> Result<Option<i64>> {
    let Some(key) = dialect.key(key) else { return Ok(None) };
    let found = match find(scope, dialect, &key)? {
        None => find(scope, dialect.spoken_by(scope.actor), &key)?,
        found => found,
    };
    Ok(found.and_then(|stored| stored.answer.subject))
}

pub(super) fn insert(scope: &Scope, attempt: &Attempt, answer: &Answer) -> Result<()> {
    let Attempt { request, dialect, key, fingerprint, .. } = attempt;
    let expires_at = dialect.retention_seconds.map(|seconds| scope.now.plus_seconds(seconds));
    if expires_at.is_some() {
        scope.run(
            "DELETE FROM idempotency_keys
             WHERE organization_id = ? AND dialect = ? AND key = ? AND expires_at <= ?",
            (scope.org, dialect.tag, key.as_str(), scope.now),
        )?;
    }
    let body = answer.event.is_none().then(|| scope.shorten(&answer.body, answer.subject));
    insert! { scope, "idempotency_keys",
        id: request, organization_id: scope.org, dialect: dialect.tag, key: key.as_str(),
        fingerprint: fingerprint.0, subject_id: answer.subject, expires_at, status: answer.status,
        location: answer.location, body: body.transpose()?, event_id: answer.event
    }
}
