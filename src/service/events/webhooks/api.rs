//! The owner's routes for webhooks.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::secret::Secret;
use super::store::{Attempt, Webhook, WebhookFormat};
use super::{Reach, secret, slack, store};
use crate::service::accounts::Role::Owner;
use crate::service::accounts::signing::Overlap;
use crate::service::events::log::{self, Audience, EventType};
use crate::service::idempotency::OPTIONAL_KEY;
use crate::service::{Answer, Call, Code, Error, Priority, Reply, Result, Route, Scope, input};
use crate::value::{DAY_SECONDS, EventId, Name, Prose, Timestamp, WebhookId, id, json};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewWebhook {
    url: Prose,
    /// `json`, by default.
    format: Option<WebhookFormat>,
    /// If absent: every type, or for `slack`, requests for approval, budgets' warnings and
    /// overspending.
    types: Option<Vec<EventType>>,
}

impl NewWebhook {
    /// Checks it, and fills in its defaults.
    pub fn settle(self, webhook_id: WebhookId, reach: Reach, now: Timestamp) -> Result<Webhook> {
        reach.check(&self.url)?;
        ensure_some(&self.types)?;
        let format = self.format.unwrap_or(WebhookFormat::Json);
        let for_slack = (format == WebhookFormat::Slack).then(|| slack::DEFAULT_TYPES.into());
        Ok(Webhook {
            webhook_id,
            url: self.url.0,
            format,
            types: self.types.or(for_slack),
            created_at: now,
            disabled_at: None,
            paused_until: None,
        })
    }
}

fn ensure_some(types: &Option<Vec<EventType>>) -> Result<()> {
    match types.as_ref().is_some_and(Vec::is_empty) {
        true => Err(Error::invalid("types", "must not be empty; leave it out to get every type")),
        false => Ok(()),
    }
}

/// A field that is left out stays as it is.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct WebhookChange {
    format: Option<WebhookFormat>,
    /// `null` is every type.
    #[serde(default, deserialize_with = "json::given")]
    #[schema(value_type = Option<Vec<EventType>>)]
    types: Option<Option<Vec<EventType>>>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct SecretRotation {
    /// For how long deliveries are signed with the earlier secret too: a day by default.
    overlap_seconds: Option<Overlap>,
}

#[derive(Serialize, ToSchema)]
struct WebhookWithSecret {
    #[serde(flatten)]
    webhook: Webhook,
    /// Shown once; a replay lacks it.
    #[serde(skip_serializing_if = "Option::is_none")]
    secret: Option<String>,
}

#[derive(Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Resend {
    event_id: Name,
}

pub fn routes() -> [Route; 7] {
    [
        Route::new("POST /api/v1/webhooks", &[Owner], create)
            .named("make_webhook", "Make a webhook")
            .keyed(&OPTIONAL_KEY)
            .takes::<NewWebhook>(
                r#"{"url": "http://127.0.0.1:8080/hooks", "types": ["authorization.approved"]}"#,
            )
            .answers::<WebhookWithSecret>(201)
            .refuses(&[Code::CapacityReached]),
        Route::new("GET /api/v1/webhooks", &[Owner], list)
            .named("list_webhooks", "List webhooks")
            .pages::<Webhook>(),
        Route::new("PATCH /api/v1/webhooks/{id}", &[Owner], change)
            .named("change_webhook", "Change a webhook")
            .keyed(&OPTIONAL_KEY)
            .takes::<WebhookChange>(r#"{"types": ["authorization.approved"]}"#)
            .answers::<Webhook>(200),
        Route::new("POST /api/v1/webhooks/{id}/rotate-secret", &[Owner], rotate_secret)
            .named("rotate_webhook_secret", "Rotate a webhook's secret")
            .priority(Priority::Correction)
            .explained("During the overlap, each delivery has a signature under each secret.")
            .keyed(&OPTIONAL_KEY)
            .takes::<SecretRotation>(r#"{"overlap_seconds": 86400}"#)
            .answers::<WebhookWithSecret>(200)
            .refuses(&[Code::CapacityReached]),
        Route::new("DELETE /api/v1/webhooks/{id}", &[Owner], delete)
            .named("delete_webhook", "Delete a webhook")
            .priority(Priority::Ending)
            .keyed(&OPTIONAL_KEY)
            .answers::<Webhook>(200),
        Route::new("GET /api/v1/webhooks/{id}/attempts", &[Owner], attempts)
            .named("list_attempts", "List attempts")
            .pages::<Attempt>(),
        Route::new("POST /api/v1/webhooks/{id}/resend", &[Owner], resend)
            .named("resend_event", "Resend an event")
            .explained(
                "Sends it now, with a new round of retries. A disabled webhook starts again.",
            )
            .keyed(&OPTIONAL_KEY)
            .takes::<Resend>(r#"{"event_id": "evt_1a2f7c90e4b35d18"}"#)
            .answers::<Resend>(200),
    ]
}

async fn create(call: &Call) -> Result<Reply> {
    let (new, reach): (NewWebhook, Reach) = (call.body()?, *call.shared()?);
    call.write(move |scope| {
        let webhook = new.settle(WebhookId(id::next()), reach, scope.now)?;
        let secret = Secret::random();
        // In this order, it does not hear of its own making.
        announce(scope, EventType::WebhookCreated, &webhook)?;
        store::insert(scope, &webhook, &secret)?;
        Ok(Answer { status: 201, ..with_secret(webhook, &secret)? })
    })
    .await
}

fn with_secret(webhook: Webhook, secret: &Secret) -> Result<Answer> {
    let answer = Answer::ok(&WebhookWithSecret { webhook, secret: None })?;
    Ok(answer.with_secret("secret", secret.to_string()))
}

async fn change(call: &Call) -> Result<Reply> {
    let (id, WebhookChange { format, types }) = (call.path_id()?, call.body()?);
    types.iter().try_for_each(ensure_some)?;
    call.write(move |scope| {
        let before = store::find(scope, id)?;
        let (format, types) = (format.unwrap_or(before.format), types.unwrap_or(before.types));
        let webhook = Webhook { format, types, ..before };
        store::update(scope, &webhook)?;
        announce(scope, EventType::WebhookUpdated, &webhook)?;
        Answer::ok(&webhook)
    })
    .await
}

async fn rotate_secret(call: &Call) -> Result<Reply> {
    let (id, SecretRotation { overlap_seconds }) = (call.path_id()?, call.body()?);
    call.write(move |scope| {
        let webhook = store::find(scope, id)?;
        let secret = secret::rotate(scope, id, overlap_seconds.map_or(DAY_SECONDS, |s| s.0))?;
        announce(scope, EventType::WebhookSecretRotated, &webhook)?;
        with_secret(webhook, &secret)
    })
    .await
}

async fn list(call: &Call) -> Result<Reply> {
    call.page(store::list).await
}

async fn delete(call: &Call) -> Result<Reply> {
    let id = call.path_id()?;
    call.bodiless()?;
    call.write(move |scope| Answer::ok(&remove(scope, id)?)).await
}

pub fn remove(scope: &Scope, id: WebhookId) -> Result<Webhook> {
    let webhook = store::find(scope, id)?;
    store::delete(scope, id)?;
    announce(scope, EventType::WebhookDeleted, &webhook)?;
    Ok(webhook)
}

fn announce(scope: &Scope, event: EventType, webhook: &Webhook) -> Result<()> {
    let shown = webhook.clone().without_secrets();
    log::append(scope, event, webhook.webhook_id.0, Audience::Nobody, &shown).map(drop)
}

async fn attempts(call: &Call) -> Result<Reply> {
    let id = call.path_id()?;
    call.page(move |scope, window| {
        store::attempts(scope, store::find(scope, id)?.webhook_id, window)
    })
    .await
}

async fn resend(call: &Call) -> Result<Reply> {
    let (id, resend): (WebhookId, Resend) = (call.path_id()?, call.body()?);
    let event: EventId = input::id(&resend.event_id)?;
    call.write(move |scope| {
        store::find(scope, id)?;
        log::find(scope, event)?.ok_or_else(|| Error::not_found("event"))?;
        store::resume(scope, id)?;
        store::schedule(scope, id, event, 0, scope.now)?;
        Answer::ok(&resend)
    })
    .await
}
