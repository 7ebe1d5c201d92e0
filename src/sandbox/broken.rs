//! Answers that break their connection, in ways that HTTP has no words for.

use std::io;
use std::time::Duration;

use actix_web::body::{BodyStream, BoxBody, MessageBody, SizedStream};
use actix_web::web::Bytes;
use futures_util::{StreamExt, stream};

use crate::http::{Body, Reply};

async fn fail() -> io::Result<Bytes> {
    Err(io::Error::other("a fault broke the connection"))
}

/// Sends no byte: actix drops the connection before the head of a body whose first poll fails.
pub(super) fn unsent(reply: Reply) -> Reply {
    let body = Body::Other(BoxBody::new(BodyStream::new(stream::once(fail()))));
    // With a status such as 204, the body would never be polled.
    Reply { status: 200, body, ..reply }
}

/// Promises the whole body, sends half, and closes the connection after `stall`. An answer with no
/// body to halve is not sent at all.
pub(super) fn cut_short(mut reply: Reply, stall: impl Future<Output = ()> + 'static) -> Reply {
    let whole = match std::mem::replace(&mut reply.body, Body::Json(Bytes::new())) {
        Body::Json(whole) => {
            reply = reply.with_header("content-type", "application/json");
            whole
        }
        Body::Other(body) => body.try_into_bytes().unwrap_or_default(),
    };
    if whole.is_empty() {
        return unsent(reply);
    }
    let half = stream::iter([Ok(whole.slice(..whole.len() / 2))]);
    let end = stream::once(async {
        // actix sends what it has buffered while the body is pending.
        tokio::time::sleep(Duration::from_millis(1)).await;
        stall.await;
        fail().await
    });
    let body = Body::Other(BoxBody::new(SizedStream::new(whole.len() as u64, half.chain(end))));
    Reply { body, ..reply }
}
