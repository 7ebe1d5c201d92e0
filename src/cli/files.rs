//! The commands that work on a file: `init`, `backup`, `restore`, `verify`, `admin-key` and
//! `reset-clock`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value, json};

use super::signals::Signals;
use super::{Outcome, print};
use crate::accounts::installation;
use crate::admin::organizations::{Founded, Keys, NewOrganization, RateLimit};
use crate::admin::{audit, recovery};
use crate::db::{FileError, Source};
use crate::server::{StartError, database};
use crate::value::json::MAX_INTEGER;
use crate::value::{Name, Timestamp, Zone};

/// How many differences `verify` spells out. It counts the rest.
const MAX_SHOWN: usize = 100;

#[derive(clap::Args)]
pub struct File {
    /// The database
    #[arg(long, env = "SEMEL_DB", value_name = "FILE")]
    pub db: PathBuf,
}

#[derive(clap::Args)]
pub struct InitArgs {
    #[command(flatten)]
    file: File,
    /// The organization's name
    #[arg(long, value_parser = name)]
    name: Option<Name>,
    /// Where its days, weeks and months begin, such as Europe/Oslo; fixed from then on
    #[arg(long, value_name = "ZONE", default_value = "UTC", value_parser = time_zone)]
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
    out: PathBuf,
}

#[derive(clap::Args)]
pub struct RestoreArgs {
    #[command(flatten)]
    file: File,
    /// The copy to restore, which is left as it is
    backup: PathBuf,
}

fn name(given: &str) -> Result<Name, serde_json::Error> {
    serde_json::from_value(given.into())
}

fn time_zone(given: &str) -> Result<Zone, serde_json::Error> {
    serde_json::from_value(given.into())
}

fn rate_limit(given: &str) -> Result<Option<RateLimit>, String> {
    let limit = serde_json::from_str(if given == "none" { "null" } else { given });
    limit.map_err(|_| format!("must be `none`, or a whole number from 1 to {MAX_INTEGER}"))
}

fn about(path: &Path) -> impl Fn(FileError) -> StartError {
    |error| StartError::File(path.to_owned(), error)
}

pub(super) fn ready_object(url: Option<&str>, first: &Founded, admin: &str) -> Value {
    let Founded { organization_id, agent_id, keys: Keys { owner, agent, merchant } } = first;
    let mut ready = url.map_or(json!({}), |url| json!({"url": url}));
    ready["organization_id"] = json!(organization_id);
    ready["agent_id"] = json!(agent_id);
    ready["keys"] = json!({"admin": admin, "owner": owner, "agent": agent, "merchant": merchant});
    ready
}

pub fn init(args: InitArgs) -> Outcome {
    let first = NewOrganization {
        name: args.name,
        time_zone: Some(args.time_zone),
        rate_limit_per_minute: Some(args.rate_limit),
        ..NewOrganization::default()
    };
    let (admin_key, first) = database::init(&args.file.db, first)?;
    print(ready_object(None, &first, &admin_key))
}

pub fn admin_key(file: &File) -> Outcome {
    print(database::write_offline(&file.db, installation::replace_admin_key)?)
}

pub fn reset_clock(File { db }: &File) -> Outcome {
    let count = database::write_offline(db, recovery::reset_clocks)?;
    let (db, now) = (db.display(), Timestamp::wall());
    match count {
        0 => print(format_args!("No clock in {db} is ahead of the machine's, at {now}.")),
        1 => print(format_args!("Set the clock of one organization in {db} back to {now}.")),
        _ => print(format_args!("Set the clocks of {count} organizations in {db} back to {now}.")),
    }
}

pub fn backup(BackupArgs { file, out }: &BackupArgs) -> Outcome {
    let _signals = Signals::catch(&[])?;
    Source::open(&file.db).map_err(about(&file.db))?.copy_to(out).map_err(about(out))?;
    print(format_args!("Copied {} to {}.", file.db.display(), out.display()))
}

pub fn restore(RestoreArgs { file: File { db }, backup }: &RestoreArgs) -> Outcome {
    let _signals = Signals::catch(&[])?;
    let source = Source::open(backup).map_err(about(backup))?;
    if !is_sound(&source, backup)? {
        return Err(
            format!("{} is left as it is, since the backup is damaged", db.display()).into()
        );
    }
    let aside = source.restore_to(db, recovery::mark_restored).map_err(about(db))?;
    print(format_args!("Restored {} from {}.", db.display(), backup.display()))?;
    match aside {
        Some(folder) => {
            print(format_args!("The files that were there are in {}.", folder.display()))
        }
        None => Ok(ExitCode::SUCCESS),
    }
}

pub fn verify(File { db }: &File) -> Outcome {
    if is_sound(&Source::open(db).map_err(about(db))?, db)? {
        print(format_args!("{} is sound.", db.display()))
    } else {
        Ok(ExitCode::FAILURE)
    }
}

/// Audits a file, and prints what is wrong with it.
fn is_sound(source: &Source, db: &Path) -> Result<bool, Box<dyn std::error::Error>> {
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
    let audited = source.inspect(|tx| audit::run(tx, begins, differs));
    progress.finish_and_clear();
    if count > 0 {
        print(format_args!("{shown}{} is damaged: {count} found.", db.display()))?;
    }
    audited.map_err(about(db))?;
    Ok(count == 0)
}
