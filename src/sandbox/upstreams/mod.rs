//! An organization's upstreams. Each has a proxy on a loopback port of its own, whose requests
//! meet the organization's faults and are kept in its journal.

pub mod api;

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use actix_web::http::ConnectionType;
use actix_web::rt::System;
use actix_web::web::{self, Data, Payload};
use actix_web::{App, HttpRequest, HttpResponse, HttpServer};
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use super::interception::{Processed, Target, now};
use super::{Interception, State};
use crate::accounts::Organization;
use crate::error::{Code, Error, Result};
use crate::http::Connection;
use crate::http::{Context, Reply};
use crate::idempotency::Phase;
use crate::proxy::{self, Incoming, Keys, Proxy, Upstream};

/// In one sandbox. Each takes three threads.
pub const MAX_PROXIES: usize = 512;

/// For one organization, and so for one run of `semel check`.
pub const MAX_UPSTREAMS: usize = 16;

/// To one proxy. More wait until one closes.
const MAX_CONNECTIONS: usize = 1024;

const KEEP_ALIVE: Duration = Duration::from_secs(75);

/// Dropping it closes the proxy's port and its connections.
pub struct RunningProxy {
    proxy: Arc<Proxy>,
    stop: Option<oneshot::Sender<()>>,
    thread: Option<JoinHandle<()>>,
    _permit: OwnedSemaphorePermit,
}

impl Drop for RunningProxy {
    fn drop(&mut self) {
        self.stop.take();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// What a proxy's port answers with.
struct Service {
    proxy: Arc<Proxy>,
    state: Arc<State>,
    context: Arc<Context>,
    organization: Arc<Organization>,
}

/// Starts a proxy for `upstream`. It runs until the organization is removed.
pub fn start_proxy(
    state: &Arc<State>,
    context: &Arc<Context>,
    organization: &Arc<Organization>,
    upstream: Upstream,
) -> Result<Arc<Proxy>> {
    let permit = state.proxy_permits.clone().try_acquire_owned();
    let permit = permit.map_err(|_| Error::at_capacity(MAX_PROXIES, "upstreams in a sandbox"))?;
    let cannot_start =
        |error: io::Error| Code::Unavailable.caused_by(format!("a proxy cannot start: {error}"));
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).map_err(cannot_start)?;
    let origin = format!("http://{}", listener.local_addr().map_err(cannot_start)?);
    let secrets = state.with(organization.id, |state| state.secrets.clone());
    let proxy = Arc::new(Proxy::new(upstream, origin, secrets));
    let service = Data::new(Service {
        proxy: proxy.clone(),
        state: state.clone(),
        context: context.clone(),
        organization: organization.clone(),
    });

    let (stop, stopped) = oneshot::channel();
    let thread = std::thread::Builder::new().name("proxy".into()).spawn(move || {
        if let Err(error) = System::new().block_on(serve(listener, service, stopped)) {
            log::error!("a proxy has stopped: {error}");
        }
    });
    let thread = Some(thread.map_err(cannot_start)?);
    let running = RunningProxy { proxy: proxy.clone(), stop: Some(stop), thread, _permit: permit };
    // One too many is handed back, so that it is stopped outside the lock.
    let one_too_many = state.with(organization.id, |state| {
        state.proxies.push(running);
        (state.proxies.len() > MAX_UPSTREAMS).then(|| state.proxies.pop())
    });
    match one_too_many {
        Some(_) => Err(Error::at_capacity(MAX_UPSTREAMS, "upstreams in an organization")),
        None => Ok(proxy),
    }
}

async fn serve(
    listener: TcpListener,
    service: Data<Service>,
    stopped: oneshot::Receiver<()>,
) -> io::Result<()> {
    let app = move || App::new().app_data(service.clone()).default_service(web::to(handle));
    let server = HttpServer::new(app)
        .workers(1)
        .max_connections(MAX_CONNECTIONS)
        .keep_alive(KEEP_ALIVE)
        .tcp_nodelay(true)
        .disable_signals()
        .on_connect(Connection::tap)
        .listen(listener)?
        .run();
    let handle = server.handle();
    actix_web::rt::spawn(async move {
        // Nothing is ever sent: the proxy's owner drops its end.
        let _ = stopped.await;
        handle.stop(false).await;
    });
    server.await
}

async fn handle(service: Data<Service>, request: HttpRequest, payload: Payload) -> HttpResponse {
    // actix drops a handler whose client resets. A task of its own lets the request go on.
    let answered = actix_web::rt::spawn(async move { service.answer(&request, payload).await });
    match answered.await {
        Ok(Some(reply)) => {
            let mut response = reply.into_response();
            // Stripe's SDK for Node leaves unread an error that it retries, and its program cannot
            // exit while that connection is open.
            if response.status().as_u16() >= 400 {
                response.head_mut().set_connection_type(ConnectionType::Close);
            }
            response
        }
        Ok(None) => HttpResponse::RequestTimeout().finish(),
        Err(_) => HttpResponse::InternalServerError().finish(),
    }
}

impl Service {
    async fn answer(&self, request: &HttpRequest, payload: Payload) -> Option<Reply> {
        let Self { proxy, state, context, organization } = self;
        let incoming = proxy.receive(request, payload, || now(organization)).await?;
        let target = Proxied {
            service: self,
            epoch: organization.epoch(),
            keys: state.with(organization.id, |state| state.keys.clone()),
            incoming,
        };
        let connection = Connection::of(request);
        let request = target.incoming.request.clone();
        let interception =
            Interception::begin(state, context, organization, request.clone(), connection);
        let reply = interception.run(&target).await;
        log::info!(
            method:% = request.method,
            path:% = format_args!("{:.200}", request.path),
            upstream:% = proxy.upstream.name,
            status = reply.status,
            result = reply.result.word(),
            request_id:% = request.id;
            "request"
        );
        Some(reply)
    }
}

/// A request for an upstream.
struct Proxied<'a> {
    service: &'a Service,
    incoming: Incoming,
    keys: Arc<Keys>,
    /// The organization's as the request arrived. A reset begins a new one.
    epoch: u64,
}

impl Target for Proxied<'_> {
    async fn process(&self, mut pause: impl AsyncFnMut(Phase) -> Result<()>) -> Processed {
        let pause = async |phase| {
            pause(phase).await?;
            if self.service.organization.epoch() != self.epoch {
                return Err(Code::Unavailable.because("The organization was reset meanwhile."));
            }
            Ok(())
        };
        let (reply, handling) = self.service.proxy.process(&self.incoming, &self.keys, pause).await;
        Processed { is_done: proxy::is_done(reply.status), reply, handling }
    }

    fn error(&self, error: Error) -> Reply {
        self.service.proxy.error(error, self.incoming.request.id)
    }
}
