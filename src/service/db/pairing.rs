//! Tells whether the write-ahead log beside a file is that file's own.
//!
//! SQLite applies whatever log it finds. If a backup is copied over a database that crashed, the
//! old log corrupts the backup. So every commit is counted in the file, and a log belongs only to
//! a file whose count is one that the log goes on from.

use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};

use super::{FileError, Tx};
use crate::service::Result;

// From SQLite's description of its file format.
const MAGIC: &[u8] = b"SQLite format 3\0";
const WRITE_VERSION_AT: usize = 18;
const WRITE_VERSION_WITH_LOG: u8 = 2;
const LOG_HEADER_BYTES: usize = 32;
pub(super) const FRAME_HEADER_BYTES: usize = 24;

pub(super) fn count_commit(tx: &Tx) -> Result<()> {
    tx.run("UPDATE installation SET commits = commits + 1", []).map(drop)
}

/// Gives a new file or a copy a count of its own, so that no other file's log fits it.
pub(super) fn start_count(tx: &Tx) -> Result<()> {
    tx.run("UPDATE installation SET commits = abs(random() >> 2)", []).map(drop)
}

/// Whether one file is a plain copy of the other, with no commit in either since.
pub(super) fn are_copies(one: &Tx, other: &Tx) -> bool {
    let count = |tx: &Tx| tx.value::<i64>("SELECT commits FROM installation", []).ok();
    count(one) == count(other)
}

/// Changes neither file. This process must not have the database open, because closing another
/// descriptor of it would drop SQLite's locks. `path` is absolute.
pub(super) fn ensure_own_log(path: &Path) -> Result<(), FileError> {
    let log = match File::open(beside(path, "-wal")) {
        Ok(log) if log.metadata()?.len() > 0 => log,
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error.into()),
        _ => return Ok(()),
    };
    let mut header = [0; WRITE_VERSION_AT + 1];
    if File::open(path)?.read_exact_at(&mut header, 0).is_err() || !header.starts_with(MAGIC) {
        return Err(FileError::Foreign);
    }
    // A file that has never been served, such as one from `semel backup`, has no log.
    if header[WRITE_VERSION_AT] != WRITE_VERSION_WITH_LOG {
        return Err(FileError::ForeignLog);
    }
    // In this order, the bounds hold even while a server goes on committing.
    let earliest = count(path, "mode=ro").unwrap_or(0) - commits_in(&log);
    // A crash in the middle of a checkpoint leaves a file that is whole only with its log.
    let Ok(alone) = count(path, "immutable=1") else { return Ok(()) };
    match count(path, "mode=ro") {
        Ok(latest) if (earliest..=latest).contains(&alone) => Ok(()),
        Err(error) if error.sqlite_error_code() != Some(rusqlite::ErrorCode::DatabaseCorrupt) => {
            Err(error.into())
        }
        _ => Err(FileError::ForeignLog),
    }
}

/// The count of commits. With `immutable=1`, SQLite reads the file without its log.
fn count(path: &Path, parameter: &str) -> rusqlite::Result<i64> {
    let escaped = path.as_os_str().as_bytes().iter().map(|byte| format!("%{byte:02x}"));
    let uri = format!("file:{}?{parameter}", String::from_iter(escaped));
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let connection = Connection::open_with_flags(uri, flags)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    // Format 1 has this column under another name.
    connection.query_row("SELECT * FROM installation", [], |row| row.get(4))
}

/// How many commits the log holds. Its frames from before it last started over have another salt.
fn commits_in(log: &File) -> i64 {
    let mut header = [0; LOG_HEADER_BYTES];
    let mut frame = [0; FRAME_HEADER_BYTES];
    let mut commits = 0;
    if log.read_exact_at(&mut header, 0).is_ok() {
        let page_bytes = u32::from_be_bytes([header[8], header[9], header[10], header[11]]);
        let salt = &header[16..24];
        let mut at = LOG_HEADER_BYTES as u64;
        while log.read_exact_at(&mut frame, at).is_ok() && &frame[8..16] == salt {
            commits += i64::from(ends_a_commit(&frame));
            at += FRAME_HEADER_BYTES as u64 + u64::from(page_bytes);
        }
    }
    commits
}

/// Only the frame that ends a commit states the size of the database.
pub(super) fn ends_a_commit(frame_header: &[u8]) -> bool {
    frame_header[4..8] != [0; 4]
}

/// The path of one of a database's other files, such as its log.
pub fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
