//! The SQLite file: one writer that commits in groups, and a pool of readers. This module alone
//! begins and commits transactions.

pub mod archive;
mod cache;
mod checkpoint;
mod columns;
mod copy;
mod draft;
mod error;
mod excerpt;
mod file;
mod gate;
mod gather;
mod health;
mod json;
mod layers;
mod migrate;
mod page;
mod pairing;
mod readers;
mod reserve;
mod rows;
mod search;
mod sync;
pub mod tables;
mod tenant;
mod tx;
mod wipe;
mod writer;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

pub(crate) use columns::stored_as_word;
pub use copy::{Source, create, kept_before};
pub use draft::remove_own_draft;
pub use error::FileError;
pub use excerpt::MIN_EXCERPT_BYTES;
pub(crate) use excerpt::in_full;
pub use gate::Gate;
pub use json::{Json, Memoized};
pub use layers::RowKey;
pub use page::{Page, Window};
pub use pairing::beside;
pub use reserve::Priority;
pub(crate) use rows::{column_part, from_row, insert, update};
pub use search::{ROWS_PER_SEARCH, first_from};
pub use tenant::Tenant;
pub use tx::{Tx, skip_damaged};
pub use wipe::{erased_and_wiped, note_erasure};
pub use writer::{MAX_BATCH, Receipt};

use super::Result;
use super::metrics::Metrics;

/// A probe writes as much as a busy batch does, since a full disk may still have room for a page.
const PROBE_BYTES: u32 = 256 << 10;

#[derive(Clone, Copy)]
pub struct Options {
    /// Whether a commit waits for the disk. Only a file that dies with its process may say no.
    pub durable: bool,
    pub max_batch: usize,
    pub readers: u32,
}

/// Fields drop in order: the writer closes last, which folds the log into the file, and only then
/// is the lock given up.
pub struct Db {
    readers: readers::Readers,
    checkpoints: checkpoint::Checkpoints,
    writer: writer::Writer,
    gate: Arc<Gate>,
    path: PathBuf,
    health: Arc<health::Health>,
    pauses: Arc<checkpoint::Pauses>,
    /// For syncing and wiping. Closing it while a connection is open would drop SQLite's locks.
    database: Arc<File>,
    _lock: File,
}

impl Db {
    /// Opens an existing file for serving, and brings it to the current schema. `accept` sees the
    /// file before that, so a file that it refuses stays as it is.
    pub fn open(
        path: &Path,
        options: Options,
        metrics: Arc<Metrics>,
        accept: impl FnOnce(&Tx) -> Result<(), FileError>,
    ) -> Result<Self, FileError> {
        let path = file::locate(path)?;
        let (lock, mut connection) = file::open_exclusive(&path, options.durable, accept)?;
        let log = options.durable.then(|| sync::open_log(&path, &connection)).transpose()?;
        file::prepare_to_write(&path, &mut connection, options.durable)?;
        let health = Arc::new(health::Health::of(&path)?);
        let database = Arc::new(File::options().read(true).write(true).open(&path)?);
        let gate = Arc::new(Gate::default());
        let readers = readers::Readers::new(&path, options.readers, gate.clone());
        let pauses = Arc::new(checkpoint::Pauses::default());
        let checkpoints = checkpoint::Checkpoints::start(
            &path,
            options.durable.then(|| database.clone()),
            health.clone(),
            pauses.clone(),
        )?;
        let writer = writer::Writer::start(writer::Work {
            connection,
            log,
            gate: gate.clone(),
            max_batch: options.max_batch,
            max_batch_time: writer::MAX_BATCH_TIME,
            reserve_for: options.durable.then(|| path.clone()),
            health: health.clone(),
            pauses: pauses.clone(),
            metrics,
        });
        Ok(Self { readers, checkpoints, writer, gate, path, health, pauses, database, _lock: lock })
    }

    /// Queues `job` at once. It runs in a savepoint, which an error rolls back, and its result is
    /// handed over only once its batch is durable. Dropping the receipt cancels nothing.
    pub fn write<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Tx) -> Result<T> + Send + 'static,
    ) -> Receipt<T> {
        self.writer.submit(None, job)
    }

    /// As [`Self::write`], in the tenant's share of the queue, and counted in its storage.
    pub fn write_for<T: Send + 'static>(
        &self,
        tenant: Arc<dyn Tenant>,
        job: impl FnOnce(&Tx) -> Result<T> + Send + 'static,
    ) -> Receipt<T> {
        self.writer.submit(Some(tenant), job)
    }

    /// What has been read must pass this before it leaves the process.
    pub fn gate(&self) -> &Arc<Gate> {
        &self.gate
    }

    /// Runs `query` on this thread, against one snapshot. Its latest commit may not be durable yet.
    pub fn read<T>(&self, query: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        self.readers.read(query)
    }

    /// As [`Self::read`], for a request's lookup on its worker's thread.
    pub fn look_up<T>(&self, query: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        self.readers.read_on_worker(query)
    }

    /// As [`Self::read`], for a query that may take a while. It waits while the log is emptied.
    pub fn scan<T>(&self, query: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        let _unpaused = self.pauses.scans.read();
        self.read(query)
    }

    /// Fails once one of its files is known to have been removed or replaced.
    pub fn ensure_attached(&self) -> Result<()> {
        self.health.ensure_attached()
    }

    /// Fails while writes would be refused or lost, or could not be copied out of the log.
    pub async fn ensure_ready(&self) -> Result<()> {
        self.health.ensure_ready(&self.path)?;
        // A balancer sends no writes to a server that is not ready, so only a probe can show that
        // the disk has recovered.
        if self.health.commit_failed.load(SeqCst) {
            let fill = "REPLACE INTO probe (rowid, filler) VALUES (1, randomblob(?))";
            self.write(move |tx| tx.run(fill, [PROBE_BYTES])).await?;
            self.write(|tx| tx.run("DELETE FROM probe", [])).await?;
            self.health.commit_failed.store(false, SeqCst);
        }
        Ok(())
    }

    /// With no link in it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// `None` for a disk that does not say.
    pub fn free_bytes(&self) -> Option<u64> {
        Some(reserve::free_and_all_bytes(&self.path).ok()??.0)
    }

    /// The sizes of the file and of its write-ahead log.
    pub fn sizes_bytes(&self) -> (u64, u64) {
        let size = |path: &Path| path.metadata().map_or(0, |metadata| metadata.len());
        (size(&self.path), size(&pairing::beside(&self.path, "-wal")))
    }
}
