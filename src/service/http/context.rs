//! The state that all requests share.

use std::sync::Arc;

use prometheus_client::metrics::gauge::Gauge;

use super::Drain;
use super::body::{self, SMALL_BYTES};
use super::share::{Pool, Share};
use crate::service::accounts::Credential;
use crate::service::db::Db;
use crate::service::idempotency::Claims;
use crate::service::metrics::Metrics;
use crate::service::{Code, Directory, Result, Scope};
use crate::value::OrganizationId;

// The sizes of the pools. One organization can hold half of each at most.
const ANSWER_BYTES: usize = 48 << 20;
const WAITERS: usize = 8192;
const REPORTS: usize = 32;

pub struct Context {
    pub db: Db,
    pub directory: Arc<Directory>,
    pub metrics: Arc<Metrics>,
    pub(super) claims: Arc<Claims>,
    /// Memory for large bodies, from their first byte until they are answered.
    pub(super) bodies: Arc<Pool>,
    /// Memory for large answers that their clients have yet to read.
    answers: Arc<Pool>,
    /// Places for long polls, streams and holds.
    pub waiters: Arc<Pool>,
    /// Places for long reports. Each holds a stretch of its rows in memory.
    pub reports: Arc<Pool>,
    pub drain: Drain,
}

impl Context {
    pub fn new(db: Db, directory: Arc<Directory>, metrics: Arc<Metrics>) -> Self {
        Self {
            db,
            directory,
            claims: Arc::default(),
            bodies: body::pool(),
            answers: Pool::new(ANSWER_BYTES, "too many large answers are unread", Gauge::default()),
            waiters: Pool::new(WAITERS, "too many requests are waiting", metrics.waiters.clone()),
            reports: Pool::new(REPORTS, "too many reports are under way", Gauge::default()),
            metrics,
            drain: Drain::default(),
        }
    }

    /// Runs a query on another thread. An organization runs one at a time, so that other
    /// organizations' queries do not queue behind all of its own.
    pub async fn scan<T: Send + 'static>(
        self: &Arc<Self>,
        credential: &Arc<Credential>,
        query: impl FnOnce(&Scope) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let context = self.clone();
        let credential = credential.clone();
        let turn = credential.organization.scan_turn.clone().lock_owned().await;
        let scan = actix_web::web::block(move || {
            let _turn = turn;
            context.db.scan(|tx| query(&credential.scope(tx)))
        });
        scan.await.map_err(|error| Code::Internal.caused_by(error))?
    }

    /// Counts an answer, or a part of one, that is about to be sent. A small one needs no share.
    pub fn room_for_answer(&self, holder: OrganizationId, bytes: usize) -> Result<Option<Share>> {
        (bytes > SMALL_BYTES).then(|| self.answers.take(Some(holder), bytes)).transpose()
    }
}
