//! A new database file that gets its name only once it is whole.
//!
//! It is written in a hidden folder beside its destination, which its process keeps locked. So a
//! folder that nobody has locked was left by a process that was killed, and the next draft there
//! removes it.

use std::fs::{self, DirEntry, File};
use std::io;
use std::path::{Path, PathBuf};

use rusqlite::Connection;
use tempfile::{NamedTempFile, TempDir};

use super::file::OPEN_FLAGS;

const PREFIX: &str = ".semel-draft-";

/// Only its owner can read it. Unless it is published, it is removed when it is dropped.
pub struct Draft {
    file: NamedTempFile,
    _folder: TempDir,
    _lock: File,
    pub(super) destination: PathBuf,
}

impl Draft {
    pub fn beside(destination: &Path) -> io::Result<Self> {
        let destination = resolved(destination)?;
        let parent = parent_of(&destination);
        remove_drafts(parent, PREFIX, |draft| {
            File::open(draft).is_ok_and(|f| f.try_lock().is_ok())
        });
        let folder = tempfile::Builder::new().prefix(&own_prefix()).tempdir_in(parent)?;
        let lock = File::open(folder.path())?;
        // Where a folder cannot be locked, no other process can take its lock and remove it either.
        let _ = lock.try_lock();
        Ok(Self {
            file: NamedTempFile::new_in(&folder)?,
            _folder: folder,
            _lock: lock,
            destination,
        })
    }

    pub fn path(&self) -> &Path {
        self.file.path()
    }

    /// A draft is thrown away on failure, and synced as a whole on success.
    pub(super) fn open(&self) -> rusqlite::Result<Connection> {
        let connection = Connection::open_with_flags(self.path(), OPEN_FLAGS)?;
        connection.execute_batch(
            "PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF; PRAGMA secure_delete = ON",
        )?;
        Ok(connection)
    }

    /// Never replaces another file.
    pub(super) fn publish(self, durable: bool) -> io::Result<()> {
        let sync = |file: &File| if durable { file.sync_all() } else { Ok(()) };
        sync(self.file.as_file())?;
        self.file.persist_noclobber(&self.destination).map_err(|failure| failure.error)?;
        sync(&File::open(parent_of(&self.destination))?)
    }

    /// Takes the place of the file that is there, in one step, once `make_way` has run.
    pub(super) fn replace<T>(self, make_way: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        self.file.as_file().sync_all()?;
        let made = make_way()?;
        self.file.persist(&self.destination).map_err(|failure| failure.error)?;
        File::open(parent_of(&self.destination))?.sync_all()?;
        Ok(made)
    }
}

/// For a process that is about to exit without dropping its draft of `destination`.
pub fn remove_own_draft(destination: &Path) {
    if let Ok(destination) = resolved(destination) {
        remove_drafts(parent_of(&destination), &own_prefix(), |_| true);
    }
}

/// The absolute path of a file that may not exist yet, behind any link.
pub(super) fn resolved(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize().or_else(|_| std::path::absolute(path))
}

pub(super) fn parent_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn own_prefix() -> String {
    format!("{PREFIX}{}-", std::process::id())
}

/// A draft that cannot be removed, such as another user's, is left.
fn remove_drafts(parent: &Path, prefix: &str, is_unused: impl Fn(&Path) -> bool) {
    let is_draft = |entry: &DirEntry| {
        entry.file_name().to_string_lossy().starts_with(prefix)
            && entry.file_type().is_ok_and(|kind| kind.is_dir())
    };
    let drafts = fs::read_dir(parent).into_iter().flatten().flatten().filter(is_draft);
    for draft in drafts.map(|entry| entry.path()).filter(|draft| is_unused(draft)) {
        let _ = fs::remove_dir_all(draft);
    }
}
