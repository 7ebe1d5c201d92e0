//! What an answer holds on to until it has been sent.

use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};

use actix_web::body::{BodySize, BoxBody, MessageBody};
use actix_web::web::Bytes;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::Share;

/// An answer's body. Until it has gone out to the client, a stopping server waits for its request,
/// and its memory counts in its organization's share.
pub(super) struct Running {
    pub body: BoxBody,
    pub _request: Option<TaskTrackerToken>,
    pub _share: Option<Rc<Share>>,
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
