//! Whether what is written now will be kept. The writer and the checkpoint thread report here,
//! and `/readyz` asks.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::{fs, io};

use super::file::SUFFIXES;
use super::pairing::beside;
use super::reserve::free_and_all_bytes;
use crate::service::{Code, Result};

/// With less free space than this, the disk counts as full.
const MIN_FREE_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub(super) struct Health {
    /// The database's files, each with the device and inode that it had when it was opened.
    files: Vec<(PathBuf, (u64, u64))>,
    is_detached: AtomicBool,
    /// Stays set until a probe has shown that the disk takes a large write again.
    pub commit_failed: AtomicBool,
    pub checkpoint_failed: AtomicBool,
}

fn identity(path: &Path) -> io::Result<(u64, u64)> {
    fs::metadata(path).map(|file| (file.dev(), file.ino()))
}

impl Health {
    /// The database must be open, so that its log exists.
    pub fn of(database: &Path) -> io::Result<Self> {
        let files = SUFFIXES.into_iter().map(|suffix| {
            let path = beside(database, suffix);
            identity(&path).map(|identity| (path, identity))
        });
        Ok(Self { files: files.collect::<io::Result<_>>()?, ..Self::default() })
    }

    /// A removed file still takes writes through its open descriptor, and loses them at exit.
    pub fn ensure_writable(&self) -> Result<()> {
        let gone = self.files.iter().find(|(path, opened)| identity(path).ok() != Some(*opened));
        self.is_detached.store(gone.is_some(), SeqCst);
        if let Some((path, _)) = gone {
            let cause = format!("{} was removed or replaced while in use", path.display());
            return Err(Code::Unavailable.caused_by(cause));
        }
        Ok(())
    }

    /// As [`Self::ensure_writable`], but it looks at the disk only if a file was missing at the
    /// last look, so it is cheap enough for every request.
    pub fn ensure_attached(&self) -> Result<()> {
        if self.is_detached.load(SeqCst) { self.ensure_writable() } else { Ok(()) }
    }

    pub fn ensure_ready(&self, database: &Path) -> Result<()> {
        self.ensure_writable()?;
        if self.checkpoint_failed.load(SeqCst) {
            return Err(Code::Unavailable.caused_by("the latest checkpoint failed"));
        }
        let disk = free_and_all_bytes(database).map_err(|e| Code::Unavailable.caused_by(e))?;
        if disk.is_some_and(|(free, _)| free < MIN_FREE_BYTES) {
            return Err(Code::Unavailable.caused_by("the disk is full"));
        }
        Ok(())
    }
}
