//! The pool of connections that read. Each query runs against one snapshot of the file.
//!
//! To begin and end a snapshot costs about as much as a lookup does. So the requests that a worker
//! takes up in one go share a snapshot, unless a commit comes between them.

use std::cell::Cell;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use r2d2::{Pool, PooledConnection};
use r2d2_sqlite::SqliteConnectionManager;

use super::tx::Snapshot;
use super::{Gate, Tx, file};
use crate::service::{Code, Result};

type Pooled = Snapshot<PooledConnection<SqliteConnectionManager>>;

thread_local! {
    /// A worker's snapshot, the latest commit in it, and the gate that has numbered that commit.
    static SHARED: Cell<Option<(Pooled, u64, Arc<Gate>)>> = const { Cell::new(None) };
}

pub(super) struct Readers {
    pool: Pool<SqliteConnectionManager>,
    gate: Arc<Gate>,
}

impl Readers {
    pub fn new(path: &Path, most: u32, gate: Arc<Gate>) -> Self {
        let manager = SqliteConnectionManager::file(path)
            .with_flags(file::OPEN_FLAGS)
            .with_init(|connection| file::configure_reader(connection));
        let pool = Pool::builder()
            .max_size(most)
            .min_idle(Some(1))
            .test_on_check_out(false)
            .max_lifetime(None)
            .idle_timeout(None)
            .connection_timeout(Duration::from_secs(2))
            .build_unchecked(manager);
        Self { pool, gate }
    }

    pub fn read<T>(&self, query: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        // So that no thread holds two connections.
        drop(SHARED.take());
        query(&self.begin()?.tx())
    }

    /// Only for a task on a worker's thread.
    pub fn read_on_worker<T>(&self, query: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        let Some(latest) = self.gate.settled_at() else { return self.read(query) };
        let is_latest = |seen, gate: &_| seen == latest && Arc::ptr_eq(gate, &self.gate);
        let shared = match SHARED.take().filter(|(_, seen, gate)| is_latest(*seen, gate)) {
            Some(shared) => shared,
            None => {
                // This runs after the tasks that are ready now. An open snapshot holds up checkpoints.
                tokio::task::spawn_local(async { drop(SHARED.take()) });
                (self.begin()?, latest, self.gate.clone())
            }
        };
        let found = query(&shared.0.tx())?;
        SHARED.set(Some(shared));
        Ok(found)
    }

    fn begin(&self) -> Result<Pooled> {
        Snapshot::begin(self.pool.get().map_err(|error| Code::Unavailable.caused_by(error))?)
    }
}

#[cfg(test)]
mod tests {
    use rusqlite::Connection;

    use super::*;

    #[test]
    fn a_shared_snapshot_misses_no_commit_and_ends_when_its_worker_turns_to_other_tasks() {
        let folder = tempfile::tempdir().unwrap();
        let (path, gate) = (folder.path().join("db"), Arc::new(Gate::default()));
        let writer = Connection::open(&path).unwrap();
        let set_up = "PRAGMA journal_mode = WAL; PRAGMA busy_timeout = 0; CREATE TABLE t (n)";
        writer.execute_batch(set_up).unwrap();
        let readers = Readers::new(&path, 1, gate.clone());
        let count = || readers.read_on_worker(|tx| tx.value::<u32>("SELECT count(*) FROM t", []));
        let is_log_held = || -> bool {
            writer.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0)).unwrap()
        };
        actix_web::rt::System::new().block_on(async {
            for rows in 1..=4 {
                let commit = gate.close();
                writer.execute("INSERT INTO t VALUES (0)", []).unwrap();
                if rows % 2 == 1 {
                    assert_eq!(count().unwrap(), rows, "before the commit is durable");
                }
                gate.open(commit);
                assert_eq!(count().unwrap(), rows);
            }
            assert!(is_log_held());
            tokio::task::yield_now().await;
            assert!(!is_log_held());
        });
    }
}
