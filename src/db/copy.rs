//! Making a new file, and copying one: backups, audits and restores.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use rusqlite::Connection;
use rusqlite::backup::{Backup, StepResult};
use tempfile::NamedTempFile;

use super::file::{self, FileError, OPEN_FLAGS, SUFFIXES, beside};
use super::migrate::SCHEMA;
use super::pairing;
use super::tx::{Tx, snapshot};
use crate::error::Result;
use crate::value::Timestamp;

/// Makes a new database with the rows that `fill` writes.
pub fn create<T>(
    path: &Path,
    durable: bool,
    fill: impl FnOnce(&Tx) -> Result<T>,
) -> Result<T, FileError> {
    ensure_free(path)?;
    let draft = Draft::beside(path)?;
    let mut connection = draft.open()?;
    let transaction = connection.transaction()?;
    SCHEMA.create(&transaction)?;
    let made = fill(&Tx::new(&transaction))?;
    pairing::start_count(&Tx::new(&transaction))?;
    transaction.commit()?;
    drop(connection);
    draft.publish(durable)?;
    Ok(made)
}

/// A database that is open for reading, also while a server has it open.
pub struct Source {
    connection: Connection,
    is_current: bool,
}

impl Source {
    pub fn open(path: &Path) -> Result<Self, FileError> {
        let (connection, version) = file::open(&file::locate(path)?)?;
        Ok(Self { connection, is_current: version == SCHEMA.version() })
    }

    /// Runs `query` on one snapshot. A file in an older format is left as it is, and `query` sees
    /// an upgraded temporary copy.
    pub fn inspect<T>(&self, query: impl FnOnce(&Tx) -> Result<T>) -> Result<T, FileError> {
        if self.is_current {
            file::configure_reader(&self.connection)?;
            return Ok(snapshot(&self.connection, query)?);
        }
        let mut temporary = Connection::open("")?;
        self.upgrade_into(&mut temporary)?;
        Ok(snapshot(&temporary, query)?)
    }

    /// Writes one snapshot to a new file, in the same format.
    pub fn copy_to(&self, copy: &Path) -> Result<(), FileError> {
        ensure_free(copy)?;
        let draft = Draft::beside(copy)?;
        let name = draft.file.path().to_str();
        let name = name.ok_or_else(|| io::Error::other("its name is not UTF-8"))?;
        self.connection.execute("VACUUM INTO ?", [name])?;
        if self.is_current {
            pairing::start_count(&Tx::new(&draft.open()?))?;
        }
        draft.publish(true)
    }

    /// Puts an upgraded copy in the place of `database`, once `prepare` has written to it. The
    /// files that were there move to a new folder, which is the result.
    pub fn restore_to(
        &self,
        database: &Path,
        prepare: impl FnOnce(&Tx) -> Result<()>,
    ) -> Result<Option<PathBuf>, FileError> {
        let database = database.canonicalize().or_else(|_| std::path::absolute(database))?;
        if database.is_dir() {
            return Err(FileError::Foreign);
        }
        let _lock = file::lock(&database)?;
        let draft = Draft::beside(&database)?;
        let mut connection = draft.open()?;
        self.upgrade_into(&mut connection)?;
        let transaction = connection.transaction()?;
        prepare(&Tx::new(&transaction))?;
        pairing::start_count(&Tx::new(&transaction))?;
        transaction.commit()?;
        // The copy took over the journal mode of its source, and a file with no log says so.
        connection.execute_batch("PRAGMA journal_mode = DELETE")?;
        drop(connection);
        let aside = move_aside(&database)?;
        draft.publish(true)?;
        Ok(aside)
    }

    /// Copies page for page, so that damage is copied and not hidden.
    fn upgrade_into(&self, copy: &mut Connection) -> Result<(), FileError> {
        if Backup::new(&self.connection, copy)?.step(-1)? != StepResult::Done {
            return Err(FileError::InUse);
        }
        SCHEMA.upgrade(copy)
    }
}

fn ensure_free(path: &Path) -> Result<(), FileError> {
    if path.exists() {
        Err(FileError::Exists)
    } else if beside(path, "-wal").exists() {
        Err(FileError::LeftoverLog)
    } else {
        Ok(())
    }
}

/// The files keep their names, so together they are still a database.
fn move_aside(database: &Path) -> io::Result<Option<PathBuf>> {
    let mut files = Vec::from(SUFFIXES.map(|suffix| beside(database, suffix)));
    files.retain(|file| file.exists());
    if files.is_empty() {
        return Ok(None);
    }
    let time = Timestamp::wall().to_string().replace(['-', ':'], "");
    let folder = beside(database, &format!(".before-restore-{time}"));
    std::fs::create_dir(&folder)?;
    for file in files {
        std::fs::rename(&file, folder.join(file.file_name().unwrap_or_default()))?;
    }
    File::open(&folder)?.sync_all()?;
    Ok(Some(folder))
}

/// A file that only its owner can read. It gets its name once it is whole, or else is removed.
struct Draft {
    file: NamedTempFile,
    folder: File,
    destination: PathBuf,
}

impl Draft {
    fn beside(destination: &Path) -> io::Result<Self> {
        let destination = std::path::absolute(destination)?;
        let parent = destination.parent().unwrap_or(&destination);
        let folder = File::open(parent)?;
        let file = tempfile::Builder::new().prefix(".semel-draft-").tempfile_in(parent)?;
        Ok(Self { file, folder, destination })
    }

    /// A draft is thrown away on failure, and synced as a whole on success.
    fn open(&self) -> rusqlite::Result<Connection> {
        let connection = Connection::open_with_flags(self.file.path(), OPEN_FLAGS)?;
        connection.execute_batch("PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF")?;
        Ok(connection)
    }

    /// Never replaces another file.
    fn publish(self, durable: bool) -> Result<(), FileError> {
        let sync = |file: &File| if durable { file.sync_all() } else { Ok(()) };
        sync(self.file.as_file())?;
        self.file.persist_noclobber(&self.destination).map_err(|failure| failure.error)?;
        Ok(sync(&self.folder)?)
    }
}
