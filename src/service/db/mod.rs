//! The SQLite file: one writer that commits in groups, and a pool of readers. This module alone
//! begins and commits transactions.

pub mod archive;
mod cache;
mod changes;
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
mod membership;
mod migrate;
mod page;
mod pairing;
mod readers;
mod reserve;
mod rows;
mod search;
mod snapshot;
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

use rusqlite::Connection;

pub(crate) use columns::stored_as_word;
pub use copy::{Source, create, kept_before};
pub use draft::{Draft, remove_own_draft};
pub use error::FileError;
pub use excerpt::MIN_EXCERPT_BYTES;
pub(crate) use excerpt::in_full;
pub use gate::Gate;
pub use json::{Json, Memoized};
pub use layers::RowKey;
pub use membership::{Lease, Log, Membership, Position};
pub use migrate::current_format;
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
const PROBE_BYTES: usize = 256 << 10;

#[derive(Clone, Copy)]
pub struct Options {
    /// Whether a commit waits for the disk. Only a file that dies with its process may say no.
    pub durable: bool,
    pub max_batch: usize,
    pub readers: u32,
}

impl Options {
    /// For a command that has the file to itself.
    pub const OFFLINE: Self = Self { durable: true, max_batch: 1, readers: 1 };
}

pub struct Db {
    readers: readers::Readers,
    writer: writer::Writer,
    gate: Arc<Gate>,
    file: Arc<OpenFile>,
}

/// Fields drop in order: the last connection closes, which folds the log into the file, and only
/// then is the lock given up.
struct OpenFile {
    checkpoints: checkpoint::Checkpoints,
    path: PathBuf,
    options: Options,
    health: Arc<health::Health>,
    pauses: Arc<checkpoint::Pauses>,
    metrics: Arc<Metrics>,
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
        let (_lock, mut connection) = file::open_exclusive(&path, options.durable, accept)?;
        let log = options.durable.then(|| sync::open_log(&path, &connection)).transpose()?;
        file::prepare_to_write(&path, &mut connection, options.durable)?;
        let health = Arc::new(health::Health::of(&path)?);
        let database = Arc::new(File::options().read(true).write(true).open(&path)?);
        let pauses = Arc::new(checkpoint::Pauses::default());
        let checkpoints = checkpoint::Checkpoints::start(
            &path,
            options.durable.then(|| database.clone()),
            health.clone(),
            pauses.clone(),
        )?;
        let file =
            OpenFile { checkpoints, path, options, health, pauses, metrics, database, _lock };
        Ok(Self::start(Arc::new(file), connection, log, None, Gate::default()))
    }

    /// The same file, for one term as a cluster's leader. It has a writer of its own, so a request
    /// that outlasts its term can write in no later one. What `self` writes stays out of the log.
    ///
    /// Its commits do not wait for the disk, since the cluster's log has them.
    pub fn lead(&self, log: Box<dyn Log>, lease: Arc<dyn Lease>) -> Result<Self, FileError> {
        let connection = file::open_writer(&self.file.path)?;
        Ok(Self::start(self.file.clone(), connection, None, Some(log), Gate::under(lease)))
    }

    fn start(
        file: Arc<OpenFile>,
        connection: Connection,
        log: Option<File>,
        cluster_log: Option<Box<dyn Log>>,
        gate: Gate,
    ) -> Self {
        let (gate, Options { durable, max_batch, readers }) = (Arc::new(gate), file.options);
        let writer = writer::Writer::start(writer::Work {
            connection,
            log,
            cluster_log,
            gate: gate.clone(),
            max_batch,
            max_batch_time: writer::MAX_BATCH_TIME,
            reserve_for: durable.then(|| file.path.clone()),
            health: file.health.clone(),
            pauses: file.pauses.clone(),
            metrics: file.metrics.clone(),
        });
        Self {
            readers: readers::Readers::new(&file.path, readers, gate.clone()),
            writer,
            gate,
            file,
        }
    }

    /// Finishes the writes that are queued. Later ones fail.
    pub fn stop_writing(&self) {
        self.writer.close();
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
        let _unpaused = self.file.pauses.scans.read();
        self.read(query)
    }

    /// Fails once one of its files is known to have been removed or replaced.
    pub fn ensure_attached(&self) -> Result<()> {
        self.file.health.ensure_attached()
    }

    /// Fails while writes would be refused or lost, or could not be copied out of the log.
    pub fn ensure_healthy(&self) -> Result<()> {
        self.file.health.ensure_ready(&self.file.path)
    }

    /// As [`Self::ensure_healthy`]. After a commit has failed, it also tries a large write.
    pub async fn ensure_ready(&self) -> Result<()> {
        self.ensure_healthy()?;
        // A balancer sends no writes to a server that is not ready, so only a probe can show that
        // the disk has recovered.
        if self.file.health.commit_failed.load(SeqCst) {
            let (fill, mut filler) =
                ("REPLACE INTO probe (rowid, filler) VALUES (1, ?)", vec![0; PROBE_BYTES]);
            fastrand::fill(&mut filler);
            self.write(move |tx| tx.run(fill, [filler])).await?;
            self.write(|tx| tx.run("DELETE FROM probe", [])).await?;
            self.file.health.commit_failed.store(false, SeqCst);
        }
        Ok(())
    }

    /// With no link in it.
    pub fn path(&self) -> &Path {
        &self.file.path
    }

    /// `None` for a disk that does not say.
    pub fn free_bytes(&self) -> Option<u64> {
        Some(reserve::free_and_all_bytes(&self.file.path).ok()??.0)
    }

    /// The sizes of the file and of its write-ahead log.
    pub fn sizes_bytes(&self) -> (u64, u64) {
        let size = |path: &Path| path.metadata().map_or(0, |metadata| metadata.len());
        (size(&self.file.path), size(&pairing::beside(&self.file.path, "-wal")))
    }
}
