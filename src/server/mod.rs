//! Puts the parts together into a running server, and takes them apart again.

mod certificate;
pub mod database;
pub mod embedded;
mod housekeeping;
mod listener;

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

pub use certificate::Certificate;
pub use listener::{local_url, resolve};

use crate::accounts::installation::Purpose;
use crate::admin::organizations::Founded;
use crate::db::{FileError, MAX_BATCH};
use crate::events::webhooks::{self, Reach, Slack};
use crate::http::{Context, Route};
use crate::{admin, console, delivery, events, sandbox, spend};

pub struct Config {
    pub purpose: Purpose,
    /// A sandbox may have none, and then gets a temporary file.
    pub db: Option<PathBuf>,
    pub listen: String,
    pub workers: usize,
    pub max_batch: usize,
    pub tls: Option<Arc<Certificate>>,
    pub cors_origins: Vec<String>,
    pub webhook_reach: Reach,
    /// Where people reach the server, with no slash at its end.
    pub public_url: Option<String>,
    /// Whether a sandbox takes upstreams that are not on loopback.
    pub allow_remote: bool,
}

impl Config {
    /// For a test or a check: a temporary sandbox on a free port.
    pub fn private_sandbox() -> Self {
        Self {
            purpose: Purpose::Sandbox,
            db: None,
            listen: "127.0.0.1:0".to_owned(),
            workers: 1,
            max_batch: MAX_BATCH,
            tls: None,
            cors_origins: Vec::new(),
            webhook_reach: Reach::Anywhere,
            public_url: None,
            allow_remote: false,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("{} {}", .0.display(), .1)]
    File(PathBuf, FileError),
    #[error("cannot listen on {0}: {1}")]
    Listen(String, io::Error),
    #[error("cannot use {} for TLS: {}", .0.display(), .1)]
    Tls(PathBuf, String),
    #[error("cannot start: {0}")]
    System(#[from] io::Error),
}

/// Every route, the busiest first.
pub fn routes(purpose: Purpose) -> Arc<[Arc<Route>]> {
    let mut spending = spend::routes();
    let authorize = spending.next();
    let testing = (purpose == Purpose::Sandbox).then(sandbox::routes);
    (authorize.into_iter().chain(admin::health_routes()))
        .chain(spending.chain(delivery::routes()).chain(events::routes()))
        .chain(admin::routes().chain(console::routes()))
        .chain(testing.into_iter().flatten())
        .map(Arc::new)
        .collect()
}

/// What the owner of a running server can reach.
pub struct Parts {
    pub url: String,
    pub context: Arc<Context>,
    /// Only a sandbox has these two.
    pub sandbox: Option<Arc<sandbox::State>>,
    pub first: Option<Founded>,
}

/// Runs on threads of its own. Dropping it drains its requests and closes its file.
pub struct Server {
    parts: Parts,
    /// Declared after `parts`, so that the thread is left with the last hold on the file.
    _thread: Joined,
}

struct Joined(Option<JoinHandle<()>>);

impl Drop for Joined {
    fn drop(&mut self) {
        let _ = self.0.take().map(JoinHandle::join);
    }
}

impl Server {
    /// Returns once it accepts requests. It may be called from inside any async runtime.
    pub fn start(config: Config) -> Result<Self, StartError> {
        let (tell, told) = mpsc::channel();
        let thread = std::thread::Builder::new().name("server".into()).spawn(move || {
            if let Err(error) = run(&config, |parts| drop(tell.send(Ok(parts)))) {
                let _ = tell.send(Err(error));
            }
        })?;
        let _thread = Joined(Some(thread));
        Ok(Self { parts: told.recv().map_err(io::Error::other)??, _thread })
    }
}

impl std::ops::Deref for Server {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.parts
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.context.stop();
    }
}

fn run(config: &Config, started: impl FnOnce(Parts)) -> Result<(), StartError> {
    // The port comes first, so that a busy one leaves no new file behind.
    let socket = listener::Socket::bind(config)?;
    let folder = config.db.is_none().then(tempfile::tempdir).transpose()?;
    let temporary = folder.as_ref().map(|folder| folder.path().join("semel.db"));
    let path = config.db.clone().or(temporary).unwrap_or_default();
    let is_sandbox = config.purpose == Purpose::Sandbox;
    let sandbox = is_sandbox.then(|| Arc::new(sandbox::State::new(config.allow_remote)));
    let (context, first) = database::open(&path, config, sandbox.clone())?;
    let faults = sandbox.clone().map(|sandbox| sandbox as _);
    let slack = Slack { summarize: spend::summarize, public_url: config.public_url.clone() };
    let webhooks =
        Joined(Some(webhooks::start(context.clone(), config.webhook_reach, slack, faults)?));
    let housekeeper = Joined(Some(housekeeping::start(context.clone())?));

    let parts =
        Parts { url: socket.url()?, context: context.clone(), sandbox: sandbox.clone(), first };
    let served = socket.serve(config, &context, sandbox.clone(), || started(parts));
    context.stop();
    sandbox.inspect(|sandbox| sandbox.close());
    drop((webhooks, housekeeper));
    database::close(context);
    Ok(served?)
}
