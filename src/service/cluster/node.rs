//! What the threads of one node share: its file, whom it takes for the leader, and its troubles.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::SeqCst};

use parking_lot::{Mutex, RwLock};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use tokio_util::sync::CancellationToken;

use super::Address;
use super::postgres::Postgres;
use super::problem::{Cause, Problem};
use crate::service::db::{self, Db, FileError, Membership};
use crate::service::http::{Drain, Pool, body};
use crate::service::metrics::Metrics;
use crate::service::{Code, Context, Error};

pub struct Node {
    /// Where the other nodes reach it.
    pub url: String,
    pub path: PathBuf,
    pub drain: Drain,
    pub metrics: Arc<Metrics>,
    address: Arc<Address>,
    options: db::Options,
    /// `None` until it has a file, and while that is being replaced.
    db: RwLock<Option<Arc<Db>>>,
    /// The service, while this node leads.
    service: RwLock<Option<Arc<Context>>>,
    /// The leader, while that is another node.
    pub(super) other_leader: RwLock<Option<Leader>>,
    /// Memory for the large bodies that it is passing on.
    pub(super) bodies: Arc<Pool>,
    problem: Mutex<Option<Problem>>,
    pub(super) is_behind: AtomicBool,
    /// The last one that it has asked for.
    pub(super) own_term: AtomicI64,
    /// How many erasures have left the snapshot, the log, and the files of the nodes that are up.
    pub(super) wiped_everywhere: AtomicI64,
    pub(super) gauges: Gauges,
}

#[derive(Clone)]
pub(super) struct Leader {
    pub term: i64,
    pub url: String,
    /// Cancelled once it no longer counts as the leader.
    pub is_gone: CancellationToken,
}

pub(super) struct Gauges {
    leader: Gauge,
    problems: Family<[(&'static str, &'static str); 1], Gauge>,
    pub entries_behind: Gauge,
    pub log_bytes: Gauge,
    pub skew_seconds: Gauge,
}

impl Node {
    /// Opens the file at `path`, if there is one. It does not call PostgreSQL yet.
    pub fn new(
        address: Address,
        url: String,
        path: PathBuf,
        options: db::Options,
    ) -> Result<Arc<Self>, FileError> {
        let metrics = Arc::new(Metrics::new());
        let gauge = |name, help| metrics.add(name, help, Gauge::default());
        let gauges = Gauges {
            leader: gauge("cluster_leader", "1 while this node leads"),
            problems: metrics.add(
                "cluster_problem",
                "1 for the problem that this node has",
                Family::default(),
            ),
            entries_behind: gauge("cluster_entries_behind", "Entries that its file lacks"),
            log_bytes: gauge("cluster_log_bytes", "Size of the log after the snapshot"),
            skew_seconds: gauge("cluster_clock_skew_seconds", "Its clock, less PostgreSQL's"),
        };
        let node = Self {
            url,
            path,
            drain: Drain::default(),
            metrics,
            address: address.into(),
            options,
            db: RwLock::default(),
            service: RwLock::default(),
            other_leader: RwLock::default(),
            bodies: body::pool(),
            problem: Mutex::default(),
            is_behind: true.into(),
            own_term: 0.into(),
            wiped_everywhere: 0.into(),
            gauges,
        };
        match node.open_file() {
            // A folder that is missing is a mistake, which waiting does not mend.
            Err(FileError::Missing) => drop(db::Draft::beside(&node.path)?),
            opened => opened?,
        }
        Ok(Arc::new(node))
    }

    pub(super) fn open_file(&self) -> Result<(), FileError> {
        let db = Db::open(&self.path, self.options, self.metrics.clone(), |tx| {
            Membership::of(tx)?.ok_or(FileError::NotInCluster)?;
            // The log's entries fit only the format that they were written in.
            let is_current = tx.value::<u32>("PRAGMA user_version", [])? == db::current_format();
            is_current.then_some(()).ok_or(FileError::InOlderCluster)
        });
        *self.db.write() = Some(Arc::new(db?));
        Ok(())
    }

    /// The file closes once the work that is using it has ended.
    pub fn close_file(&self) {
        let db = self.db.write().take();
        drop(db);
    }

    pub(super) fn db(&self) -> Option<Arc<Db>> {
        self.db.read().clone()
    }

    /// `None` while it has no file.
    pub(super) fn membership(&self) -> Result<Option<Membership>, Error> {
        self.db().map_or(Ok(None), |db| db.read(Membership::of))
    }

    pub(super) fn postgres(&self) -> io::Result<Postgres> {
        Postgres::at(&self.address)
    }

    pub(super) fn service(&self) -> Option<Arc<Context>> {
        self.service.read().clone()
    }

    /// From now on, requests go to this service, or with `None` to another node.
    pub fn serve(&self, service: Option<Arc<Context>>) {
        self.gauges.leader.set(service.is_some().into());
        *self.service.write() = service;
    }

    /// Notes how its latest step as the leader or as a follower went, and logs any change.
    pub fn report(&self, problem: Option<Problem>) {
        let mut known = self.problem.lock();
        match (&*known, &problem) {
            (Some(known), Some(new)) if known.cause == new.cause => {}
            (_, Some(new)) => log::error!("{new}"),
            (Some(known), None) => log::warn!("recovered from this: {}", known.cause.sentence()),
            (None, None) => {}
        }
        *known = problem;
    }

    pub(super) fn problem(&self) -> Option<Cause> {
        let is_behind = self.is_behind.load(SeqCst) && self.service.read().is_none();
        self.problem.lock().as_ref().map(|known| known.cause).or(is_behind.then_some(Cause::Behind))
    }

    /// Brings the metric of its problems up to date.
    pub(super) fn measure_problems(&self) {
        let problem = self.problem();
        for &cause in Cause::ALL {
            let gauge = self.gauges.problems.get_or_create(&[("cause", cause.word())]);
            gauge.set((problem == Some(cause)).into());
        }
    }

    /// The answer to a request that no node can take now.
    pub(super) fn no_leader(&self) -> Error {
        match self.problem().filter(|cause| *cause != Cause::Behind) {
            Some(cause) => cause.into(),
            None => {
                Code::Unavailable.because("The cluster has no leader. Retry with the same key.")
            }
        }
    }
}
