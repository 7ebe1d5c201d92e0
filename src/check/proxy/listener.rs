//! Accepts connections on a port, with one task for each.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use socket2::SockRef;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::spawn_local;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::Site;
use super::connection::{Closing, serve};
use crate::value::Thread;

/// More wait until one closes.
const MAX_CONNECTIONS: usize = 1024;

/// After a failure to accept, as when the process has no descriptor to spare.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// A thread that serves ports. Dropping it closes them and their connections.
pub struct Listener {
    _stop: DropGuard,
    _thread: Thread,
}

impl Listener {
    /// Runs the future that `start` gives.
    pub fn spawn<F: Future>(
        start: impl FnOnce() -> io::Result<F> + Send + 'static,
    ) -> io::Result<Self> {
        let stop = CancellationToken::new();
        let _stop = stop.clone().drop_guard();
        let until_stopped = move || Ok(stop.run_until_cancelled_owned(start()?));
        Ok(Self { _stop, _thread: Thread::spawn_async("proxy", until_stopped)? })
    }

    /// Takes each request on this port to one site.
    pub(super) fn of(site: Site, socket: std::net::TcpListener) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        let serve_one = move |mut stream: TcpStream| {
            let site = site.clone();
            async move {
                if serve(&mut stream, |_| Some(site.clone())).await == Closing::WithAReset {
                    let _ = SockRef::from(&stream).set_linger(Some(Duration::ZERO));
                }
            }
        };
        Self::spawn(|| Ok(accept(TcpListener::from_std(socket)?, serve_one)))
    }
}

pub async fn accept<F: Future + 'static>(socket: TcpListener, serve: impl Fn(TcpStream) -> F) {
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(place) = places.clone().acquire_owned().await {
        let Ok((stream, _)) = socket.accept().await else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let serving = serve(stream);
        spawn_local(async move {
            serving.await;
            drop(place);
        });
    }
}
