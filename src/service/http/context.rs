//! The state that all requests share.

use std::sync::Arc;

use prometheus_client::metrics::gauge::Gauge;
use tokio_util::sync::CancellationToken;
use tokio_util::task::task_tracker::{TaskTracker, TaskTrackerToken};

use super::body::SMALL_BYTES;
use super::share::{Pool, Share};
use crate::service::accounts::Credential;
use crate::service::db::Db;
use crate::service::idempotency::Claims;
use crate::service::metrics::Metrics;
use crate::service::{Code, Directory, Result, Scope};
use crate::value::OrganizationId;

// The sizes of the pools. One organization can hold half of each at most.
const BODY_BYTES: usize = 48 << 20;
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
    stopping: CancellationToken,
    running: TaskTracker,
}

impl Context {
    pub fn new(db: Db, directory: Arc<Directory>, metrics: Arc<Metrics>) -> Self {
        Self {
            db,
            directory,
            claims: Arc::default(),
            bodies: Pool::new(BODY_BYTES, "too many large bodies at once", Gauge::default()),
            answers: Pool::new(ANSWER_BYTES, "too many large answers are unread", Gauge::default()),
            waiters: Pool::new(WAITERS, "too many requests are waiting", metrics.waiters.clone()),
            reports: Pool::new(REPORTS, "too many reports are under way", Gauge::default()),
            metrics,
            stopping: CancellationToken::new(),
            running: TaskTracker::new(),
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

    /// Tells the listener to drain, and everything that waits to stop waiting.
    pub fn stop(&self) {
        self.stopping.cancel();
        self.running.close();
    }

    /// A request that comes during a drain is answered, but does not make the drain longer.
    pub(super) fn begin_request(&self) -> Option<TaskTrackerToken> {
        (!self.is_stopping()).then(|| self.running.token())
    }

    /// Waits for the requests that began before the stop.
    pub async fn drained(&self) {
        self.running.wait().await;
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.is_cancelled()
    }

    pub async fn stopped(&self) {
        self.stopping.cancelled().await;
    }
}
