//! What can keep a node from doing its part.

use std::fmt::Display;
use std::io;

use crate::service::db::FileError;
use crate::service::{Code, Error};
use crate::value::choice;

pub type Result<T, E = Problem> = std::result::Result<T, E>;

choice! {
    /// The word is a metric's label. Anyone may be shown the sentence.
    Cause, sentence: &'static str {
        Unreachable = "unreachable" => "PostgreSQL cannot be reached, or does not commit",
        Login = "login" => "PostgreSQL refuses the user, the password or the database",
        Certificate = "certificate" => "PostgreSQL has no certificate that can be trusted",
        Full = "full" => "PostgreSQL has no room left",
        NoCluster = "no_cluster" => "PostgreSQL has no running cluster at this URL",
        OtherCluster = "other_cluster" => "the cluster in PostgreSQL is not this node's",
        Backwards = "backwards" => "the cluster has stopped, because its log has gone backwards",
        Behind = "behind" => "this node's file is behind the cluster's log",
        Disk = "disk" => "this node's file cannot be used",
        Damaged = "damaged" => "this node's file does not fit the log, and is being replaced",
    }
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{}: {detail}", cause.sentence())]
pub struct Problem {
    pub cause: Cause,
    /// For the log only, since it may name hosts and users. It never has the password.
    pub detail: String,
}

impl Cause {
    pub fn because(self, detail: impl Display) -> Problem {
        Problem { cause: self, detail: detail.to_string() }
    }
}

/// What a client is told. The node has logged the detail once already.
impl From<Cause> for Error {
    fn from(cause: Cause) -> Self {
        let sentence = cause.sentence();
        Code::Unavailable.because(format!("Unavailable, since {sentence}.")).with("cause", cause)
    }
}

/// An internal error is one that trying again does not mend.
impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        if error.code == Code::Internal { Cause::Damaged } else { Cause::Disk }.because(error)
    }
}

impl From<FileError> for Problem {
    fn from(error: FileError) -> Self {
        Cause::Disk.because(format_args!("it {error}"))
    }
}

impl From<io::Error> for Problem {
    fn from(error: io::Error) -> Self {
        Cause::Disk.because(error)
    }
}
