//! Whole copies of a served file, from which a cluster's new nodes start.

use std::thread::sleep;
use std::time::{Duration, Instant};

use super::copy::vacuum_into;
use super::file::SUFFIXES;
use super::pairing::{beside, start_count};
use super::{Db, Draft, FileError, Tx, file};
use crate::service::Result;
use crate::value::files::remove_if_there;

/// The work that had the old file open may take this long to end.
const WAIT_FOR_CLOSE: Duration = Duration::from_secs(30);

const LOOK_EVERY: Duration = Duration::from_millis(20);

impl Db {
    /// A copy beside the file, as of one moment. It has none of the file's unused space.
    pub fn snapshot(&self) -> Result<Draft, FileError> {
        let draft = Draft::beside(self.path())?;
        let (connection, _) = file::open(self.path())?;
        // The copy takes over this setting, and need not outlast the process.
        connection.pragma_update(None, "synchronous", "OFF")?;
        vacuum_into(&connection, &draft)?;
        Ok(draft)
    }
}

impl Draft {
    /// Reads or changes the database that it holds.
    pub fn edit<T>(&self, edit: impl FnOnce(&Tx) -> Result<T>) -> Result<T, FileError> {
        Ok(edit(&Tx::new(&self.open()?))?)
    }

    /// Takes the place of any database that is at its destination, and deletes that.
    pub fn install(self) -> Result<(), FileError> {
        self.edit(start_count)?;
        let database = self.destination.clone();
        let deadline = Instant::now() + WAIT_FOR_CLOSE;
        let _lock = loop {
            match file::lock(&database) {
                Err(FileError::InUse) if Instant::now() < deadline => sleep(LOOK_EVERY),
                lock => break lock?,
            }
        };
        // The database goes first, so that a kill never leaves it without its log.
        let remove = |suffix| remove_if_there(&beside(&database, suffix));
        Ok(self.replace(|| SUFFIXES.into_iter().try_for_each(remove))?)
    }
}
