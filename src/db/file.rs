//! Making, opening, locking and copying the file. Every pragma is set here.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::migrate::SCHEMA;
use super::tx::{Tx, snapshot};
use crate::error::{Error, Result};

/// How long a write waits for another process's lock before it is answered with a 503.
const BUSY_TIMEOUT: Duration = Duration::from_secs(2);

/// Never creates a file, and never reads a path as a URI.
pub(super) const OPEN_FLAGS: OpenFlags =
    OpenFlags::SQLITE_OPEN_READ_WRITE.union(OpenFlags::SQLITE_OPEN_NO_MUTEX);

/// Each message continues a line that starts with the file's path.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("does not exist; `semel init` makes a new database")]
    Missing,
    #[error("already exists, and is left as it is")]
    Exists,
    #[error("has a leftover -wal file beside it, which belongs to another database; move it away")]
    LeftoverLog,
    #[error("is in use by another semel process")]
    InUse,
    #[error("is not a semel database")]
    Foreign,
    #[error("has schema version {found}, newer than this semel knows ({known}); upgrade semel")]
    Newer { found: u32, known: u32 },
    #[error("has the older schema version {0}; serving it once upgrades it")]
    Older(u32),
    #[error("cannot be used: {0}")]
    Io(#[from] io::Error),
    #[error("cannot be used: {0}")]
    Query(#[from] Error),
}

impl From<rusqlite::Error> for FileError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::NotADatabase) => Self::Foreign,
            _ => Self::Query(error.into()),
        }
    }
}

/// Keeps a second server out. It locks a separate file, because closing any descriptor of the
/// database itself would drop SQLite's own locks.
pub(super) struct Lock {
    _held: File,
    /// For syncing. It must stay open until every connection has closed.
    pub database: Arc<File>,
}

pub(super) fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Makes a new database with the rows that `fill` writes.
pub fn create<T>(
    path: &Path,
    durable: bool,
    fill: impl FnOnce(&Tx) -> Result<T>,
) -> Result<T, FileError> {
    publish(path, durable, |draft| {
        let mut connection = Connection::open_with_flags(draft, OPEN_FLAGS)?;
        // The draft is thrown away on failure, and synced as a whole on success.
        connection.execute_batch("PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF")?;
        let transaction = connection.transaction()?;
        SCHEMA.create(&transaction)?;
        let made = fill(&Tx::new(&transaction))?;
        transaction.commit()?;
        Ok(made)
    })
}

/// Runs `query` on one snapshot of the file, also while a server has it open.
pub fn inspect<T>(path: &Path, query: impl FnOnce(&Tx) -> Result<T>) -> Result<T, FileError> {
    let (connection, version) = open(path)?;
    if version < SCHEMA.version() {
        return Err(FileError::Older(version));
    }
    configure_reader(&connection)?;
    Ok(snapshot(&connection, query)?)
}

/// A database that is open for copying.
pub struct Source(Connection);

impl Source {
    pub fn open(path: &Path) -> Result<Self, FileError> {
        open(path).map(|(connection, _)| Self(connection))
    }

    /// Writes one snapshot to a new file, also while a server has the source open.
    pub fn copy_to(&self, copy: &Path) -> Result<(), FileError> {
        publish(copy, true, |draft| {
            let name = draft.to_str().ok_or_else(|| io::Error::other("its name is not UTF-8"))?;
            self.0.execute("VACUUM INTO ?", [name])?;
            Ok(())
        })
    }
}

/// Has `write` fill a draft that only its owner can read, then gives it the name `path`: the file
/// appears whole or not at all, and never replaces another.
fn publish<T>(
    path: &Path,
    durable: bool,
    write: impl FnOnce(&Path) -> Result<T, FileError>,
) -> Result<T, FileError> {
    if path.exists() {
        return Err(FileError::Exists);
    }
    if beside(path, "-wal").exists() {
        return Err(FileError::LeftoverLog);
    }
    let path = std::path::absolute(path)?;
    let folder = path.parent().unwrap_or(&path);
    let opened_folder = File::open(folder)?;
    let draft = tempfile::Builder::new().prefix(".semel-draft-").tempfile_in(folder)?;
    let made = write(draft.path())?;
    let sync = |file: &File| if durable { file.sync_all() } else { Ok(()) };
    sync(draft.as_file())?;
    draft.persist_noclobber(&path).map_err(|failure| failure.error)?;
    sync(&opened_folder)?;
    Ok(made)
}

/// Opens a file that is known to be semel's, and says which schema version it has.
fn open(path: &Path) -> Result<(Connection, u32), FileError> {
    if !path.try_exists()? {
        return Err(FileError::Missing);
    }
    let connection = Connection::open_with_flags(path, OPEN_FLAGS)?;
    configure(&connection)?;
    let version = SCHEMA.recognize(&connection)?;
    Ok((connection, version))
}

pub(super) fn open_exclusive(path: &Path, durable: bool) -> Result<(Lock, Connection), FileError> {
    let (mut connection, _) = open(path)?;
    let held = File::create(beside(&path.canonicalize()?, ".lock"))?;
    held.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => FileError::InUse,
        TryLockError::Error(error) => error.into(),
    })?;
    set_durability(&connection, durable)?;
    // The checkpoint thread does most of the copying. The writer's own checkpoint, at about
    // 40 MB of log, finishes the job so that the log can start again from its beginning.
    connection.execute_batch(
        "PRAGMA journal_mode = WAL;
         PRAGMA foreign_keys = ON;
         PRAGMA temp_store = MEMORY;
         PRAGMA cache_size = -4096;
         PRAGMA wal_autocheckpoint = 10000;
         PRAGMA journal_size_limit = 67108864",
    )?;
    SCHEMA.upgrade(&mut connection)?;
    Ok((Lock { _held: held, database: Arc::new(File::open(path)?) }, connection))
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
    connection.busy_timeout(BUSY_TIMEOUT)
}

pub(super) fn configure_reader(connection: &Connection) -> rusqlite::Result<()> {
    configure(connection)?;
    connection.execute_batch("PRAGMA query_only = ON; PRAGMA cache_size = -512")
}

/// `fullfsync` is what makes macOS wait for the disk itself; elsewhere it does nothing.
fn set_durability(connection: &Connection, durable: bool) -> rusqlite::Result<()> {
    connection.execute_batch(match durable {
        true => "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON",
        false => "PRAGMA synchronous = OFF",
    })
}
