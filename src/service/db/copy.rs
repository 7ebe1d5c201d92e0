//! Making a new file, and copying one: backups, audits and restores.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use rusqlite::Connection;
use rusqlite::backup::{Backup, StepResult};
use rusqlite::config::DbConfig;

use super::draft::{Draft, parent_of, resolved};
use super::file::SUFFIXES;
use super::migrate::SCHEMA;
use super::pairing::beside;
use super::tx::{Snapshot, Tx};
use super::{FileError, Membership, file, pairing};
use crate::service::Result;
use crate::value::Timestamp;

/// Makes a new database with the rows that `fill` writes.
pub fn create<T>(
    path: &Path,
    durable: bool,
    fill: impl FnOnce(&Tx) -> Result<T>,
) -> Result<T, FileError> {
    ensure_free(path)?;
    let (draft, made) = drafted(path, fill)?;
    draft.publish(durable)?;
    Ok(made)
}

pub(super) fn drafted<T>(
    path: &Path,
    fill: impl FnOnce(&Tx) -> Result<T>,
) -> Result<(Draft, T), FileError> {
    let draft = Draft::beside(path)?;
    let mut connection = draft.open()?;
    let transaction = connection.transaction()?;
    SCHEMA.create(&transaction)?;
    let made = fill(&Tx::new(&transaction))?;
    pairing::start_count(&Tx::new(&transaction))?;
    transaction.commit()?;
    Ok((draft, made))
}

/// A database that is open for reading, also while a server has it open.
pub struct Source {
    connection: Connection,
    /// `None` for a temporary copy.
    path: Option<PathBuf>,
    is_current: bool,
}

impl Source {
    pub fn open(path: &Path) -> Result<Self, FileError> {
        let path = file::locate(path)?;
        let (connection, version) = file::open(&path)?;
        Ok(Self { connection, path: Some(path), is_current: version == SCHEMA.version() })
    }

    /// As [`Self::open`], with a lock that keeps a server out until it is dropped.
    pub fn open_unserved(path: &Path) -> Result<(Self, File), FileError> {
        Ok((Self::open(path)?, file::lock(&resolved(path)?)?))
    }

    /// Runs `query` on one snapshot. A file in an older format is left as it is, and `query` sees
    /// an upgraded temporary copy.
    pub fn inspect<T>(&self, query: impl FnOnce(&Tx) -> Result<T>) -> Result<T, FileError> {
        if self.is_current {
            file::configure_reader(&self.connection)?;
            let snapshot = Snapshot::begin(&self.connection)?;
            // The first read fixes what the snapshot has.
            snapshot.tx().value::<i64>("PRAGMA user_version", [])?;
            self.sync_log()?;
            return Ok(query(&snapshot.tx())?);
        }
        Ok(query(&Snapshot::begin(&self.upgraded_copy()?)?.tx())?)
    }

    /// Makes what has been read durable. A server may not have synced its latest commit yet.
    fn sync_log(&self) -> io::Result<()> {
        let log = self.path.as_ref().map(|path| beside(path, "-wal")).filter(|log| log.exists());
        log.map_or(Ok(()), |log| File::open(log)?.sync_data())
    }

    pub fn is_current(&self) -> bool {
        self.is_current
    }

    /// A temporary copy, which `edit` has changed.
    pub fn edited(&self, edit: impl FnOnce(&Tx) -> Result<()>) -> Result<Self, FileError> {
        let connection = self.upgraded_copy()?;
        edit(&Tx::new(&connection))?;
        Ok(Self { connection, path: None, is_current: true })
    }

    /// Writes one snapshot to a new file, in the same format.
    pub fn copy_to(&self, copy: &Path) -> Result<(), FileError> {
        ensure_free(copy)?;
        let draft = Draft::beside(copy)?;
        // `VACUUM INTO` counts as a write, which an earlier `inspect` has forbidden.
        self.connection.execute_batch("PRAGMA query_only = OFF")?;
        vacuum_into(&self.connection, &draft)?;
        self.sync_log()?;
        if self.is_current {
            pairing::start_count(&Tx::new(&draft.open()?))?;
        }
        Ok(draft.publish(true)?)
    }

    /// Puts an upgraded copy in the place of `database`, once `prepare` has written to it. That also
    /// gets to read the file that is replaced, if there is one that can be opened and that is not
    /// just this file again. Gives its result, and the folder that has the files which were there.
    pub fn restore_to<T>(
        &self,
        database: &Path,
        prepare: impl FnOnce(&Tx, Option<&Tx>) -> Result<T>,
    ) -> Result<(T, Option<PathBuf>), FileError> {
        let database = resolved(database)?;
        if database.is_dir() {
            return Err(FileError::Foreign);
        }
        let _lock = file::lock(&database)?;
        let draft = Draft::beside(&database)?;
        let mut connection = draft.open()?;
        self.upgrade_into(&mut connection)?;
        let transaction = connection.transaction()?;
        let prepared = {
            let restored = Tx::new(&transaction);
            let old = Self::read_replaced(&database).ok();
            let replaced = old.as_ref().map(Tx::new);
            if replaced.as_ref().is_some_and(|old| matches!(Membership::of(old), Ok(Some(_)))) {
                return Err(FileError::InCluster);
            }
            let replaced = replaced.filter(|replaced| !pairing::are_copies(replaced, &restored));
            let prepared = prepare(&restored, replaced.as_ref())?;
            Membership::remove(&restored)?;
            pairing::start_count(&restored)?;
            prepared
        };
        transaction.commit()?;
        // The copy took over the journal mode of its source, and a file with no log says so.
        connection.execute_batch("PRAGMA journal_mode = DELETE")?;
        drop(connection);
        Ok((prepared, draft.replace(|| set_aside(&database))?))
    }

    /// Opens a file that may be damaged, and so must be kept as it is. SQLite would otherwise
    /// write its log into it on closing.
    fn read_replaced(path: &Path) -> Result<Connection, FileError> {
        let has_log = beside(path, "-wal").exists();
        let old = Self::open(path)?;
        old.connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, has_log)?;
        if old.is_current { Ok(old.connection) } else { old.upgraded_copy() }
    }

    /// A temporary one.
    fn upgraded_copy(&self) -> Result<Connection, FileError> {
        let mut copy = Connection::open("")?;
        self.upgrade_into(&mut copy)?;
        Ok(copy)
    }

    /// Copies page for page, so that damage is copied and not hidden.
    fn upgrade_into(&self, copy: &mut Connection) -> Result<(), FileError> {
        if Backup::new(&self.connection, copy)?.step(-1)? != StepResult::Done {
            return Err(FileError::InUse);
        }
        SCHEMA.upgrade(copy)
    }
}

pub(super) fn vacuum_into(connection: &Connection, draft: &Draft) -> Result<(), FileError> {
    let name = draft.path().to_str().ok_or_else(|| io::Error::other("its name is not UTF-8"))?;
    Ok(connection.execute("VACUUM INTO ?", [name]).map(drop)?)
}

pub(super) fn ensure_free(path: &Path) -> Result<(), FileError> {
    if path.exists() {
        Err(FileError::Exists)
    } else if beside(path, "-wal").exists() {
        Err(FileError::LeftoverLog)
    } else {
        Ok(())
    }
}

/// Puts a database's files in a new folder under their own names, and makes way for a new file.
///
/// They are all in that folder before any leaves its old place, so a kill at any moment leaves the
/// database together with its log in one place or in both.
fn set_aside(database: &Path) -> io::Result<Option<PathBuf>> {
    let mut files = Vec::from(SUFFIXES.map(|suffix| beside(database, suffix)));
    files.retain(|file| file.exists());
    if files.is_empty() {
        return Ok(None);
    }
    let folder = kept_before(database, "restore");
    fs::create_dir(&folder)?;
    // The database goes in last, so that the folder never has it without its log.
    for file in files.iter().rev() {
        let kept = folder.join(file.file_name().unwrap_or_default());
        fs::hard_link(file, &kept).or_else(|_| fs::copy(file, &kept).map(drop))?;
        File::open(&kept)?.sync_all()?;
    }
    File::open(&folder)?.sync_all()?;
    File::open(parent_of(database))?.sync_all()?;
    // A lone file stays, to be replaced in one step. A log must never stand beside the new file.
    if files != [database] {
        files.iter().try_for_each(fs::remove_file)?;
    }
    Ok(Some(folder))
}

/// A new name beside a database, for what it held before a command changed it.
pub fn kept_before(database: &Path, command: &str) -> PathBuf {
    let time = Timestamp::wall().to_string().replace(['-', ':'], "");
    beside(database, &format!(".before-{command}-{time}"))
}
