//! Syncing the write-ahead log and the database, and what follows if that fails.

use std::fmt::Display;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use rusqlite::TransactionBehavior::Immediate;
use rusqlite::{Connection, Transaction};

use super::FileError;
use super::pairing::beside;

/// Returns only if the file is synced.
pub(super) fn or_exit(file: &File) {
    file.sync_data().unwrap_or_else(|error| exit(error));
}

/// After a failed sync, the system may have dropped the pages that it could not write, and a second
/// sync would then succeed without them. So the process ends, with its log left as it is.
pub(super) fn exit(cause: impl Display) -> ! {
    log::error!("cannot sync the database, so semel stops; mend the disk and start it: {cause}");
    std::process::exit(1)
}

/// Opens a served file's log, and makes all that is in it durable. The last process may have ended
/// before a sync, or in one that failed, so the log is written again and not just synced.
pub(super) fn open_log(database: &Path, connection: &Connection) -> Result<File, FileError> {
    let _locked = Transaction::new_unchecked(connection, Immediate)?;
    let log = File::options().read(true).write(true).open(beside(database, "-wal"))?;
    let (mut buffer, mut at) = (vec![0; 64 << 10], 0);
    while let length @ 1.. = log.read_at(&mut buffer, at)? {
        log.write_all_at(&buffer[..length], at)?;
        at += length as u64;
    }
    log.sync_data()?;
    Ok(log)
}
