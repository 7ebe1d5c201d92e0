//! Making a file for a purpose, and opening it only for that purpose.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Config, StartError};
use crate::service::accounts::installation::{self, Purpose, ServerKeys};
use crate::service::admin::organizations::{Founded, NewOrganization, found};
use crate::service::admin::transfer;
use crate::service::db::{Db, FileError, Membership};
use crate::service::events::log;
use crate::service::http::Hook;
use crate::service::metrics::Metrics;
use crate::service::{Context, Directory, Result, Tx, db, spend};
use crate::value::runtime;

/// Each worker reads on its own thread, and hands scans to this many more.
pub(super) const SCANS_PER_WORKER: usize = 2;

/// For the sweeps and the webhooks.
const SPARE_READERS: usize = 4;

/// Makes a file for real use, and gives its own keys and its first organization.
pub fn init(path: &Path, first: NewOrganization) -> Result<(ServerKeys, Founded), StartError> {
    let keys = ServerKeys::random();
    let founded = db::create(path, true, |tx| {
        installation::create(tx, Purpose::Service, &keys)?;
        found(tx, &Directory::load(tx)?, first)
    });
    Ok((keys, founded.map_err(|error| StartError::File(path.to_owned(), error))?))
}

/// Opens a file for real use. It takes the file's lock, as a server does, so it fails beside one.
fn open_offline(path: &Path) -> Result<Db, StartError> {
    open_for(Purpose::Service, path, db::Options::OFFLINE, Arc::new(Metrics::new()))
}

/// Makes one write, with no server running.
pub fn write_offline<T: Send + 'static>(
    path: &Path,
    write: fn(&Tx) -> Result<T>,
) -> Result<T, StartError> {
    let written = open_offline(path)?.write(write).wait();
    written.map_err(|error| StartError::File(path.to_owned(), error.into()))
}

/// Does the erasures and the import that wait, with no server running.
pub fn catch_up_offline(path: &Path) -> Result<(), StartError> {
    let db = open_offline(path)?;
    let done = runtime()?.block_on(async {
        let directory = db.read(Directory::load)?;
        transfer::catch_up(&db, &directory).await
    });
    done.map_err(|error| StartError::File(path.to_owned(), error.into()))
}

pub(super) fn open(path: &Path, config: &Config) -> Result<Arc<Context>, StartError> {
    let in_file = |error: FileError| StartError::File(path.to_owned(), error);
    let (is_sandbox, durable) = (config.hook.is_some(), config.db.is_some());
    if is_sandbox {
        make_sandbox_file(path, durable).map_err(in_file)?;
    }
    let metrics = Arc::new(Metrics::new());
    let purpose = if is_sandbox { Purpose::Sandbox } else { Purpose::Service };
    let db = open_for(purpose, path, options(config), metrics.clone())?;
    let directory = load(&db, config.hook.clone()).map_err(|error| in_file(error.into()))?;
    Ok(Arc::new(Context::new(db, directory, metrics)))
}

pub(super) fn options(config: &Config) -> db::Options {
    let readers = (config.workers * (1 + SCANS_PER_WORKER) + SPARE_READERS) as u32;
    db::Options { durable: config.db.is_some(), max_batch: config.max_batch, readers }
}

/// Reads what the service keeps in memory, and takes up the work that the file says is unfinished.
pub(super) fn load(db: &Db, hook: Option<Arc<dyn Hook>>) -> Result<Arc<Directory>> {
    let directory = db.read(Directory::load)?;
    let loaded = db.write(move |tx| {
        log::resume_ids(tx)?;
        spend::resume_revoking(tx, &directory)?;
        hook.iter().try_for_each(|hook| hook.open(tx, &directory))?;
        Ok(directory)
    });
    loaded.wait()
}

fn open_for(
    purpose: Purpose,
    path: &Path,
    options: db::Options,
    metrics: Arc<Metrics>,
) -> Result<Db, StartError> {
    let db = Db::open(path, options, metrics, |tx| match Membership::of(tx)? {
        Some(_) => Err(FileError::InCluster),
        None => installation::ensure_purpose(tx, purpose),
    });
    db.map_err(|error| StartError::File(path.to_owned(), error))
}

/// An empty file, such as `mktemp` leaves, counts as none.
fn make_sandbox_file(path: &Path, durable: bool) -> Result<(), FileError> {
    match path.metadata() {
        Ok(file) if file.is_file() && file.len() == 0 => std::fs::remove_file(path)?,
        Ok(_) => return Ok(()),
        Err(_) => {}
    }
    db::create(path, durable, |tx| {
        installation::create(tx, Purpose::Sandbox, &ServerKeys::well_known())
    })
}

/// Gives the workers a moment to let go, so that the file is closed, and its log folded in, before
/// the process ends. Nothing is lost if they do not.
pub(super) fn close(context: Arc<Context>) {
    let deadline = Instant::now() + Duration::from_secs(2);
    while Arc::strong_count(&context) > 1 && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(1));
    }
}
