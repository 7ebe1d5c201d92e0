//! A client's TCP connection, which a fault can break in ways that HTTP has no words for.

use std::any::Any;
use std::io;
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::sync::Arc;
use std::time::Duration;

use actix_tls::accept::rustls_0_23::TlsStream;
use actix_web::HttpRequest;
use actix_web::body::{BodyStream, BoxBody, MessageBody, SizedStream};
use actix_web::dev::Extensions;
use actix_web::rt::net::TcpStream;
use actix_web::web::Bytes;
use futures_util::{StreamExt, stream};
use socket2::{SockRef, Socket};

use crate::http::{Body, Reply};

/// A second handle on the socket. It is absent only if the process had no descriptor to spare.
#[derive(Clone, Default)]
pub struct Connection(Option<Arc<Socket>>);

impl Connection {
    /// Runs as a connection is accepted.
    pub fn tap(connection: &dyn Any, data: &mut Extensions) {
        let secured = || Some(connection.downcast_ref::<TlsStream<TcpStream>>()?.get_ref().0);
        let stream = connection.downcast_ref::<TcpStream>().or_else(secured);
        let socket = stream.and_then(|stream| SockRef::from(stream).try_clone().ok());
        data.insert(Self(socket.map(Arc::new)));
    }

    pub fn of(request: &HttpRequest) -> Self {
        request.conn_data::<Self>().cloned().unwrap_or_default()
    }

    /// Whether an answer sent now would reach nobody.
    pub fn is_dead(&self) -> bool {
        self.0.as_ref().is_some_and(|socket| match socket.peek(&mut [MaybeUninit::uninit()]) {
            Ok(bytes) => bytes == 0,
            Err(error) => error.kind() != io::ErrorKind::WouldBlock,
        })
    }

    pub async fn died(&self) {
        while !self.is_dead() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }

    /// Closes it now, while the request runs on.
    pub fn close(&self) {
        if let Some(socket) = &self.0 {
            // This fails only where the client has closed it first.
            let _ = socket.shutdown(Shutdown::Both);
        }
    }

    /// Makes the coming close a TCP reset.
    pub(super) fn arm_reset(&self) {
        if let Some(socket) = &self.0 {
            let _ = socket.set_linger(Some(Duration::ZERO));
        }
    }
}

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
