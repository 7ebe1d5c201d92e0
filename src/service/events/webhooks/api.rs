//! The owner's routes for webhooks.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::store::{Attempt, Webhook, WebhookFormat};
use super::{Reach, slack, store};
use crate::service::accounts::Role::Owner;
use crate::service::accounts::key;
use crate::service::events::log::{self, Audience, EventType};
use crate::service::idempotency::OPTIONAL_KEY;
use crate::service::{Answer, Call, Code, Error, Priority, Reply, Result, Route, Scope, input};
use crate::value::{EventId, Name, Prose, WebhookId, id};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewWebhook {
    url: Prose,
    /// `json`, by default.
    format: Option<WebhookFormat>,
    /// If absent: every type, or for `slack`, requests for approval, budgets' warnings and
    /// overspending.
    types: Option<Vec<EventType>>,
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

pub fn routes() -> [Route; 5] {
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
    let NewWebhook { url, format, types } = call.body()?;
    call.shared::<Reach>()?.check(&url)?;
    if types.as_ref().is_some_and(Vec::is_empty) {
        return Err(Error::invalid("types", "must not be empty; leave it out to get every type"));
    }
    let format = format.unwrap_or(WebhookFormat::Json);
    let types = types.or((format == WebhookFormat::Slack).then(|| slack::DEFAULT_TYPES.into()));
    call.write(move |scope| {
        let (webhook_id, secret) = (WebhookId(id::next()), key::random_bytes());
        let webhook = Webhook {
            webhook_id,
            url: url.0,
            format,
            types,
            created_at: scope.now,
            disabled_at: None,
        };
        // In this order, it does not hear of its own making.
        announce(scope, EventType::WebhookCreated, &webhook)?;
        store::insert(scope, &webhook, &secret)?;
        let secret = format!("whsec_{}", BASE64_STANDARD.encode(secret));
        Ok(Answer::created(&WebhookWithSecret { webhook, secret: None })?
            .with_secret("secret", secret))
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
