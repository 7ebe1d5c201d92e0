//! The routes for services, signals and the keys that verify proofs.

use crate::service::accounts::Role::{Agent, Owner};
use crate::service::events::log;
use crate::service::idempotency::OPTIONAL_KEY;
use crate::service::spend::proof::{self, KeySet};
use crate::service::spend::store::services::Service;
use crate::service::spend::store::signals::Signal;
use crate::service::spend::store::{services, signals};
use crate::service::{Answer, Audience, Call, Code, Error, EventType, Reply, Result, Route};
use crate::value::{Name, text};

pub fn routes() -> [Route; 4] {
    [
        Route::new("POST /api/v1/services", &[Owner], create_service)
            .named("make_service", "Make a service")
            .keyed(&OPTIONAL_KEY)
            .takes::<Service>(
                r#"{"service_id": "svc_ocr", "merchant": "Scanly", "amount_minor": 250}"#,
            )
            .answers::<Service>(201)
            .refuses(&[Code::ServiceExists]),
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
    let fits_a_path = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    if service.service_id.is_empty() || !service.service_id.chars().all(fits_a_path) {
        return Err(Error::invalid("service_id", "must be made of letters, digits, _ and -"));
    }
    if text::is_blank(&service.merchant) {
        return Err(Error::invalid("merchant", "must not be blank"));
    }
    call.write(move |scope| {
        let id = services::insert(scope, &service)?;
        let answer = log::append(scope, EventType::ServiceCreated, id, Audience::Nobody, &service)?;
        Ok(Answer { status: 201, ..answer })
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
