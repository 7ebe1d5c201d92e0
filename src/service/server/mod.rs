//! Puts the parts together into a running server, and takes them apart again.

mod certificate;
pub mod database;
mod housekeeping;
mod listener;
mod node;
mod upkeep;

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};

pub use certificate::Certificate;
pub use listener::{Socket, local_url, resolve};
pub use node::NodeServer;

use super::cluster::Problem;
use super::db::{FileError, MAX_BATCH};
use super::events::webhooks::{self, Reach, Slack};
use super::http::Hook;
use super::{Context, Route, admin, console, delivery, error, events, spend};
use crate::value::Thread;

pub struct Config {
    /// With one, the server is a sandbox.
    pub hook: Option<Arc<dyn Hook>>,
    /// A sandbox may have none, and then gets a temporary file.
    pub db: Option<PathBuf>,
    pub workers: usize,
    pub max_batch: usize,
    pub cors_origins: Vec<String>,
    pub webhook_reach: Reach,
    /// Where people reach the server, with no slash at its end.
    pub public_url: Option<String>,
}

impl Config {
    /// For a test or a check: a sandbox with a temporary file.
    pub fn temporary(hook: Arc<dyn Hook>) -> Self {
        Self {
            hook: Some(hook),
            db: None,
            workers: 1,
            max_batch: MAX_BATCH,
            cors_origins: Vec::new(),
            webhook_reach: Reach::Anywhere,
            public_url: None,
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
    #[error(
        "a node that listens on every address needs --advertise, with the one that the other nodes reach it at"
    )]
    NotAdvertised,
    #[error(transparent)]
    Cluster(#[from] Problem),
    #[error("cannot start: {0}")]
    System(#[from] io::Error),
}

/// Every route, the busiest first.
pub fn routes(hook: Option<&dyn Hook>) -> Arc<[Arc<Route>]> {
    let mut spending = spend::routes();
    let authorize = spending.next();
    (authorize.into_iter().chain(admin::health::routes()))
        .chain(spending.chain(delivery::routes()).chain(events::routes()))
        .chain(admin::routes().chain(console::routes()))
        .chain(hook.into_iter().flat_map(Hook::routes))
        .map(Arc::new)
        .collect()
}

/// What the owner of a running server can reach.
pub struct Parts {
    pub url: String,
    pub context: Arc<Context>,
}

/// Runs on threads of its own. Dropping it drains its requests and closes its file.
#[derive(derive_more::Deref)]
pub struct Server {
    #[deref]
    parts: Parts,
    /// Declared after `parts`, so that the thread is left with the last hold on the file.
    _thread: Thread,
}

impl Server {
    /// Returns once it accepts requests. It may be called from inside any async runtime.
    pub fn start(socket: Socket, config: Config) -> Result<Self, StartError> {
        Self::start_after(socket, config, |_| Ok(()))
    }

    /// `prepare` runs once the file is open, and before the first request is read.
    pub fn start_after(
        socket: Socket,
        config: Config,
        prepare: impl FnOnce(&Arc<Context>) -> error::Result<()> + Send + 'static,
    ) -> Result<Self, StartError> {
        let (tell, told) = mpsc::channel();
        let _thread = Thread::spawn("server", move || {
            if let Err(error) = run(socket, &config, prepare, |parts| drop(tell.send(Ok(parts)))) {
                let _ = tell.send(Err(error));
            }
        })?;

        Ok(Self { parts: told.recv().map_err(io::Error::other)??, _thread })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.context.drain.stop();
    }
}

/// The service's work that no request asks for. Dropping it stops the service, and waits for that
/// work to end.
struct Background {
    context: Arc<Context>,
    threads: Vec<Thread>,
}

impl Background {
    fn start(context: &Arc<Context>, config: &Config) -> io::Result<Self> {
        let slack = Slack { summarize: spend::summarize, public_url: config.public_url.clone() };
        let mut started = Self { context: context.clone(), threads: Vec::new() };
        let (threads, reach) = (&mut started.threads, config.webhook_reach);
        threads.push(webhooks::start(context.clone(), reach, slack, config.hook.clone())?);
        threads.push(housekeeping::start(context.clone())?);
        threads.push(upkeep::start(context.clone())?);
        Ok(started)
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.context.drain.stop();
    }
}

fn run(
    socket: Socket,
    config: &Config,
    prepare: impl FnOnce(&Arc<Context>) -> error::Result<()>,
    started: impl FnOnce(Parts),
) -> Result<(), StartError> {
    let folder = config.db.is_none().then(tempfile::tempdir).transpose()?;
    let temporary = folder.as_ref().map(|folder| folder.path().join("semel.db"));
    let path = config.db.clone().or(temporary).unwrap_or_default();
    let context = database::open(&path, config)?;
    prepare(&context).map_err(|error| StartError::File(path, error.into()))?;
    let background = Background::start(&context, config)?;
    let parts = Parts { url: socket.url()?, context: context.clone() };
    let served = socket.serve(config, &context, || started(parts));
    context.drain.stop();
    config.hook.iter().for_each(|hook| hook.close());
    drop(background);
    database::close(context);
    Ok(served?)
}
