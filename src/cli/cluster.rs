//! `semel cluster`: `init`, `status` and `leave`.

use std::process::ExitCode;

use super::files::{File, leave_no_draft_of};
use super::{Outcome, print};
use crate::service::cluster::{Address, commands};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a cluster from a database that no server has open
    Init {
        #[command(flatten)]
        file: File,
        #[command(flatten)]
        url: Url,
    },
    /// Show the leader, the log and the nodes, and exit with 1 if no node leads
    Status(Url),
    /// End a cluster whose nodes are stopped, and make one node's file a plain database again
    Leave {
        #[command(flatten)]
        file: File,
        #[command(flatten)]
        url: Url,
    },
}

#[derive(clap::Args)]
pub struct Url {
    /// The cluster's PostgreSQL database, as postgres://USER:PASSWORD@HOST:PORT/DATABASE
    // clap would repeat a value that it refuses, so it does not check this one.
    #[arg(long, env = "SEMEL_CLUSTER", value_name = "URL", hide_env_values = true)]
    cluster: String,
}

pub fn run(command: Command) -> Outcome {
    match command {
        Command::Init { file: File { db }, url } => {
            leave_no_draft_of(&db)?;
            print(commands::init(Address::parse(&url.cluster)?, &db)?)
        }
        Command::Status(url) => {
            let (text, is_led) = commands::status(Address::parse(&url.cluster)?)?;
            print(text).map(|success| if is_led { success } else { ExitCode::FAILURE })
        }
        Command::Leave { file: File { db }, url } => {
            leave_no_draft_of(&db)?;
            print(commands::leave(Address::parse(&url.cluster)?, &db)?)
        }
    }
}
