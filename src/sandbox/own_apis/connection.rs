//! What faults do to a connection to semel's own APIs. actix owns its socket, so these go through
//! a second handle on it, or through a body that fails.

use std::io;
use std::net::Shutdown;
use std::time::Duration;

use actix_web::body::{BodyStream, BoxBody, MessageBody, SizedStream};
use actix_web::web::Bytes;
use futures_util::future::LocalBoxFuture;
use futures_util::{StreamExt, stream};

use crate::check::recorder::{self, Break};
use crate::service::Reply;
use crate::service::http::{Body, Connection};

const LOOK_EVERY: Duration = Duration::from_millis(5);

impl recorder::Connection for Connection {
    fn is_closed(&self) -> bool {
        Connection::is_closed(self)
    }

    fn closed(&self) -> LocalBoxFuture<'_, ()> {
        Box::pin(self.watch(LOOK_EVERY))
    }

    fn close(&self) {
        // This fails only where the client has closed it first.
        let _ = self.socket().map(|socket| socket.shutdown(Shutdown::Both));
    }
}

pub(super) fn break_off(reply: Reply, how: Break, connection: &Connection) -> Reply {
    match how {
        Break::Close => unsent(reply),
        Break::Reset => {
            let _ = connection.socket().map(|socket| socket.set_linger(Some(Duration::ZERO)));
            unsent(reply)
        }
        Break::Cut(stall) => cut_short(reply, stall),
    }
}

async fn fail() -> io::Result<Bytes> {
    Err(io::Error::other("a fault broke the connection"))
}

/// Sends no byte: actix drops the connection before the head of a body whose first poll fails.
fn unsent(reply: Reply) -> Reply {
    let body = Body::Other(BoxBody::new(BodyStream::new(stream::once(fail()))));
    // With a status such as 204, the body would never be polled.
    Reply { status: 200, body, ..reply }
}

fn cut_short(mut reply: Reply, stall: impl Future<Output = ()> + 'static) -> Reply {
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
