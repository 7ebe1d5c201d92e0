//! The commands that work on a file: `init`, `backup`, `verify` and `admin-key`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use clap::builder::{PathBufValueParser, TypedValueParser};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value, json};
use tokio::signal::unix::SignalKind;

use super::signals::Signals;
use super::{Outcome, print};
use crate::service::Tx;
use crate::service::accounts::installation::{self, ServerKeys};
use crate::service::admin::organizations::{Founded, Keys, NewOrganization, RateLimit};
use crate::service::admin::{audit, erasure};
use crate::service::db::{self, FileError, Source};
use crate::service::server::{StartError, database};
use crate::value::{MAX_INTEGER, Name, Zone};

/// How many lines of a list are spelt out. The rest are counted.
pub(super) const MAX_SHOWN: usize = 100;

#[derive(clap::Args)]
pub struct File {
    /// The database
    #[arg(long, env = "SEMEL_DB", value_name = "FILE", value_parser = file_name())]
    pub db: PathBuf,
}

#[derive(clap::Args)]
pub struct InitArgs {
    #[command(flatten)]
    file: File,
    /// The organization's name
    #[arg(long, value_parser = checked::<Name>)]
    name: Option<Name>,
    /// Where its days, weeks and months begin, such as Europe/Oslo; fixed from then on
    #[arg(long, value_name = "ZONE", default_value = "UTC", value_parser = checked::<Zone>)]
    time_zone: Zone,
    /// Requests a minute for each agent and merchant key, or `none`
    #[arg(long, value_name = "N", default_value = "120", value_parser = rate_limit)]
    rate_limit: std::option::Option<RateLimit>,
    /// Accepted as on the other commands: the output is always JSON
    #[arg(long, hide = true)]
    json: bool,
}

#[derive(clap::Args)]
pub struct BackupArgs {
    #[command(flatten)]
    file: File,
    /// The copy, which must not exist yet
    #[arg(value_parser = file_name())]
    out: PathBuf,
}

/// Elsewhere `-` stands for a stream, and a database cannot be one.
pub(super) fn file_name() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|path| match path == Path::new("-") {
        true => Err("a database must be a file, and not stdin or stdout; ./- names a file"),
        false => Ok(path),
    })
}

/// A value that is checked as it would be in a request.
pub(super) fn checked<T: serde::de::DeserializeOwned>(given: &str) -> serde_json::Result<T> {
    serde_json::from_value(given.into())
}

fn rate_limit(given: &str) -> Result<Option<RateLimit>, String> {
    let limit = serde_json::from_str(if given == "none" { "null" } else { given });
    limit.map_err(|_| format!("must be `none`, or a whole number from 1 to {MAX_INTEGER}"))
}

pub(super) fn about(path: &Path) -> impl Fn(FileError) -> StartError {
    |error| StartError::File(path.to_owned(), error)
}

pub(super) fn ready_object(url: Option<&str>, first: &Founded, own: &ServerKeys) -> Value {
    let Founded { organization_id, agent_id, keys: Keys { owner, agent, merchant } } = first;
    let mut ready = url.map_or(json!({}), |url| json!({"url": url}));
    ready["organization_id"] = json!(organization_id);
    ready["agent_id"] = json!(agent_id);
    ready["keys"] = json!({
        "admin": own.admin, "owner": owner, "agent": agent, "merchant": merchant,
        "metrics": own.metrics,
    });
    ready
}

pub fn init(args: InitArgs) -> Outcome {
    let first = NewOrganization {
        name: args.name,
        time_zone: Some(args.time_zone),
        rate_limit_per_minute: Some(args.rate_limit),
        ..NewOrganization::default()
    };
    let (own_keys, first) = database::init(&args.file.db, first)?;
    print(ready_object(None, &first, &own_keys))
}

pub fn admin_key(file: &File) -> Outcome {
    print(database::write_offline(&file.db, installation::replace_admin_key)?)
}

pub fn backup(BackupArgs { file, out }: &BackupArgs) -> Outcome {
    leave_no_draft_of(out)?;
    Source::open(&file.db).map_err(about(&file.db))?.copy_to(out).map_err(about(out))?;
    print(format_args!("Copied {} to {}.", file.db.display(), out.display()))
}

/// From here on, Ctrl-C and SIGTERM remove the unfinished copy before they end the process.
pub(super) fn leave_no_draft_of(destination: &Path) -> std::io::Result<()> {
    let mut signals = Signals::catch(&[SignalKind::interrupt(), SignalKind::terminate()])?;
    let destination = destination.to_owned();
    std::thread::spawn(move || {
        let signal = signals.wait();
        db::remove_own_draft(&destination);
        std::process::exit(128 + signal.as_raw_value());
    });
    Ok(())
}

pub fn verify(File { db }: &File) -> Outcome {
    if is_sound(&Source::open(db).map_err(about(db))?, db)? {
        print(format_args!("{} is sound.", db.display()))
    } else {
        Ok(ExitCode::FAILURE)
    }
}

/// An organization that is being imported or erased does not add up, and is left out.
fn audit_whole_organizations(
    source: &Source,
    mut begins: impl FnMut(&'static str),
    mut differs: impl FnMut(String),
) -> Result<(), FileError> {
    let mut audit = |tx: &Tx| audit::run(tx, &mut begins, &mut differs);
    let has_audited = source.inspect(|tx| match erasure::partial(tx)?.is_empty() {
        true => audit(tx).map(|()| true),
        false => Ok(false),
    })?;
    if has_audited { Ok(()) } else { source.edited(erasure::delete_partial)?.inspect(audit) }
}

/// Audits a file, and prints what is wrong with it.
pub(super) fn is_sound(source: &Source, db: &Path) -> Result<bool, Box<dyn std::error::Error>> {
    let style = ProgressStyle::with_template("{spinner} {elapsed} step {pos} of {len}: {msg}")?;
    let progress = ProgressBar::new(audit::STEPS as u64).with_style(style);
    progress.enable_steady_tick(Duration::from_millis(100));
    let begins = |step| {
        progress.inc(1);
        progress.set_message(step);
        // With no terminal to draw on, a long run still shows that it is alive.
        if progress.is_hidden() && progress.elapsed() > Duration::from_secs(1) {
            eprintln!("step {} of {}: {step}", progress.position(), audit::STEPS);
        }
    };
    let (mut shown, mut count) = (String::new(), 0);
    let differs = |line: String| {
        count += 1;
        if count <= MAX_SHOWN {
            shown += &(line + "\n");
        }
    };
    let audited = audit_whole_organizations(source, begins, differs);
    progress.finish_and_clear();
    if count > 0 {
        print(format_args!("{shown}{} is damaged: {count} found.", db.display()))?;
    }
    audited.map_err(about(db))?;
    Ok(count == 0)
}
