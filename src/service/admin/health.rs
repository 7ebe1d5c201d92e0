//! The routes by which the server tells of itself.

use std::sync::{Arc, OnceLock};

use actix_web::web::Bytes;
use serde::Serialize;
use utoipa::ToSchema;

use crate::service::accounts::Role::{Admin, Metrics};
use crate::service::accounts::installation;
use crate::service::db::Db;
use crate::service::events::webhooks;
use crate::service::{Actor, Call, Code, Error, Reply, Result, Route, metrics, spend};

const PROMETHEUS_TEXT: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// The OpenAPI document of a server's routes, made when it is first asked for.
#[derive(Clone)]
pub struct ApiDocument {
    routes: Arc<[Arc<Route>]>,
    text: Arc<OnceLock<Bytes>>,
}

impl ApiDocument {
    pub fn of(routes: Arc<[Arc<Route>]>) -> Self {
        Self { routes, text: Arc::default() }
    }
}

#[derive(Serialize, ToSchema)]
struct Health {
    #[schema(example = "ok")]
    status: &'static str,
}

pub fn routes() -> impl Iterator<Item = Route> {
    [
        Route::new("GET /livez", &[], live)
            .named("is_it_alive", "Is it alive")
            .answers::<Health>(200),
        Route::new("GET /readyz", &[], ready)
            .named("is_it_ready", "Is it ready")
            .explained(
                "503 while it drains, and while its file or its disk fails or is full. In a \
                 cluster, also while the node is behind, or cannot reach PostgreSQL or a leader.",
            )
            .answers::<Health>(200)
            .refuses(&[Code::Unavailable]),
        Route::new("GET /metrics", &[Metrics, Admin], metrics)
            .named("get_metrics", "Get metrics")
            .answers_media(PROMETHEUS_TEXT),
        Route::new("GET /openapi.json", &[], document)
            .named("get_this_document", "Get this document")
            .answers_media("application/json"),
    ]
    .into_iter()
    .map(|route| route.tagged("Operating"))
}

async fn live(_: &Call) -> Result<Reply> {
    ok().map(Reply::ungated)
}

pub fn ok() -> Result<Reply> {
    Reply::json(&Health { status: "ok" })
}

pub fn shutting_down() -> Error {
    Code::Unavailable.because("The server is shutting down.")
}

async fn ready(call: &Call) -> Result<Reply> {
    let db = &call.context.db;
    if call.context.drain.is_stopping() {
        return Err(shutting_down());
    }
    db.read(installation::purpose).map_err(|error| Code::Unavailable.caused_by(error))?;
    db.ensure_ready().await?;
    // This waits at the gate, so a server whose disk has stalled does not say that it is ready.
    ok()
}

async fn metrics(call: &Call) -> Result<Reply> {
    let (db, metrics) = (&call.context.db, &call.context.metrics);
    metrics.webhook_backlog.set(db.read(webhooks::store::backlog)?);
    let mut longest_wait = 0;
    for organization in call.context.directory.organizations() {
        if !organization.is_suspended() {
            let wait = db.read(|tx| spend::longest_wait(&organization.scope(tx, Actor::Owner)))?;
            longest_wait = longest_wait.max(wait);
        }
    }
    metrics.approval_wait_seconds.set(longest_wait);
    metrics_of(db, metrics)
}

/// Measures the file, and answers with all the metrics.
pub fn metrics_of(db: &Db, metrics: &metrics::Metrics) -> Result<Reply> {
    let (file_bytes, wal_bytes) = db.sizes_bytes();
    metrics.file_bytes.set(file_bytes as i64);
    metrics.wal_bytes.set(wal_bytes as i64);
    metrics.disk_free_bytes.set(db.free_bytes().map_or(i64::MAX, |bytes| bytes as i64));
    let (erased, wiped) = db.erased_and_wiped_everywhere()?;
    metrics.unwiped_erasures.set(erased - wiped);
    let text = metrics.text().map_err(|error| Code::Internal.caused_by(error))?;
    // Metrics name no write, and are needed most when the disk has stalled.
    Ok(Reply::media(PROMETHEUS_TEXT, text).ungated())
}

async fn document(call: &Call) -> Result<Reply> {
    let ApiDocument { routes, text } = call.shared()?;
    let text = text.get_or_init(|| super::document(routes).to_string().into());
    Ok(Reply::media("application/json", text.clone()))
}
