//! The listening socket, and the HTTP server on it: its bounds, TLS and CORS.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use actix_cors::Cors;
use actix_web::middleware::Condition;
use actix_web::rt::System;
use actix_web::{App, HttpServer};
use rustls::ServerConfig;
use socket2::{Domain, Type};
use tokio_util::task::TaskTracker;

use super::database::SCANS_PER_WORKER;
use super::{Certificate, Config, StartError, routes};
use crate::service::admin::{ANSWER_HEADERS, ApiDocument};
use crate::service::http::{self, Connection, Host};

const MAX_CONNECTIONS: usize = 16_384;
const BACKLOG: i32 = 4096;
const HEAD_TIMEOUT: Duration = Duration::from_secs(5);
const KEEP_ALIVE: Duration = Duration::from_secs(30);
const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);

/// More of a stream is asked for only while less than this waits to be sent.
const WRITE_BUFFER_BYTES: usize = 8 << 10;

/// The address that `HOST:PORT` stands for, in IPv4 if it has one.
pub fn resolve(listen: &str) -> io::Result<SocketAddr> {
    let first = listen.to_socket_addrs()?.min_by_key(SocketAddr::is_ipv6);
    Ok(first.ok_or(io::ErrorKind::AddrNotAvailable)?)
}

/// Where a client on this machine finds a server that listens on `address`.
pub fn local_url(mut address: SocketAddr, has_tls: bool) -> String {
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    format!("{}://{address}", if has_tls { "https" } else { "http" })
}

pub struct Socket {
    pub listener: TcpListener,
    tls: Option<ServerConfig>,
    certificate: Option<Arc<Certificate>>,
}

impl Socket {
    /// Clients can connect from here on, and wait until a server is started on it.
    pub fn bind(listen: &str, tls: Option<&Arc<Certificate>>) -> Result<Self, StartError> {
        let certificate = tls.cloned();
        let tls = tls.map(Certificate::server_config).transpose()?;
        let bind = || {
            let address = resolve(listen)?;
            let socket = socket2::Socket::new(Domain::for_address(address), Type::STREAM, None)?;
            socket.set_reuse_address(true)?;
            #[cfg(target_os = "linux")]
            bound_slow_readers(&socket)?;
            socket.bind(&address.into())?;
            socket.listen(BACKLOG)?;
            Ok(socket.into())
        };
        let listener = bind().map_err(|error| StartError::Listen(listen.to_owned(), error))?;
        Ok(Self { listener, tls, certificate })
    }

    pub fn url(&self) -> io::Result<String> {
        Ok(local_url(self.listener.local_addr()?, self.tls.is_some()))
    }

    /// Serves until the host is stopped and its requests have drained.
    pub(super) fn serve(
        self,
        config: &Config,
        host: &Arc<impl Host>,
        started: impl FnOnce(),
    ) -> io::Result<()> {
        if let Some(certificate) = &self.certificate {
            let (name, seconds) =
                ("certificate_expiry_timestamp_seconds", certificate.expires_at.clone());
            host.metrics().add(name, "When the TLS certificate expires", seconds);
        }
        let routes = routes(config.hook.as_deref());
        let (document, shared) = (ApiDocument::of(routes.clone()), host.clone());
        let (origins, reach, hook) =
            (config.cors_origins.clone(), config.webhook_reach, config.hook.clone());
        let app = move || {
            let app = App::new().app_data(document.clone()).app_data(reach);
            (hook.iter().cloned().fold(app, App::app_data))
                .wrap(Condition::new(!origins.is_empty(), cors(&origins)))
                .configure(|app| http::mount(app, &routes, &shared))
        };
        let connections = TaskTracker::new();
        let tracked = connections.clone();
        let system = System::new();
        system.block_on(async {
            let server = HttpServer::new(app)
                .workers(config.workers)
                .worker_max_blocking_threads(SCANS_PER_WORKER)
                .max_connections(MAX_CONNECTIONS / config.workers)
                .client_request_timeout(HEAD_TIMEOUT)
                .keep_alive(KEEP_ALIVE)
                .tcp_nodelay(true)
                .h1_write_buffer_size(WRITE_BUFFER_BYTES)
                .shutdown_timeout(DRAIN_TIMEOUT.as_secs())
                .disable_signals()
                .on_connect(move |connection, data| {
                    data.insert(tracked.token());
                    Connection::tap(connection, data);
                });
            let server = match self.tls {
                Some(tls) => server.listen_rustls_0_23(self.listener, tls)?,
                None => server.listen(self.listener)?,
            };
            let server = server.run();
            let handle = server.handle();
            actix_web::rt::spawn(server);
            started();
            host.drain().stopped().await;
            let drain = async {
                // It still accepts meanwhile, so that `/readyz` can say that it is stopping.
                host.drain().drained().await;
                // This closes idle connections, and the others once their answers are sent. actix
                // looks only once a second whether that is done, so they are counted here.
                connections.close();
                tokio::select! {
                    biased;
                    () = handle.stop(true) => {}
                    () = connections.wait() => {}
                }
            };
            let _ = tokio::time::timeout(DRAIN_TIMEOUT, drain).await;
            System::current().stop();
            io::Result::Ok(())
        })?;
        system.run()
    }
}

/// Has the kernel drop a connection whose client takes nothing of its answer for a while, and take
/// little of an answer ahead of the client. Accepted sockets inherit both.
#[cfg(target_os = "linux")]
fn bound_slow_readers(listener: &socket2::Socket) -> io::Result<()> {
    const STALL_TIMEOUT: Duration = Duration::from_secs(30);
    const UNSENT_BYTES: u32 = 64 << 10;
    listener.set_tcp_user_timeout(Some(STALL_TIMEOUT))?;
    listener.set_tcp_notsent_lowat(UNSENT_BYTES)
}

fn cors(origins: &[String]) -> Cors {
    let cors = Cors::default()
        .allowed_methods(["GET", "POST", "PUT", "PATCH", "DELETE"])
        .allowed_headers([
            "Authorization",
            "Content-Type",
            "Idempotency-Key",
            "If-Match",
            "Last-Event-ID",
            "X-Request-Id",
            "traceparent",
        ])
        .expose_headers(ANSWER_HEADERS.map(|(name, _)| name))
        .block_on_origin_mismatch(false)
        .max_age(3600);
    match origins.iter().any(|origin| origin == "*") {
        true => cors.allow_any_origin(),
        false => origins.iter().fold(cors, |cors, origin| cors.allowed_origin(origin)),
    }
}
