//! A client's TCP connection, for what HTTP does not tell or cannot do.

use std::any::Any;
use std::io;
use std::mem::MaybeUninit;
use std::net::Shutdown;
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
    pub fn is_dead(&self) -> bool {
        self.0.as_ref().is_some_and(|socket| match socket.peek(&mut [MaybeUninit::uninit()]) {
            Ok(bytes) => bytes == 0,
            Err(error) => error.kind() != io::ErrorKind::WouldBlock,
        })
    }

    /// Returns within moments of its death.
    pub async fn died(&self) {
        self.watch(Duration::from_millis(5)).await;
    }

    /// Returns within a second of its death, which is cheap enough for thousands that wait.
    pub async fn hung_up(self) {
        self.watch(Duration::from_secs(1)).await;
    }

    async fn watch(&self, every: Duration) {
        while !self.is_dead() {
            tokio::time::sleep(every).await;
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
    pub fn arm_reset(&self) {
        if let Some(socket) = &self.0 {
            let _ = socket.set_linger(Some(Duration::ZERO));
        }
    }
}
