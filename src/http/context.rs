//! The state that all requests share.

use std::sync::Arc;

use futures_util::future::LocalBoxFuture;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio_util::task::task_tracker::{TaskTracker, TaskTrackerToken};

use super::{Call, Reply, body};
use crate::accounts::{Credential, Directory, Scope};
use crate::db::Db;
use crate::error::{Code, Result};
use crate::idempotency::Claims;
use crate::metrics::Metrics;

/// Long polls and streams that may be open at once.
const MAX_WAITERS: usize = 4096;

/// Long reports that may be under way at once. Each holds a stretch of its rows in memory.
const MAX_REPORTS: usize = 16;

/// Stands between the router and a request's handler. The sandbox installs one; `serve` has none.
pub trait Hook: Send + Sync {
    /// Takes a call through [`Call::process`], doing whatever it likes around and between phases.
    fn intercept(self: Arc<Self>, call: Call) -> LocalBoxFuture<'static, Reply>;
}

pub struct Context {
    pub db: Db,
    pub directory: Arc<Directory>,
    pub metrics: Arc<Metrics>,
    pub(super) hook: Option<Arc<dyn Hook>>,
    pub(super) claims: Arc<Claims>,
    pub(super) body_budget: Arc<Semaphore>,
    waiters: Arc<Semaphore>,
    reports: Arc<Semaphore>,
    stopping: watch::Sender<bool>,
    running: TaskTracker,
}

impl Context {
    pub fn new(
        db: Db,
        directory: Arc<Directory>,
        metrics: Arc<Metrics>,
        hook: Option<Arc<dyn Hook>>,
    ) -> Self {
        Self {
            db,
            directory,
            metrics,
            hook,
            claims: Arc::default(),
            body_budget: Arc::new(Semaphore::new(body::BUDGET_BYTES)),
            waiters: Arc::new(Semaphore::new(MAX_WAITERS)),
            reports: Arc::new(Semaphore::new(MAX_REPORTS)),
            stopping: watch::Sender::new(false),
            running: TaskTracker::new(),
        }
    }

    /// Runs a query on another thread, where it holds up no other request.
    pub async fn scan<T: Send + 'static>(
        self: &Arc<Self>,
        credential: &Arc<Credential>,
        query: impl FnOnce(&Scope) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let context = self.clone();
        let credential = credential.clone();
        actix_web::web::block(move || context.db.read(|tx| query(&credential.scope(tx))))
            .await
            .map_err(|error| Code::Internal.caused_by(error))?
    }

    /// A place among the requests that wait for something to happen.
    pub fn seat_waiter(&self) -> Result<OwnedSemaphorePermit> {
        let seat = self.waiters.clone().try_acquire_owned();
        seat.map_err(|_| Code::Unavailable.caused_by("too many requests are waiting"))
    }

    pub fn seat_report(&self) -> Result<OwnedSemaphorePermit> {
        let seat = self.reports.clone().try_acquire_owned();
        seat.map_err(|_| Code::Unavailable.caused_by("too many reports are under way"))
    }

    /// Tells the listener to drain, and everything that waits to stop waiting.
    pub fn stop(&self) {
        self.stopping.send_replace(true);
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
        *self.stopping.borrow()
    }

    pub async fn stopped(&self) {
        // The sender lives in `self`, so the wait cannot fail.
        let _ = self.stopping.subscribe().wait_for(|stopping| *stopping).await;
    }
}
