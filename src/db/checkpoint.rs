//! Copies the write-ahead log into the file from a thread of its own, so that the writer seldom
//! has to. Checkpoints are PASSIVE: they wait for nobody, a replication tool included.

use std::path::Path;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

use super::file::{self, FileError, Lock};

const INTERVAL: Duration = Duration::from_millis(50);

pub(super) struct Checkpoints {
    running: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Checkpoints {
    pub fn start(path: &Path, lock: &Lock, durable: bool) -> Result<Self, FileError> {
        let connection = file::open_for_checkpoints(path, durable)?;
        let database = lock.database.clone();
        let (stop, stopped) = channel();
        let thread = std::thread::Builder::new().name("checkpoints".into()).spawn(move || {
            let mut copied = 0;
            while stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                // A failed checkpoint loses nothing, and the writer reports a failing disk.
                let frames =
                    connection.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |row| row.get(2));
                // SQLite syncs the file only when a checkpoint catches up with the log. Under load
                // that is the writer's own, which would then wait for every page copied here.
                let before = std::mem::replace(&mut copied, frames.unwrap_or(0));
                if durable
                    && copied != before
                    && let Err(error) = database.sync_data()
                {
                    log::error!("cannot sync the database: {error}");
                }
            }
        })?;
        Ok(Self { running: Some((stop, thread)) })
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
