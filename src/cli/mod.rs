//! The command line. Results go to stdout; logs, progress and errors to stderr.

mod check;
mod files;
mod logging;
mod probe;
mod serve;
mod signals;

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::accounts::installation::Purpose;
use crate::check::supervisor;
use crate::{admin, mcp, server};

/// A command's exit status, or the one line that says why it could not run.
type Outcome = Result<ExitCode, Box<dyn std::error::Error>>;

#[derive(Parser)]
#[command(
    version,
    about,
    after_help = "Start with `semel sandbox`, and paste the curl that it prints."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the test double: well-known keys, movable clocks and faults
    Sandbox(serve::SandboxArgs),
    /// Run a program through every failure point, and say whether it would charge twice
    Check(Box<check::Args>),
    /// Make a database for real use, and print its keys
    Init(files::InitArgs),
    /// Run the real service on a database from `semel init`
    Serve(serve::ServeArgs),
    /// Offer an agent's spending as MCP tools on stdio, through the server at QUATTRINO_BASE_URL
    /// and with the key in QUATTRINO_API_KEY
    Mcp,
    /// Copy a database, also while it is served
    Backup(files::BackupArgs),
    /// Put a backup in a database's place, with the server stopped
    Restore(files::RestoreArgs),
    /// Check a database's pages and its books, also while it is served
    Verify(files::File),
    /// Replace a lost admin key, with the server stopped
    AdminKey(files::File),
    /// Bring a database back to the present after the machine's clock ran ahead, with the server
    /// stopped
    ResetClock(files::File),
    /// Exit with 0 if the server at a URL is ready
    Probe(probe::Args),
    /// Print the OpenAPI document
    Openapi,
    /// Is run by `semel check`, for each command that it starts
    #[command(name = supervisor::SUBCOMMAND, hide = true)]
    Supervise {
        #[arg(last = true, required = true)]
        command: Vec<OsString>,
    },
}

/// Runs the `semel` command.
pub fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Sandbox(args) => serve::sandbox(args),
        Command::Check(args) => check::run(*args),
        Command::Init(args) => files::init(args),
        Command::Serve(args) => serve::serve(args),
        Command::Mcp => serve_mcp(),
        Command::Backup(args) => files::backup(&args),
        Command::Restore(args) => files::restore(&args),
        Command::Verify(file) => files::verify(&file),
        Command::AdminKey(file) => files::admin_key(&file),
        Command::ResetClock(file) => files::reset_clock(&file),
        Command::Probe(args) => probe::run(args),
        Command::Supervise { command } => {
            supervisor::main(&command).map(|()| ExitCode::SUCCESS).map_err(Into::into)
        }
        Command::Openapi => {
            print(format_args!("{:#}", admin::document(&server::routes(Purpose::Sandbox))))
        }
    };
    outcome.unwrap_or_else(|error| complain(error, ExitCode::FAILURE))
}

fn serve_mcp() -> Outcome {
    mcp::serve(mcp::Api::from_environment()?)?;
    Ok(ExitCode::SUCCESS)
}

fn complain(error: impl std::fmt::Display, status: ExitCode) -> ExitCode {
    let _ = writeln!(std::io::stderr(), "semel: {error}");
    status
}

/// Unlike `println!`, it does not panic when the reader has gone.
fn print(text: impl std::fmt::Display) -> Outcome {
    let mut stdout = std::io::stdout().lock();
    match writeln!(stdout, "{text}").and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(format!("cannot write to stdout: {error}").into())
        }
        _ => Ok(ExitCode::SUCCESS),
    }
}
