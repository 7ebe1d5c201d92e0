//! Copies the write-ahead log into the file from a thread of its own, so that the writer seldom
//! has to. These checkpoints are PASSIVE: they wait for nobody, a replication tool included.
//!
//! SQLite starts the log again only at a moment when nobody reads it. Scans that overlap leave no
//! such moment, so when the log has grown too long, this thread makes one.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use rusqlite::TransactionBehavior::Immediate;
use rusqlite::{Connection, Transaction};

use super::health::Health;
use super::pairing::beside;
use super::{FileError, file};
use crate::service::Result;
use crate::value::Thread;

const INTERVAL: Duration = Duration::from_millis(50);

/// About 50 MB. The writer's own checkpoint, which comes earlier, is usually enough.
const MAX_LOG_FRAMES: i64 = 12_000;

/// How long new scans may be held back, for those that are running to end.
const WAIT_FOR_SCANS: Duration = Duration::from_secs(2);

/// How long writes may be held back, for any other reader to end.
const WAIT_FOR_READERS: Duration = Duration::from_millis(50);

/// Each scan and each batch holds its lock while it runs.
#[derive(Default)]
pub(super) struct Pauses {
    pub scans: RwLock<()>,
    pub writes: Mutex<()>,
}

pub(super) struct Checkpoints {
    work: Arc<Mutex<Work>>,
    log: PathBuf,
    _stop: Sender<()>,
    _thread: Thread,
}

impl Checkpoints {
    /// `database` is the open file, if it is to be synced.
    pub fn start(
        path: &Path,
        database: Option<Arc<File>>,
        health: Arc<Health>,
        pauses: Arc<Pauses>,
    ) -> Result<Self, FileError> {
        let connection = file::open_for_checkpoints(path, database.is_some())?;
        connection.busy_timeout(WAIT_FOR_READERS)?;
        let work = Work { connection, database, health, pauses, copied_frames: 0, held_frames: 0 };
        let work = Arc::new(Mutex::new(work));
        let shared = work.clone();
        let (_stop, stopped) = channel();
        let _thread = Thread::spawn("checkpoints", move || {
            while stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                let mut work = shared.lock();
                // This look is what notices a removed file while nothing is being written. The
                // requests that are then refused log the cause.
                let _ = work.health.ensure_writable();
                work.checkpoint();
                work.bound_log();
            }
        })?;
        Ok(Self { work, log: beside(path, "-wal"), _stop, _thread })
    }

    /// Empties the log, and runs `edit` while no process can write to the log or the file. Gives
    /// `false` if a reader kept the log from being emptied.
    pub fn while_log_is_empty(&self, edit: impl FnOnce() -> io::Result<()>) -> Result<bool> {
        let mut work = self.work.lock();
        let edited = work.empty_log(|work| -> Result<bool> {
            let _locked = Transaction::new_unchecked(&work.connection, Immediate)?;
            // Another process may have committed just before that lock was taken.
            Ok((self.log.metadata()?.len() == 0).then(edit).transpose()?.is_some())
        });
        work.sync();
        edited.unwrap_or(Ok(false))
    }
}

struct Work {
    connection: Connection,
    database: Option<Arc<File>>,
    health: Arc<Health>,
    pauses: Arc<Pauses>,
    copied_frames: i64,
    /// The length of the log when it last could not be emptied.
    held_frames: i64,
}

impl Work {
    /// A failed checkpoint loses nothing, since its pages stay in the log.
    fn checkpoint(&mut self) {
        let sql = "PRAGMA wal_checkpoint(PASSIVE)";
        match self.connection.query_row(sql, [], |row| row.get::<_, i64>(2)) {
            // Another connection is checkpointing.
            Ok(..0) => {}
            Ok(frames) => {
                self.health.checkpoint_failed.store(false, SeqCst);
                if std::mem::replace(&mut self.copied_frames, frames) != frames {
                    self.sync();
                }
            }
            Err(error) => {
                if !self.health.checkpoint_failed.swap(true, SeqCst) {
                    log::error!("cannot copy the write-ahead log into the database: {error}");
                }
            }
        }
    }

    /// Another process, such as a backup, may hold the log for long. So after a failure, the next
    /// try waits until the log has grown by as much again.
    fn bound_log(&mut self) {
        let frames = self.log_frames();
        if frames < self.held_frames {
            self.held_frames = 0;
        }
        if frames - self.held_frames < MAX_LOG_FRAMES {
            return;
        }
        self.empty_log(|_| ());
        self.held_frames = self.log_frames();
    }

    /// If that succeeds, `then` runs before writes go on.
    fn empty_log<T>(&mut self, then: impl FnOnce(&Self) -> T) -> Option<T> {
        let pauses = self.pauses.clone();
        let _scans = pauses.scans.try_write_for(WAIT_FOR_SCANS)?;
        // Most of the copying is done before the writer has to wait.
        self.checkpoint();
        let _writes = pauses.writes.lock();
        self.health.ensure_writable().ok()?;
        let sql = "PRAGMA wal_checkpoint(TRUNCATE)";
        let is_busy: bool = self.connection.query_row(sql, [], |row| row.get(0)).ok()?;
        (!is_busy).then(|| then(self))
    }

    fn log_frames(&self) -> i64 {
        let sql = "PRAGMA wal_checkpoint(NOOP)";
        self.connection.query_row(sql, [], |row| row.get(1)).unwrap_or(0)
    }

    /// SQLite syncs the file only when a checkpoint catches up with the log. Under load that is
    /// the writer's own, which would then wait for every page copied here.
    fn sync(&self) {
        if let Some(Err(error)) = self.database.as_deref().map(File::sync_data) {
            self.health.sync_failed.store(true, SeqCst);
            log::error!("cannot sync the database, so writes stop until a restart: {error}");
        }
    }
}
