//! A server as one node of a cluster. It follows, and starts the service anew for each term in which
//! it leads, so that nothing in memory is older than the file.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::{Background, Config, Socket, StartError, database};
use crate::service::Context;
use crate::service::cluster::{Address, Follower, Node, Term, Trimmer, Watcher, upkeep};
use crate::service::db::{self, Db};
use crate::value::{Thread, id, runtime};

const LOOK_EVERY: Duration = Duration::from_millis(10);

/// How long the work that is under way may hold up a handover.
const FINISH_WORK: Duration = Duration::from_millis(300);

/// Runs on threads of its own. Dropping it hands the lead over, and drains its requests.
pub struct NodeServer {
    pub url: String,
    node: Arc<Node>,
    _thread: Thread,
}

impl NodeServer {
    /// It takes requests at once, even if PostgreSQL is down. `/readyz` says when it can serve them.
    pub fn start(
        socket: Socket,
        config: Config,
        address: Address,
        advertised: Option<String>,
    ) -> Result<Self, StartError> {
        let (url, path) = (socket.url()?, config.db.clone().unwrap_or_default());
        if advertised.is_none() && socket.listener.local_addr()?.ip().is_unspecified() {
            return Err(StartError::NotAdvertised);
        }
        let advertised = advertised.unwrap_or_else(|| url.clone());
        let node = Node::new(address, advertised, path.clone(), database::options(&config));
        let node = node.map_err(|error| StartError::File(path, error))?;
        let (mut follower, watcher) = (Follower::new(&node)?, Watcher::new(&node)?);
        follower.ensure_own_cluster()?;

        // Nobody waits for these three. What they do can be cut off at any point.
        let (trimmer, is_served) = (Trimmer::new(&node)?, Arc::new(AtomicBool::new(true)));
        let goes_on = is_served.clone();
        Thread::spawn_vital("watcher", move || watcher.run(|| goes_on.load(SeqCst)))?.detach();
        Thread::spawn_vital("trimmer", || trimmer.run())?.detach();
        let keep_up = upkeep::run(node.clone());
        Thread::spawn_async("upkeep", || Ok(keep_up))?.detach();

        let (own, config) = (node.clone(), Arc::new(config));
        let roles = Thread::spawn_vital("roles", {
            let (node, config) = (node.clone(), config.clone());
            move || take_turns(&node, follower, &config)
        })?;
        let _thread = Thread::spawn_vital("server", move || {
            socket.serve(&config, &own, || ()).expect("a socket that is bound can be served");
            drop(roles);
            is_served.store(false, SeqCst);
            own.close_file();
            db::remove_own_draft(&own.path);
        })?;
        Ok(Self { url, node, _thread })
    }
}

impl Drop for NodeServer {
    fn drop(&mut self) {
        self.node.drain.stop();
    }
}

fn take_turns(node: &Node, mut follower: Follower, config: &Config) {
    while let Some((term, db)) = follower.until_it_leads() {
        match lead(node, &term, db, config) {
            Ok(()) => log::info!("no longer leading"),
            Err(error) => follower.failed_to_lead(error),
        }
    }
}

fn lead(node: &Node, term: &Term, db: Db, config: &Config) -> crate::service::Result<()> {
    let directory = database::load(&db, None)?;
    id::resume_from(term.not_before);
    directory.organizations().iter().for_each(|each| each.clock.not_before(term.not_before));
    let context = Arc::new(Context::new(db, directory, node.metrics.clone()));
    let (runtime, background) = (runtime()?, Background::start(&context, config)?);
    node.serve(Some(context.clone()));
    log::info!("leading the cluster");
    runtime.block_on(async {
        while !term.is_over() && !node.drain.is_stopping() {
            sleep(LOOK_EVERY).await;
        }
        node.serve(None);
        context.drain.stop();
        let finish = async {
            context.drain.drained().await;
            while !background.threads.iter().all(Thread::has_ended) {
                sleep(LOOK_EVERY).await;
            }
        };
        let _ = timeout(FINISH_WORK, finish).await;
    });
    context.db.stop_writing();
    drop(background);
    Ok(())
}
