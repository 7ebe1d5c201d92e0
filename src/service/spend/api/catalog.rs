//! The routes for services, signals and the keys that verify proofs.

use serde::Deserialize;
use utoipa::ToSchema;

use crate::service::accounts::Role::{Agent, Owner};
use crate::service::events::log;
use crate::service::idempotency::OPTIONAL_KEY;
use crate::service::spend::proof::{self, KeySet};
use crate::service::spend::store::services::Service;
use crate::service::spend::store::signals::Signal;
use crate::service::spend::store::{services, signals};
use crate::service::{Answer, Audience, Call, Code, EventType, Reply, Result, Route};
use crate::value::{Amount, Name};

/// A field that is left out stays as it is.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ServiceChange {
    merchant: Option<Name>,
    amount_minor: Option<Amount>,
}

pub fn routes() -> [Route; 5] {
    [
        Route::new("POST /api/v1/services", &[Owner], create_service)
            .named("make_service", "Make a service")
            .keyed(&OPTIONAL_KEY)
            .takes::<Service>(
                r#"{"service_id": "svc_ocr", "merchant": "Scanly", "amount_minor": 250}"#,
            )
            .answers::<Service>(201)
            .refuses(&[Code::ServiceExists]),
        Route::new("PATCH /api/v1/services/{id}", &[Owner], change_service)
            .named("change_service", "Change a service")
            .explained("Purchases that were already made keep their merchant and their amount.")
            .keyed(&OPTIONAL_KEY)
            .takes::<ServiceChange>(r#"{"amount_minor": 300}"#)
            .answers::<Service>(200),
        Route::new("GET /api/v1/services", &[Owner, Agent], list_services)
            .named("list_services", "List services")
            .pages::<Service>(),
        Route::new("GET /api/v1/signals", &[Owner], list_signals)
            .named("list_signals", "List signals")
            .fixed_by("Quattrino", "That altered wording and split amounts are recorded.")
            .pages::<Signal>(),
        Route::new("GET /.well-known/jwks.json", &[], key_set)
            .named("get_keys_that_verify_proofs", "Get the keys that verify proofs")
            .answers::<KeySet>(200),
    ]
}

async fn create_service(call: &Call) -> Result<Reply> {
    let service: Service = call.body()?;
    service.check()?;
    call.write(move |scope| {
        let id = services::insert(scope, &service)?;
        let answer = log::append(scope, EventType::ServiceCreated, id, Audience::Nobody, &service)?;
        Ok(Answer { status: 201, ..answer })
    })
    .await
}

async fn change_service(call: &Call) -> Result<Reply> {
    let (ServiceChange { merchant, amount_minor }, named) =
        (call.body()?, call.path_text().to_owned());
    call.write(move |scope| {
        let before = services::find(scope, &named)?;
        let service = Service {
            merchant: merchant.unwrap_or(before.merchant),
            amount_minor: amount_minor.unwrap_or(before.amount_minor),
            ..before
        };
        service.check()?;
        let id = services::update(scope, &service)?;
        log::append(scope, EventType::ServiceUpdated, id, Audience::Nobody, &service)
    })
    .await
}

async fn list_services(call: &Call) -> Result<Reply> {
    let (after, limit) = (call.query::<Name>("after")?, call.limit()?);
    call.scan(move |scope| services::list(scope, after.as_deref(), limit)).await.map(Reply::from)
}

async fn list_signals(call: &Call) -> Result<Reply> {
    call.page(signals::list).await
}

async fn key_set(call: &Call) -> Result<Reply> {
    Reply::json(&call.context.db.read(proof::key_set)?)
}
