//! Copies the write-ahead log into the file, from a thread of its own. These checkpoints are
//! PASSIVE: they wait for nobody, a replication tool included.
//!
//! SQLite starts the log again only at a moment when all of it has been copied and nobody reads
//! it. A busy writer leaves no such moment, and neither do scans that overlap. So when the log has
//! grown long, this thread makes one.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock};
use rusqlite::TransactionBehavior::Immediate;
use rusqlite::ffi::SQLITE_IOERR_FSYNC;
use rusqlite::{Connection, Transaction};

use super::health::Health;
use super::pairing::beside;
use super::{FileError, file, sync};
use crate::service::Result;
use crate::value::Thread;

const LOOK_EVERY: Duration = Duration::from_millis(20);

/// A short log is copied no more often than this, since a page that changes again is copied again.
const COPY_EVERY: Duration = Duration::from_secs(1);

/// About 40 MB. From here on, writes wait while the last of the log is copied.
const LONG_LOG_FRAMES: i64 = 10_000;

/// About 60 MB. From here on, new scans wait too.
const MAX_LOG_FRAMES: i64 = 14_000;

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
        let copied_at = Instant::now();
        let work = Work { connection, database, health, pauses, copied_at, held_frames: 0 };
        let work = Arc::new(Mutex::new(work));
        let shared = work.clone();
        let (_stop, stopped) = channel();
        let _thread = Thread::spawn_vital("checkpoints", move || {
            while stopped.recv_timeout(LOOK_EVERY) == Err(RecvTimeoutError::Timeout) {
                let mut work = shared.lock();
                // This look is what notices a removed file while nothing is being written. The
                // requests that are then refused log the cause.
                let _ = work.health.ensure_writable();
                work.look();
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
    copied_at: Instant,
    /// The length of the log when it last could not be emptied.
    held_frames: i64,
}

/// What a checkpoint says. A frame is one page in the log.
#[derive(Clone, Copy, Default)]
struct Frames {
    was_held_up: bool,
    in_log: i64,
    copied: i64,
}

impl Work {
    fn look(&mut self) {
        let Frames { in_log, copied, .. } = self.frames();
        if in_log < self.held_frames {
            self.held_frames = 0;
        }
        if in_log - self.held_frames >= MAX_LOG_FRAMES && copied < in_log {
            self.empty_log(|_| ());
            // Another process, such as a backup, may hold the log for long. So after a failure, the
            // next try waits until the log has grown by as much again.
            self.held_frames = self.frames().in_log;
        } else if in_log >= LONG_LOG_FRAMES && copied < in_log {
            self.catch_up(in_log);
        } else if self.copied_at.elapsed() >= COPY_EVERY {
            self.checkpoint();
        }
    }

    /// Copies all of a log of this length, so that the next commit starts it again.
    fn catch_up(&mut self, frames: i64) {
        // Most of the copying is done while writes go on. If a reader keeps even that from being
        // finished, holding them up would gain nothing.
        if self.checkpoint().copied >= frames {
            // This takes what they added meanwhile, and leaves less for them to wait for.
            self.checkpoint();
            let pauses = self.pauses.clone();
            let _writes = pauses.writes.lock();
            self.checkpoint();
        }
    }

    /// A failed checkpoint loses nothing, since its pages stay in the log.
    fn checkpoint(&mut self) -> Frames {
        let before = self.frames();
        self.copied_at = Instant::now();
        let after = self.run("PASSIVE");
        let failed_before = self.health.checkpoint_failed.swap(after.is_err(), SeqCst);
        match after {
            // SQLite syncs the file only when a checkpoint catches up with the log. That one would
            // then wait for every page copied here, and writes would wait for it.
            Ok(after) if after.copied != before.copied => self.sync(),
            Err(ref error) if !failed_before => {
                log::error!("cannot copy the write-ahead log into the database: {error}");
            }
            _ => {}
        }
        after.unwrap_or(before)
    }

    /// If that succeeds, `then` runs before writes go on.
    fn empty_log<T>(&mut self, then: impl FnOnce(&Self) -> T) -> Option<T> {
        let pauses = self.pauses.clone();
        let _scans = pauses.scans.try_write_for(WAIT_FOR_SCANS)?;
        // Most of the copying is done before the writer has to wait.
        self.checkpoint();
        let _writes = pauses.writes.lock();
        self.health.ensure_writable().ok()?;
        (!self.run("TRUNCATE").ok()?.was_held_up).then(|| then(self))
    }

    fn frames(&self) -> Frames {
        self.run("NOOP").unwrap_or_default()
    }

    fn run(&self, mode: &str) -> rusqlite::Result<Frames> {
        let sql = format!("PRAGMA wal_checkpoint({mode})");
        let frames = self.connection.query_row(&sql, [], |row| {
            Ok(Frames { was_held_up: row.get(0)?, in_log: row.get(1)?, copied: row.get(2)? })
        });
        frames.inspect_err(|error| {
            if error.sqlite_error().is_some_and(|error| error.extended_code == SQLITE_IOERR_FSYNC) {
                sync::exit(error);
            }
        })
    }

    fn sync(&self) {
        self.database.iter().for_each(|database| sync::or_exit(database));
    }
}
