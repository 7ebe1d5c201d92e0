//! The SQL of finished keys.

use super::{Answer, Attempt, Dialect, Fingerprint, Key};
use crate::accounts::Scope;
use crate::error::Result;
use crate::value::id::RequestId;

pub struct Stored {
    /// The request that was first given this answer.
    pub request: RequestId,
    pub fingerprint: Fingerprint,
    pub answer: Answer,
    /// How its subject stands now, once a route that tells of that has looked.
    pub present_status: Option<&'static str>,
}

/// A key past its retention is free, whether or not a sweep has reached it.
pub fn find(scope: &Scope, dialect: &Dialect, key: &Key) -> Result<Option<Stored>> {
    scope.first(
        "SELECT id, fingerprint, status, location, subject_id, event_id,
                coalesce(body, (SELECT data FROM events WHERE id = event_id))
         FROM idempotency_keys
         WHERE organization_id = ? AND dialect = ? AND key = ?
           AND (expires_at IS NULL OR expires_at > ?)",
        (scope.org, dialect.tag, key.as_str(), scope.now),
        |row| {
            let (request, fingerprint, status, location, subject, event, body) = row.try_into()?;
            let answer = Answer { status, body, event, location, subject, secret: None };
            Ok(Stored {
                request,
                fingerprint: Fingerprint(fingerprint),
                answer,
                present_status: None,
            })
        },
    )
}

/// The id of what the request with this key made, for a search.
pub fn subject_of(scope: &Scope, dialect: &Dialect, key: &str) -> Result<Option<i64>> {
    let Some(key) = dialect.key(key) else { return Ok(None) };
    Ok(find(scope, dialect, &key)?.and_then(|stored| stored.answer.subject))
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
    scope.run(
        "INSERT INTO idempotency_keys (id, organization_id, dialect, key, fingerprint,
                                       subject_id, expires_at, status, location, body, event_id)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (
            request,
            scope.org,
            dialect.tag,
            key.as_str(),
            fingerprint.0,
            answer.subject,
            expires_at,
            answer.status,
            &answer.location,
            answer.event.is_none().then_some(&answer.body),
            answer.event,
        ),
    )?;
    Ok(())
}
