//! A client's TCP connection, for what HTTP does not tell.

use std::any::Any;
use std::io;
use std::mem::MaybeUninit;
use std::sync::Arc;
use std::time::Duration;

use actix_tls::accept::rustls_0_23::TlsStream;
use actix_web::HttpRequest;
use actix_web::dev::Extensions;
use actix_web::rt::net::TcpStream;
use socket2::{SockRef, Socket};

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
    pub fn is_closed(&self) -> bool {
        self.0.as_ref().is_some_and(|socket| match socket.peek(&mut [MaybeUninit::uninit()]) {
            Ok(bytes) => bytes == 0,
            Err(error) => error.kind() != io::ErrorKind::WouldBlock,
        })
    }

    /// Returns within a second of the client's leaving, which is cheap enough for thousands that wait.
    pub async fn hung_up(self) {
        self.watch(Duration::from_secs(1)).await;
    }

    /// Returns once it is closed.
    pub async fn watch(&self, look_every: Duration) {
        while !self.is_closed() {
            tokio::time::sleep(look_every).await;
        }
    }

    pub fn socket(&self) -> Option<&Socket> {
        self.0.as_deref()
    }
}
