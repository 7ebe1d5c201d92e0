//! `semel apply`.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use super::Outcome;
use crate::sandbox::Setup;
use crate::service::remote::Remote;
use crate::service::setup::apply::apply;

#[derive(clap::Args)]
pub struct Args {
    /// The setup, in TOML
    file: PathBuf,
    /// Print what would be changed, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(Args { file, dry_run }: &Args) -> Outcome {
    // What only a sandbox uses is checked too, so that one file is right for both.
    let setup = Setup::read(file)?.described;
    let server = Remote::from_environment("SEMEL_URL", "SEMEL_OWNER_KEY", "apply")?;
    apply(&setup, &server, *dry_run, |line| {
        let written = writeln!(std::io::stdout(), "{line}");
        written.map_err(|error| format!("cannot write to stdout: {error}"))
    })?;
    Ok(ExitCode::SUCCESS)
}
