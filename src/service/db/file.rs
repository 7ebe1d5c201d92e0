//! Finding, opening and locking the file, and the pragmas that it is served with.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};

use super::migrate::SCHEMA;
use super::pairing::beside;
use super::{FileError, Tx, pairing};

/// How long a write waits for another process's lock before it is answered with a 503.
const BUSY_TIMEOUT: Duration = Duration::from_secs(2);

/// What follows a database's name in the names of its files: itself, its log and the log's index.
pub(super) const SUFFIXES: [&str; 3] = ["", "-wal", "-shm"];

/// Never creates a file.
pub(super) const OPEN_FLAGS: OpenFlags =
    OpenFlags::SQLITE_OPEN_READ_WRITE.union(OpenFlags::SQLITE_OPEN_NO_MUTEX);

/// The absolute path of a file that is safe to open. SQLite would read a relative one that starts
/// with `file:` as a URI.
pub(super) fn locate(path: &Path) -> Result<PathBuf, FileError> {
    if !path.try_exists()? {
        return Err(FileError::Missing);
    }
    let path = path.canonicalize()?;
    pairing::ensure_own_log(&path)?;
    Ok(path)
}

/// Opens a located file if it is semel's, and says which schema version it has.
pub(super) fn open(path: &Path) -> Result<(Connection, u32), FileError> {
    let connection = Connection::open_with_flags(path, OPEN_FLAGS)?;
    configure(&connection)?;
    let version = SCHEMA.recognize(&connection)?;
    Ok((connection, version))
}

/// Keeps a second server out until it is dropped. It locks a separate file, because closing any
/// descriptor of the database itself would drop SQLite's own locks.
pub(super) fn lock(path: &Path) -> Result<File, FileError> {
    let held = File::create(beside(path, ".lock"))?;
    held.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => FileError::InUse,
        TryLockError::Error(error) => error.into(),
    })?;
    Ok(held)
}

/// Gives the lock, and the writer's connection.
pub(super) fn open_exclusive(
    path: &Path,
    durable: bool,
    accept: impl FnOnce(&Tx) -> Result<(), FileError>,
) -> Result<(File, Connection), FileError> {
    let (connection, _) = open(path)?;
    accept(&Tx::new(&connection))?;
    let lock = lock(path)?;
    configure_writer(&connection, durable)?;
    Ok((lock, connection))
}

/// Another connection that can write, to a file that [`open_exclusive`] has opened.
pub(super) fn open_writer(path: &Path) -> Result<Connection, FileError> {
    let (mut connection, _) = open(path)?;
    configure_writer(&connection, true)?;
    prepare_to_write(path, &mut connection, true)?;
    Ok(connection)
}

fn configure_writer(connection: &Connection, durable: bool) -> rusqlite::Result<()> {
    set_durability(connection, durable)?;
    // The checkpoint thread does all the copying of the log into the file.
    connection.execute_batch(
        "PRAGMA journal_mode = WAL;
         PRAGMA foreign_keys = ON;
         PRAGMA cache_size = -6144;
         PRAGMA wal_autocheckpoint = 0;
         PRAGMA journal_size_limit = 67108864",
    )
}

/// Upgrades the file. From then on a commit does not sync the log, since the syncer does that.
/// SQLite still syncs around each checkpoint, which keeps the file whole through a loss of power.
pub(super) fn prepare_to_write(
    path: &Path,
    connection: &mut Connection,
    durable: bool,
) -> Result<(), FileError> {
    if SCHEMA.recognize(connection)? < SCHEMA.version() {
        // A migration sorts whole tables, which need not fit in memory. The database's own folder
        // may be the only one that a server can write to. The setting is the whole process's.
        let folder = path.parent().and_then(Path::to_str).unwrap_or_default();
        connection.pragma_update(None, "temp_store_directory", folder)?;
        SCHEMA.upgrade(connection)?;
        connection.pragma_update(None, "temp_store_directory", "")?;
    }
    connection.pragma_update(None, "temp_store", "MEMORY")?;
    Ok(connection.pragma_update(None, "synchronous", if durable { "NORMAL" } else { "OFF" })?)
}

pub(super) fn open_for_checkpoints(path: &Path, durable: bool) -> Result<Connection, FileError> {
    let (connection, _) = open(path)?;
    set_durability(&connection, durable)?;
    Ok(connection)
}

fn configure(connection: &Connection) -> rusqlite::Result<()> {
    connection.set_prepared_statement_cache_capacity(128);
    // Otherwise a statement whose plan might depend on a parameter is compiled anew on every run.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    connection.pragma_update(None, "secure_delete", true)?;
    connection.busy_timeout(BUSY_TIMEOUT)
}

pub(super) fn configure_reader(connection: &Connection) -> rusqlite::Result<()> {
    configure(connection)?;
    super::search::define_fold(connection)?;
    connection.execute_batch("PRAGMA query_only = ON; PRAGMA cache_size = -512")
}

/// `fullfsync` is what makes macOS wait for the disk itself; elsewhere it does nothing.
fn set_durability(connection: &Connection, durable: bool) -> rusqlite::Result<()> {
    connection.execute_batch(match durable {
        true => "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON",
        false => "PRAGMA synchronous = OFF",
    })
}
