//! A reverse proxy that plays the idempotency layer in front of an *upstream*: any HTTP API, or a
//! mock of one.
//!
//! Only the first request under a key is forwarded, and under a fresh key, so that runs never
//! replay each other on an upstream that remembers keys. Replays and refusals come from here, in
//! the upstream's dialect. The proxy chooses no fault: it only stops at each phase of a write.

mod accounts;
mod answer;
mod body;
mod client;
mod compared;
mod connection;
mod effects;
mod form;
mod forward;
mod handling;
mod ids;
mod incoming;
mod key_place;
mod keys;
mod links;
mod listener;
mod problem;
mod replies;
mod stub;
mod upstream;

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use parking_lot::Mutex;

pub use self::answer::Answer;
use self::client::Client;
pub use self::client::end_to_end;
pub use self::connection::serve;
pub use self::effects::effects;
pub use self::form::fields as form_fields;
pub use self::ids::{Ids, ids_in, ids_of_run};
use self::keys::Keys;
pub use self::listener::{Listener, accept};
use self::stub::Stub;
pub use self::upstream::Upstream;
use super::history::Moment;
use super::provider::Address;
use super::recorder::Recorder;
use super::{Account, Failure, History, Target};
use crate::value::{Timestamp, UpstreamId, id};

/// In one sandbox, or in all the runs that a check makes side by side. Each takes a thread.
pub const MAX_PROXIES: usize = 512;

/// For one organization of a sandbox, or one run of a check.
pub const MAX_UPSTREAMS: usize = 16;

pub struct Proxy {
    pub id: UpstreamId,
    pub upstream: Upstream,
    backend: Backend,
    keys: Mutex<Arc<Keys>>,
    recorder: Arc<Recorder>,
    clock: Box<dyn Fn() -> Timestamp + Send + Sync>,
}

/// What answers the requests that the proxy lets through.
enum Backend {
    Stub(Stub),
    Server(Box<Client>),
}

impl Proxy {
    pub fn new(
        upstream: Upstream,
        recorder: Arc<Recorder>,
        clock: impl Fn() -> Timestamp + Send + Sync + 'static,
    ) -> Arc<Self> {
        let backend = match &upstream.address {
            Address::Stub => Backend::Stub(Stub::default()),
            Address::Url(url) => Backend::Server(Client::new(url, upstream.timeout()).into()),
        };
        // Telemetry is recorded where no fault meets it, and no checker reads it.
        let recorder = if upstream.provider.telemetry { Arc::default() } else { recorder };
        recorder.has_upstreams.store(true, SeqCst);
        let (id, keys) = (UpstreamId(id::next()), Mutex::default());
        Arc::new(Self { id, upstream, backend, keys, recorder, clock: Box::new(clock) })
    }

    pub fn forget_keys(&self) {
        *self.keys.lock() = Arc::default();
    }

    /// Forgets the stub's objects too.
    pub fn reset(&self) {
        self.forget_keys();
        if let Backend::Stub(stub) = &self.backend {
            stub.clear();
        }
    }

    fn now(&self) -> Moment {
        Moment::at((self.clock)())
    }
}

/// A proxy as a client addresses it. The hosts of one provider are sites of one proxy.
#[derive(Clone)]
pub struct Site {
    pub proxy: Arc<Proxy>,
    /// What the history calls it.
    pub name: Arc<str>,
    /// The scheme, the host and the port that the client uses.
    pub origin: String,
    /// Whether the client takes it for the real host, and so knows nothing of the upstream's URL.
    pub is_captured: bool,
}

/// A proxy on a loopback port of its own. Dropping it closes that port and its connections.
pub struct RunningProxy {
    site: Site,
    socket: TcpListener,
    _listener: Listener,
}

impl RunningProxy {
    pub fn start(proxy: Arc<Proxy>) -> io::Result<Self> {
        Self::on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?, proxy)
    }

    /// Puts another proxy on its port. Its connections are closed.
    pub fn replace(&mut self, proxy: Arc<Proxy>) -> io::Result<()> {
        Self::on(self.socket.try_clone()?, proxy).map(|running| *self = running)
    }

    fn on(socket: TcpListener, proxy: Arc<Proxy>) -> io::Result<Self> {
        let (name, origin) =
            (proxy.upstream.name.clone(), format!("http://{}", socket.local_addr()?));
        let site = Site { proxy, name, origin, is_captured: false };
        Ok(Self { _listener: Listener::of(site.clone(), socket.try_clone()?)?, site, socket })
    }

    pub fn proxy(&self) -> &Proxy {
        &self.site.proxy
    }

    /// What a client uses in place of the upstream's URL.
    pub fn url(&self) -> String {
        format!("{}{}", self.site.origin, self.proxy().upstream.address.base_path())
    }
}

impl Target for RunningProxy {
    fn variables(&self) -> Vec<(String, String)> {
        vec![(self.site.name.to_string(), self.url())]
    }

    fn forget_keys(&self) {
        self.proxy().forget_keys();
    }

    fn account_of(&self, _: &History) -> Result<Account, Failure> {
        let advice = (Some(self.site.name.clone()), self.proxy().upstream.provider.advice());
        Ok(Account { advice: [advice].into(), ..Account::default() })
    }
}
