//! Making a file for a purpose, and opening it only for that purpose.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Config, StartError};
use crate::service::accounts::installation::Purpose;
use crate::service::accounts::{installation, key, records};
use crate::service::admin::organizations::{Founded, Keys, NewOrganization, found, found_as};
use crate::service::db::{Db, FileError};
use crate::service::events::log;
use crate::service::metrics::Metrics;
use crate::service::{Context, Directory, Result, Role, Tx, db, spend};
use crate::value::{OrganizationId, id};

/// Each worker reads on its own thread, and hands scans to this many more.
pub(super) const SCANS_PER_WORKER: usize = 2;

/// For the sweeps and the webhooks.
const SPARE_READERS: usize = 4;

/// Makes a file for real use, and gives its admin key and its first organization.
pub fn init(path: &Path, first: NewOrganization) -> Result<(String, Founded), StartError> {
    let admin_key = key::for_admin();
    let founded = db::create(path, true, |tx| {
        installation::create(tx, Purpose::Service, &admin_key)?;
        found(tx, &Directory::load(tx)?, first)
    });
    Ok((admin_key, founded.map_err(|error| StartError::File(path.to_owned(), error))?))
}

/// Makes one write to a file for real use. It takes the file's lock, as a server does, so it cannot
/// run beside one.
pub fn write_offline<T: Send + 'static>(
    path: &Path,
    write: fn(&Tx) -> Result<T>,
) -> Result<T, StartError> {
    let options = db::Options { durable: true, max_batch: 1, readers: 1 };
    let db = open_for(Purpose::Service, path, options, Arc::new(Metrics::new()))?;
    db.write(write).wait().map_err(|error| StartError::File(path.to_owned(), error.into()))
}

pub(super) fn open(
    path: &Path,
    config: &Config,
) -> Result<(Arc<Context>, Option<Founded>), StartError> {
    let in_file = |error: FileError| StartError::File(path.to_owned(), error);
    let (is_sandbox, durable) = (config.hook.is_some(), config.db.is_some());
    if is_sandbox {
        make_sandbox_file(path, durable).map_err(in_file)?;
    }
    let readers = (config.workers * (1 + SCANS_PER_WORKER) + SPARE_READERS) as u32;
    let options = db::Options { durable, max_batch: config.max_batch, readers };
    let metrics = Arc::new(Metrics::new());
    let purpose = if is_sandbox { Purpose::Sandbox } else { Purpose::Service };
    let db = open_for(purpose, path, options, metrics.clone())?;
    let loaded = db.write(move |tx| {
        log::resume_ids(tx)?;
        let directory = Directory::load(tx)?;
        spend::resume_revoking(tx, &directory)?;
        let first = is_sandbox.then(|| first_organization(tx, &directory)).transpose()?;
        Ok((directory, first))
    });
    let (directory, first) = loaded.wait().map_err(|error| in_file(error.into()))?;
    Ok((Arc::new(Context::new(db, directory, metrics)), first))
}

fn open_for(
    purpose: Purpose,
    path: &Path,
    options: db::Options,
    metrics: Arc<Metrics>,
) -> Result<Db, StartError> {
    let db = Db::open(path, options, metrics, |tx| installation::ensure_purpose(tx, purpose));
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
        installation::create(tx, Purpose::Sandbox, &key::well_known(Role::Admin))
    })
}

/// The one with the well-known keys, founded anew if a test has removed it.
fn first_organization(tx: &Tx, directory: &Arc<Directory>) -> Result<Founded> {
    let keys = Keys::well_known();
    match records::agent_with(tx, &keys.agent)? {
        Some((organization_id, agent_id)) => Ok(Founded { organization_id, agent_id, keys }),
        None => {
            found_as(tx, directory, NewOrganization::default(), OrganizationId(id::next()), keys)
        }
    }
}

/// Gives the workers a moment to let go, so that the file is closed, and its log folded in, before
/// the process ends. Nothing is lost if they do not.
pub(super) fn close(context: Arc<Context>) {
    let deadline = Instant::now() + Duration::from_secs(2);
    while Arc::strong_count(&context) > 1 && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(1));
    }
}
