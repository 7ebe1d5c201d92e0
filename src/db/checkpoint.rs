//! Copies the write-ahead log into the file from a thread of its own, so that the writer seldom
//! has to. Checkpoints are PASSIVE: they wait for nobody, a replication tool included.

use std::path::Path;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

use super::{FileError, file};

const INTERVAL: Duration = Duration::from_millis(50);

pub(super) struct Checkpoints {
    running: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Checkpoints {
    pub fn start(path: &Path, durable: bool) -> Result<Self, FileError> {
        let connection = file::open_for_checkpoints(path, durable)?;
        let (stop, stopped) = channel();
        let thread = std::thread::Builder::new().name("checkpoints".into()).spawn(move || {
            while stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                // A failed checkpoint loses nothing, and the writer reports a failing disk.
                let _ = connection.execute_batch("PRAGMA wal_checkpoint(PASSIVE)");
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
