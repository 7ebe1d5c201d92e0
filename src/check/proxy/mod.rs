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
mod dialect;
mod effects;
mod form;
mod forward;
mod ids;
mod incoming;
mod key_place;
mod keys;
mod listener;
mod problem;
mod upstream;

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use parking_lot::Mutex;

use self::client::Client;
pub use self::dialect::{DIALECTS, WRITE_METHODS};
pub use self::effects::effects;
pub use self::form::fields as form_fields;
pub use self::ids::{Ids, ids_in, ids_of_run};
use self::keys::Keys;
use self::listener::Listener;
pub use self::upstream::{Address, DialectName, RoutePattern, Settings, Upstream};
use super::history::Moment;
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
    /// The proxy's own scheme, host and port.
    origin: String,
    client: Client,
    keys: Mutex<Arc<Keys>>,
    recorder: Arc<Recorder>,
    clock: Box<dyn Fn() -> Timestamp + Send + Sync>,
}

impl Proxy {
    /// What a client uses in place of the upstream's URL.
    pub fn url(&self) -> String {
        format!("{}{}", self.origin, self.upstream.address.base_path())
    }

    fn now(&self) -> Moment {
        Moment::at((self.clock)())
    }
}

/// A proxy on a loopback port of its own. Dropping it closes that port and its connections.
pub struct RunningProxy {
    pub proxy: Arc<Proxy>,
    _listener: Listener,
}

impl RunningProxy {
    pub fn start(
        upstream: Upstream,
        recorder: Arc<Recorder>,
        clock: impl Fn() -> Timestamp + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let origin = format!("http://{}", socket.local_addr()?);
        let proxy = Arc::new(Proxy {
            id: UpstreamId(id::next()),
            client: Client::new(&upstream, &origin),
            upstream,
            origin,
            keys: Mutex::default(),
            recorder,
            clock: Box::new(clock),
        });
        let _listener = Listener::start(socket, proxy.clone())?;
        proxy.recorder.has_upstreams.store(true, SeqCst);
        Ok(Self { proxy, _listener })
    }
}

impl Target for RunningProxy {
    fn variables(&self) -> Vec<(String, String)> {
        vec![(self.proxy.upstream.name.to_string(), self.proxy.url())]
    }

    fn forget_keys(&self) {
        *self.proxy.keys.lock() = Arc::default();
    }

    fn account_of(&self, _: &History) -> Result<Account, Failure> {
        let Upstream { name, dialect, .. } = &self.proxy.upstream;
        Ok(Account { upstream: Some(name.clone()), advice: dialect.advice, ..Account::default() })
    }
}
