//! Counts what a stopping server still has to wait for.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use actix_web::body::{BodySize, BoxBody, MessageBody};
use actix_web::web::Bytes;

/// Each thing that is to be waited for holds a clone.
#[derive(Clone, Default)]
pub struct Tracker(Arc<()>);

impl Tracker {
    /// Waits until every other clone has been dropped.
    pub async fn emptied(&self) {
        while Arc::strong_count(&self.0) > 1 {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    }
}

/// An answer's body. Its request counts as running until the body has gone out to the client.
pub(super) struct Running {
    body: BoxBody,
    _request: Option<Tracker>,
}

impl Running {
    pub fn new(body: BoxBody, request: Option<Tracker>) -> Self {
        Self { body, _request: request }
    }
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
