//! The SQL of webhooks, their retries and their attempts.

use hyper::Uri;
use rusqlite::Row;
use serde::Serialize;
use utoipa::ToSchema;

use super::secret::{self, Secret};
use crate::service::db::{from_row, insert, stored_as_word, update};
use crate::service::events::log::{self, EventType};
use crate::service::{Error, Json, Page, Result, Scope, Tx, Window};
use crate::value::{AttemptId, EventId, OrganizationId, Timestamp, WebhookId, choice, id};

stored_as_word!(WebhookFormat);

pub const MAX_WEBHOOKS: u32 = 16;
const WEBHOOKS: &str =
    "SELECT id, url, format, types, created_at, disabled_at, paused_until FROM webhooks";

choice! {
    WebhookFormat {
        /// The event itself.
        Json = "json",
        /// A message for people.
        Slack = "slack",
    }
}

#[derive(Clone, Serialize, ToSchema)]
pub struct Webhook {
    pub webhook_id: WebhookId,
    /// Any part of a URL may be a secret, so only the owner sees more of it than its host.
    pub url: String,
    pub format: WebhookFormat,
    /// `null`: every type.
    pub types: Option<Vec<EventType>>,
    pub created_at: Timestamp,
    /// Present if the receiver answered 410. Nothing is sent until an event is resent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disabled_at: Option<Timestamp>,
    /// Present while nothing is sent, because the receiver has asked for a wait with `Retry-After`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paused_until: Option<Timestamp>,
}

impl Webhook {
    fn read(row: &Row) -> Result<Self> {
        let (webhook_id, url, format, Json(types), created_at, disabled_at, paused_until) =
            row.try_into()?;
        Ok(Self { webhook_id, url, format, types, created_at, disabled_at, paused_until })
    }

    fn read_at(now: Timestamp, row: &Row) -> Result<Self> {
        let stored = Self::read(row)?;
        Ok(Self { paused_until: stored.paused_until.filter(|end| *end > now), ..stored })
    }

    pub fn without_secrets(self) -> Self {
        let address: Uri = self.url.parse().unwrap_or_default();
        let scheme = address.scheme_str().unwrap_or_default();
        Self { url: format!("{scheme}://{}/…", address.host().unwrap_or_default()), ..self }
    }
}

#[derive(Serialize, ToSchema)]
pub struct Attempt {
    attempt_id: AttemptId,
    event_id: EventId,
    event_type: Option<EventType>,
    /// 1 for the first.
    attempt: i64,
    delivered: bool,
    /// The receiver's, if it answered.
    status: Option<u16>,
    error: Option<String>,
    attempted_at: Timestamp,
    next_attempt_at: Option<Timestamp>,
}

/// What a delivery needs to know of its webhook.
pub(super) struct Target {
    pub url: String,
    pub format: WebhookFormat,
    pub secrets: Vec<Secret>,
    pub types: Option<Vec<EventType>>,
    pub cursor: i64,
}

pub(super) struct Pending {
    pub webhook: WebhookId,
    pub organization: OrganizationId,
    pub behind: bool,
    pub retry_at: Option<Timestamp>,
    pub paused_until: Option<Timestamp>,
}

/// A new webhook hears of what happens from now on.
pub fn insert(scope: &Scope, webhook: &Webhook, secret: &Secret) -> Result<()> {
    let count: u32 =
        scope.value("SELECT count(*) FROM webhooks WHERE organization_id = ?", [scope.org])?;
    if count >= MAX_WEBHOOKS {
        return Err(Error::at_capacity(MAX_WEBHOOKS as usize, "webhooks in an organization"));
    }
    let Webhook { webhook_id, url, format, types, created_at, .. } = webhook;
    insert! { scope, "webhooks",
        id: webhook_id, organization_id: scope.org, url, format, secret: secret.0,
        types: types.as_ref().map(Json), cursor: log::latest(scope)?, created_at
    }
}

pub(super) fn update(scope: &Scope, webhook: &Webhook) -> Result<()> {
    update! { scope, "webhooks",
        id: webhook.webhook_id, format: webhook.format, types: webhook.types.as_ref().map(Json)
    }
}

pub(super) fn find(scope: &Scope, id: WebhookId) -> Result<Webhook> {
    let sql = format!("{WEBHOOKS} WHERE id = ? AND organization_id = ?");
    let found = scope.first(&sql, (id, scope.org), |row| Webhook::read_at(scope.now, row))?;
    found.ok_or_else(|| Error::not_found("webhook"))
}

pub(super) fn list(scope: &Scope, window: Window) -> Result<Page> {
    let sql = format!("{WEBHOOKS} WHERE organization_id = ? AND id < ? ORDER BY id DESC");
    scope.page(&sql, (scope.org, window.below), window.limit, |row| {
        let webhook = Webhook::read_at(scope.now, row)?;
        Ok(if scope.actor.sees_secrets() { webhook } else { webhook.without_secrets() })
    })
}

pub(super) fn delete(scope: &Scope, id: WebhookId) -> Result<()> {
    scope.run("DELETE FROM webhooks WHERE id = ?", [id]).map(drop)
}

pub(super) fn attempts(scope: &Scope, webhook: WebhookId, window: Window) -> Result<Page> {
    let sql = "SELECT *, (SELECT type FROM events WHERE id = event_id) AS event_type
               FROM webhook_attempts WHERE webhook_id = ? AND id < ? ORDER BY id DESC";
    scope.page(sql, (webhook, window.below), window.limit, |row| {
        Ok(from_row!(row, Attempt {
            event_id, event_type, attempt, status, error, attempted_at, next_attempt_at;
            attempt_id: row.get("id")?, delivered: matches!(row.get("status")?, Some(200..300_u16))
        }))
    })
}

pub(super) fn pending(tx: &Tx) -> Result<Vec<Pending>> {
    tx.all(
        "SELECT * FROM (
             SELECT id, organization_id,
                    EXISTS (SELECT 1 FROM events
                            WHERE organization_id = w.organization_id AND sequence > cursor) AS behind,
                    (SELECT min(due_at) FROM webhook_retries WHERE webhook_id = w.id) AS retry_at,
                    paused_until
             FROM webhooks w WHERE disabled_at IS NULL)
         WHERE behind OR retry_at IS NOT NULL",
        [],
        |row| {
            let (webhook, organization, behind, retry_at, paused_until) = row.try_into()?;
            Ok(Pending { webhook, organization, behind, retry_at, paused_until })
        },
    )
}

/// Events that some webhook has yet to pass, and retries that are scheduled. Those of a suspended
/// organization are meant to wait, and do not count.
pub fn backlog(tx: &Tx) -> Result<i64> {
    tx.value(
        "SELECT coalesce(sum(
                    (SELECT count(*) FROM webhook_retries WHERE webhook_id = w.id)
                    + (SELECT count(*) FROM events
                       WHERE organization_id = w.organization_id AND sequence > cursor)), 0)
         FROM webhooks w WHERE disabled_at IS NULL AND organization_id IN (
             SELECT id FROM organizations WHERE id = w.organization_id AND suspended_at IS NULL)",
        [],
    )
}

/// `None` if the webhook is gone, disabled or paused.
pub(super) fn target(scope: &Scope, id: WebhookId) -> Result<Option<Target>> {
    scope.first(
        "SELECT url, format, types, cursor FROM webhooks
         WHERE id = ? AND disabled_at IS NULL AND coalesce(paused_until, 0) <= ?",
        (id, scope.now),
        |row| {
            let (url, format, Json(types), cursor) = row.try_into()?;
            Ok(Target { url, format, secrets: secret::in_use(scope, id)?, types, cursor })
        },
    )
}

/// The events whose retries have waited longest, each with the number of attempts that it has had.
pub(super) fn due_retries(
    scope: &Scope,
    webhook: WebhookId,
    most: usize,
) -> Result<Vec<(EventId, i64)>> {
    scope.all(
        "SELECT event_id, attempts FROM webhook_retries
         WHERE webhook_id = ? AND due_at <= ? ORDER BY due_at, event_id LIMIT ?",
        (webhook, scope.now, most as u32),
        |row| Ok(row.try_into()?),
    )
}

pub(super) fn disable(scope: &Scope, id: WebhookId) -> Result<()> {
    scope.run("UPDATE webhooks SET disabled_at = ? WHERE id = ?", (scope.now, id)).map(drop)
}

pub(super) fn pause(scope: &Scope, id: WebhookId, until: Timestamp) -> Result<()> {
    scope.run("UPDATE webhooks SET paused_until = ? WHERE id = ?", (until, id)).map(drop)
}

pub(super) fn resume(scope: &Scope, id: WebhookId) -> Result<()> {
    let sql = "UPDATE webhooks SET disabled_at = NULL, paused_until = NULL WHERE id = ?";
    scope.run(sql, [id]).map(drop)
}

pub fn name_damaged(tx: &Tx, differs: &mut dyn FnMut(String)) -> Result<()> {
    tx.name_damaged("wh", WEBHOOKS, Webhook::read, differs)
}

/// Says whether the webhook still exists.
pub(super) fn advance(scope: &Scope, webhook: WebhookId, cursor: i64) -> Result<bool> {
    Ok(scope.run("UPDATE webhooks SET cursor = ? WHERE id = ?", (cursor, webhook))? == 1)
}

pub(super) fn schedule(
    scope: &Scope,
    webhook: WebhookId,
    event: EventId,
    attempts: i64,
    due_at: Timestamp,
) -> Result<()> {
    scope.run(
        "INSERT OR REPLACE INTO webhook_retries
             (webhook_id, event_id, organization_id, attempts, due_at)
         VALUES (?, ?, ?, ?, ?)",
        (webhook, event, scope.org, attempts, due_at),
    )?;
    Ok(())
}

/// Makes due what is scheduled and has had no attempt yet.
pub(super) fn release_unattempted(scope: &Scope, webhook: WebhookId) -> Result<()> {
    let sql =
        "UPDATE webhook_retries SET due_at = min(due_at, ?) WHERE webhook_id = ? AND attempts = 0";
    scope.run(sql, (scope.now, webhook)).map(drop)
}

/// When the last of an organization's deliveries is due, among those that have had fewer attempts
/// than this. An event that some webhook has yet to pass is due now.
pub fn last_due(scope: &Scope, attempts: i64) -> Result<Option<Timestamp>> {
    scope.value(
        "SELECT max(due_at) FROM (
             SELECT due_at FROM webhook_retries r JOIN webhooks w ON w.id = r.webhook_id
             WHERE w.organization_id = ?1 AND disabled_at IS NULL AND attempts < ?2
             UNION ALL
             SELECT max(?3, coalesce(paused_until, 0)) FROM webhooks
             WHERE organization_id = ?1 AND disabled_at IS NULL
               AND EXISTS (SELECT 1 FROM events WHERE organization_id = ?1 AND sequence > cursor))",
        (scope.org, attempts, scope.now),
    )
}

/// Whether one of an organization's receivers has answered the same event twice.
pub fn has_repeated(scope: &Scope) -> Result<bool> {
    scope.value(
        "SELECT EXISTS (SELECT 1 FROM webhook_attempts WHERE organization_id = ?
                        GROUP BY webhook_id, event_id HAVING count(status) > 1)",
        [scope.org],
    )
}

/// Makes the deliveries that have had fewer attempts than this due by `latest`, whatever wait
/// their receivers have asked for.
pub fn hasten(scope: &Scope, attempts: i64, latest: Timestamp) -> Result<()> {
    scope.run(
        "UPDATE webhook_retries SET due_at = ?3
         WHERE organization_id = ?1 AND attempts < ?2 AND due_at > ?3",
        (scope.org, attempts, latest),
    )?;
    let sql =
        "UPDATE webhooks SET paused_until = ?2 WHERE organization_id = ?1 AND paused_until > ?2";
    scope.run(sql, (scope.org, latest)).map(drop)
}

pub(super) fn record(
    scope: &Scope,
    webhook_id: WebhookId,
    event_id: EventId,
    attempt: i64,
    attempted_at: Timestamp,
    status: Result<u16, String>,
    next_attempt_at: Option<Timestamp>,
) -> Result<()> {
    insert! { scope, "webhook_attempts",
        id: id::next(), organization_id: scope.org, webhook_id, event_id, attempt,
        status: status.as_ref().ok(), error: status.as_ref().err(), attempted_at, next_attempt_at
    }?;
    let Some(due_at) = next_attempt_at else {
        let sql = "DELETE FROM webhook_retries WHERE webhook_id = ? AND event_id = ?";
        return scope.run(sql, (webhook_id, event_id)).map(drop);
    };
    schedule(scope, webhook_id, event_id, attempt, due_at)
}
