//! A streamed body reads as it goes, so each of its pieces waits at the output gate.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;

use actix_web::body::{BodySize, BodyStream, BoxBody, MessageBody};
use futures_util::stream;

use crate::service::db::Gate;

/// A body of a known size was made before its answer passed the gate, and is left as it is.
pub(super) fn gated(body: BoxBody, gate: &Arc<Gate>) -> BoxBody {
    if body.size() != BodySize::Stream {
        return body;
    }
    let pieces = stream::try_unfold((body, gate.clone()), async |(mut body, gate)| {
        let piece = poll_fn(|context| Pin::new(&mut body).poll_next(context)).await.transpose()?;
        // The end waits too, since it may tell that a key was revoked.
        gate.pass().await?;
        Ok::<_, <BoxBody as MessageBody>::Error>(piece.map(|piece| (piece, (body, gate))))
    });
    BodyStream::new(pieces).boxed()
}
