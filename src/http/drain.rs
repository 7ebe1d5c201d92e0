//! Keeps a stopping server waiting until an answer has been sent.

use std::pin::Pin;
use std::task::{Context, Poll};

use actix_web::body::{BodySize, BoxBody, MessageBody};
use actix_web::web::Bytes;
use tokio_util::task::task_tracker::TaskTrackerToken;

/// An answer's body. Its request counts as running until the body has gone out to the client.
pub(super) struct Running {
    body: BoxBody,
    _request: Option<TaskTrackerToken>,
}

impl Running {
    pub fn new(body: BoxBody, request: Option<TaskTrackerToken>) -> Self {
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
