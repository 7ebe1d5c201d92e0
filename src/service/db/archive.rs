//! The file that an export makes: a first line with a checksum, and then a whole database. With
//! that line SQLite cannot open it, so nobody serves it by mistake.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::{MetadataExt, chown};
use std::path::Path;

use sha2::{Digest, Sha256};

use super::copy::{Source, drafted, ensure_free};
use super::draft::Draft;
use super::migrate::SCHEMA;
use super::{FileError, Tx};
use crate::service::Result;
use crate::value::text::hex;

const MARK: &str = "semel export, sha256 ";

const FIRST_LINE_BYTES: usize = MARK.len() + 64 + 1;

/// One sync of a whole large file would hold up the commits of a server on the same disk.
const BYTES_PER_SYNC: usize = 4 << 20;

/// Copies all that is left to read, and gives the first line that stands for it.
fn copy(mut from: impl Read, mut to: &File) -> io::Result<String> {
    let (mut hash, mut buffer) = (Sha256::new(), vec![0; BYTES_PER_SYNC]);
    while let length @ 1.. = from.read(&mut buffer)? {
        hash.update(&buffer[..length]);
        to.write_all(&buffer[..length])?;
        to.sync_data()?;
    }
    Ok(format!("{MARK}{}\n", hex(&hash.finalize())))
}

/// Makes an archive of the rows that `fill` writes. It appears whole or not at all.
pub fn pack(path: &Path, fill: impl FnOnce(&Tx) -> Result<()>) -> Result<(), FileError> {
    ensure_free(path)?;
    let (database, ()) = drafted(path, fill)?;
    let archive = Draft::beside(path)?;
    let mut file = File::create(archive.path())?;
    file.write_all(&[0; FIRST_LINE_BYTES])?;
    let first_line = copy(File::open(database.path())?, &file)?;
    file.rewind()?;
    file.write_all(first_line.as_bytes())?;
    Ok(archive.publish(true)?)
}

/// An archive's database in the current format. It is removed unless it is published.
pub struct Unpacked(Draft);

impl Unpacked {
    /// `destination` is where [`Self::publish`] puts it.
    pub fn from(archive: &Path, destination: &Path) -> Result<Self, FileError> {
        let (mut file, mut first_line) = (File::open(archive)?, Vec::new());
        (&file).take(FIRST_LINE_BYTES as u64).read_to_end(&mut first_line)?;
        if !first_line.starts_with(MARK.as_bytes()) {
            return Err(FileError::NoExport);
        }
        let draft = Draft::beside(destination)?;
        if copy(&mut file, &File::create(draft.path())?)?.as_bytes() != first_line {
            return Err(FileError::AlteredExport);
        }
        SCHEMA.upgrade(&mut draft.open()?)?;
        Ok(Self(draft))
    }

    pub fn open(&self) -> Result<Source, FileError> {
        Source::open(self.0.path())
    }

    /// It gets the owner of the file `like`, so that a server can read what root has put there.
    pub fn publish(self, like: &Path) -> Result<(), FileError> {
        let owner = like.metadata()?.uid();
        if self.0.path().metadata()?.uid() != owner {
            chown(self.0.path(), Some(owner), None)?;
        }
        Ok(self.0.publish(true)?)
    }
}
