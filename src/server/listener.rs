//! The listening socket, and the HTTP server on it: its bounds, TLS and CORS.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener, ToSocketAddrs};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use actix_cors::Cors;
use actix_web::middleware::Condition;
use actix_web::rt::System;
use actix_web::web::Data;
use actix_web::{App, HttpServer};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use socket2::{Domain, Type};

use super::database::SCANS_PER_WORKER;
use super::{Config, StartError, routes};
use crate::admin::ApiDocument;
use crate::http::{self, Context};
use crate::sandbox::{Lab, Line};

const MAX_CONNECTIONS: usize = 16_384;
const BACKLOG: i32 = 4096;
const HEAD_TIMEOUT: Duration = Duration::from_secs(5);
const KEEP_ALIVE: Duration = Duration::from_secs(30);
const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Socket {
    listener: TcpListener,
    tls: Option<ServerConfig>,
}

impl Socket {
    pub fn bind(config: &Config) -> Result<Self, StartError> {
        let tls = config.tls.as_ref().map(|(chain, key)| tls(chain, key)).transpose()?;
        let bind = || {
            let mut addresses = Vec::from_iter(config.listen.to_socket_addrs()?);
            addresses.sort_by_key(|address| address.is_ipv6());
            let address = *addresses.first().ok_or(io::ErrorKind::AddrNotAvailable)?;
            let socket = socket2::Socket::new(Domain::for_address(address), Type::STREAM, None)?;
            socket.set_reuse_address(true)?;
            socket.bind(&address.into())?;
            socket.listen(BACKLOG)?;
            Ok(socket.into())
        };
        let listener = bind().map_err(|error| StartError::Listen(config.listen.clone(), error))?;
        Ok(Self { listener, tls })
    }

    /// Where a client on this machine finds it.
    pub fn url(&self) -> io::Result<String> {
        let mut address = self.listener.local_addr()?;
        match address.ip() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
            _ => {}
        }
        Ok(format!("{}://{address}", if self.tls.is_some() { "https" } else { "http" }))
    }

    /// Serves until the context is stopped and its requests have drained.
    pub fn serve(
        self,
        config: &Config,
        context: &Arc<Context>,
        lab: Option<Arc<Lab>>,
        started: impl FnOnce(),
    ) -> io::Result<()> {
        let (routes, is_sandbox) = (routes(config.purpose), lab.is_some());
        let (document, shared) = (ApiDocument::of(routes.clone()), Data::from(context.clone()));
        let (origins, reach) = (config.cors_origins.clone(), config.webhook_reach);
        let app = move || {
            let app =
                App::new().app_data(shared.clone()).app_data(document.clone()).app_data(reach);
            (lab.iter().fold(app, |app, lab| app.app_data(lab.clone())))
                .wrap(Condition::new(!origins.is_empty(), cors(&origins)))
                .configure(|app| http::mount(app, &routes))
        };
        System::new().block_on(async {
            let server = HttpServer::new(app)
                .workers(config.workers)
                .worker_max_blocking_threads(SCANS_PER_WORKER)
                .max_connections(MAX_CONNECTIONS / config.workers)
                .client_request_timeout(HEAD_TIMEOUT)
                .keep_alive(KEEP_ALIVE)
                .tcp_nodelay(true)
                .shutdown_timeout(DRAIN_TIMEOUT.as_secs())
                .disable_signals();
            let server = if is_sandbox { server.on_connect(Line::tap) } else { server };
            let server = match self.tls {
                Some(tls) => server.listen_rustls_0_23(self.listener, tls)?,
                None => server.listen(self.listener)?,
            };
            let server = server.run();
            let handle = server.handle();
            let running = actix_web::rt::spawn(server);
            started();
            context.stopped().await;
            // actix's own graceful stop waits for idle connections too, a second at a time.
            handle.pause().await;
            let _ = tokio::time::timeout(DRAIN_TIMEOUT, context.drained()).await;
            handle.stop(false).await;
            running.await?
        })
    }
}

fn cors(origins: &[String]) -> Cors {
    let cors = Cors::default()
        .allowed_methods(["GET", "POST", "PUT", "PATCH", "DELETE"])
        .allowed_headers(["Authorization", "Content-Type", "Idempotency-Key", "Last-Event-ID"])
        .expose_headers(http::openapi::HEADERS.map(|(name, _)| name))
        .block_on_origin_mismatch(false)
        .max_age(3600);
    match origins.iter().any(|origin| origin == "*") {
        true => cors.allow_any_origin(),
        false => origins.iter().fold(cors, |cors, origin| cors.allowed_origin(origin)),
    }
}

fn tls(chain: &Path, key: &Path) -> Result<ServerConfig, StartError> {
    fn failure(path: &Path, why: impl ToString) -> StartError {
        StartError::Tls(path.to_owned(), why.to_string())
    }
    let read = |path| {
        let bytes = std::fs::read(path).map_err(|error| failure(path, error))?;
        Ok::<_, StartError>(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
    };
    let certificates: Vec<_> = CertificateDer::pem_slice_iter(read(chain)?.as_bytes())
        .collect::<Result<_, _>>()
        .map_err(|error| failure(chain, error))?;
    if certificates.is_empty() {
        return Err(failure(chain, "it holds no PEM certificate"));
    }
    let private = PrivateKeyDer::from_pem_slice(read(key)?.as_bytes())
        .map_err(|_| failure(key, "it holds no unencrypted PEM private key"))?;
    ServerConfig::builder_with_provider(http::tls::provider())
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(certificates, private))
        .map_err(|error| failure(key, error))
}
