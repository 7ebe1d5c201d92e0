//! Why a file cannot be used.

use std::io;

use rusqlite::ErrorCode;

use crate::service::{Code, Error};

/// Each message continues a line that starts with the file's path.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("does not exist; `semel init` makes a new database")]
    Missing,
    #[error("already exists, and is left as it is")]
    Exists,
    #[error("has a leftover -wal file beside it, which belongs to another database; move it away")]
    LeftoverLog,
    #[error(
        "has a -wal file beside it that is not its own, and both are left as they are; \
         put a backup in place with `semel restore`"
    )]
    ForeignLog,
    #[error("is in use by another semel process")]
    InUse,
    #[error("is not a semel database")]
    Foreign,
    #[error("is a sandbox's file, with well-known keys; `semel init` makes one to serve")]
    OfSandbox,
    #[error("was made by `semel init` for real use, so it cannot be a sandbox")]
    OfService,
    #[error(
        "belongs to a cluster, and is left as it is; serve it with --cluster, or take it out with \
         `semel cluster leave`"
    )]
    InCluster,
    #[error("is in no cluster; a new node needs no file, and `semel cluster init` makes a cluster")]
    NotInCluster,
    #[error(
        "belongs to a cluster of an older semel; take it out with that semel's `cluster leave`"
    )]
    InOlderCluster,
    #[error("has schema version {found}, newer than this semel knows ({known}); upgrade semel")]
    Newer { found: u32, known: u32 },
    #[error("was not made by `semel export`")]
    NoExport,
    #[error("does not match its checksum, so it was cut short or altered; export it again")]
    AlteredExport,
    #[error("cannot be used: {0}")]
    Io(#[from] io::Error),
    #[error("cannot be used: {0}")]
    Query(#[from] Error),
}

impl From<FileError> for Error {
    fn from(error: FileError) -> Self {
        Code::Internal.caused_by(format_args!("a file {error}"))
    }
}

impl From<rusqlite::Error> for FileError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::NotADatabase) => Self::Foreign,
            _ => Self::Query(error.into()),
        }
    }
}
