//! What a file knows of the cluster that it belongs to, and what its writer needs from that cluster.

use super::{Tx, from_row};
use crate::service::{Error, Result};

/// How far a cluster's log, or a file that follows it, has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    /// The number of the last entry. They count from 1.
    pub entry: i64,
    /// A hash of that entry and of all before it.
    pub digest: [u8; 32],
}

#[derive(Clone, Copy)]
pub struct Membership {
    pub cluster_id: i64,
    pub position: Position,
}

impl Membership {
    /// `None` for a file that is in no cluster. The file may have any format.
    pub fn of(tx: &Tx) -> Result<Option<Self>> {
        if !tx.value("SELECT EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'cluster')", [])? {
            return Ok(None);
        }
        tx.first("SELECT * FROM cluster", [], |row| {
            let position = from_row!(row, Position { entry, digest });
            Ok(from_row!(row, Self { cluster_id; position }))
        })
    }

    pub fn store(&self, tx: &Tx) -> Result<()> {
        let Self { cluster_id, position: Position { entry, digest } } = self;
        tx.run("REPLACE INTO cluster VALUES (1, ?, ?, ?)", (cluster_id, entry, digest)).map(drop)
    }

    pub fn remove(tx: &Tx) -> Result<()> {
        tx.run("DELETE FROM cluster", []).map(drop)
    }
}

/// A cluster's log, as its leader writes it. The writer appends each batch before it commits that
/// batch, so a file never has a write that the log lacks.
pub trait Log: Send {
    /// Returns once `changes` are safely the log's next entry, and gives what the file must store
    /// with them.
    fn append(&mut self, changes: &[u8]) -> Result<Membership>;

    /// Renews the lease, if that is due, and fails unless it holds. An append does this too.
    fn renew(&mut self) -> Result<()>;

    /// Gives up the lead, because the file has failed.
    fn resign(&mut self, cause: &Error);
}

/// The time in which no other node can lead the cluster.
pub trait Lease: Send + Sync {
    fn ensure_held(&self) -> Result<()>;

    /// How many of the erasures have been wiped from the rest of the cluster.
    fn wiped_elsewhere(&self) -> i64;
}
