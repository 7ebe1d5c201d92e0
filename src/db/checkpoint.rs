//! Copies the write-ahead log into the file from a thread of its own, so that the writer seldom
//! has to. Checkpoints are PASSIVE: they wait for nobody, a replication tool included.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

use rusqlite::Connection;

use super::file::{self, FileError};
use super::health::Health;

const INTERVAL: Duration = Duration::from_millis(50);

pub(super) struct Checkpoints {
    running: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Checkpoints {
    /// `database` is the open file, if it is to be synced.
    pub fn start(
        path: &Path,
        database: Option<Arc<File>>,
        health: Arc<Health>,
    ) -> Result<Self, FileError> {
        let connection = file::open_for_checkpoints(path, database.is_some())?;
        let mut work = Work { connection, database, health, copied_frames: 0 };
        let (stop, stopped) = channel();
        let thread = std::thread::Builder::new().name("checkpoints".into()).spawn(move || {
            while stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                // This look is what notices a removed file while nothing is being written. The
                // requests that are then refused log the cause.
                let _ = work.health.ensure_writable();
                work.checkpoint();
            }
        })?;
        Ok(Self { running: Some((stop, thread)) })
    }
}

struct Work {
    connection: Connection,
    database: Option<Arc<File>>,
    health: Arc<Health>,
    copied_frames: i64,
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

    /// SQLite syncs the file only when a checkpoint catches up with the log. Under load that is
    /// the writer's own, which would then wait for every page copied here.
    fn sync(&self) {
        if let Some(Err(error)) = self.database.as_deref().map(File::sync_data) {
            self.health.sync_failed.store(true, SeqCst);
            log::error!("cannot sync the database, so writes stop until a restart: {error}");
        }
    }
}

impl Drop for Checkpoints {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
