//! Stopping without cutting off the requests that are running.

use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};

use actix_web::body::{BodySize, BoxBody, MessageBody};
use actix_web::web::Bytes;
use tokio_util::sync::CancellationToken;
use tokio_util::task::task_tracker::{TaskTracker, TaskTrackerToken};

use super::Share;

#[derive(Default)]
pub struct Drain {
    stopping: CancellationToken,
    running: TaskTracker,
}

impl Drain {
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

    pub fn stopped(&self) -> impl Future<Output = ()> + use<> {
        self.stopping.clone().cancelled_owned()
    }
}

/// An answer's body. Until it has gone out to the client, a stopping server waits for its request,
/// and its memory counts in its organization's share.
pub struct Running {
    pub(super) body: BoxBody,
    pub(super) _request: Option<TaskTrackerToken>,
    pub(super) _share: Option<Rc<Share>>,
}

impl MessageBody for Running {
    type Error = <BoxBody as MessageBody>::Error;

    fn size(&self) -> BodySize {
        self.body.size()
    }

    fn poll_next(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Bytes, Self::Error>>> {
        Pin::new(&mut self.body).poll_next(context)
    }
}
