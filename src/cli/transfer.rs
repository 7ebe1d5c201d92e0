//! `semel export` and `semel import`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use super::files::{File, about, checked, file_name, is_sound, leave_no_draft_of};
use super::{Outcome, print};
use crate::service::accounts::installation::{self, Purpose};
use crate::service::admin::transfer::{self, Inbox};
use crate::service::db::archive::{self, Unpacked};
use crate::service::db::{FileError, Source};
use crate::service::server::{StartError, database};
use crate::value::OrganizationId;

const LOOK_EVERY: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct ExportArgs {
    #[command(flatten)]
    file: File,
    /// The id of a suspended organization
    #[arg(value_parser = checked::<OrganizationId>)]
    organization: OrganizationId,
    /// The export, which must not exist yet
    #[arg(value_name = "FILE", value_parser = file_name())]
    out: PathBuf,
}

#[derive(clap::Args)]
pub struct ImportArgs {
    #[command(flatten)]
    file: File,
    /// What `semel export` made, which is left as it is
    #[arg(value_name = "FILE", value_parser = file_name())]
    export: PathBuf,
}

/// A sandbox's keys are well known, so its organizations must not reach a real server.
fn open_for_real_use(db: &Path) -> Result<Source, StartError> {
    let source = Source::open(db).map_err(about(db))?;
    let purpose = source.inspect(|tx| Ok(installation::ensure_purpose(tx, Purpose::Service)));
    purpose.flatten().map_err(about(db))?;
    Ok(source)
}

pub fn export(ExportArgs { file: File { db }, organization: id, out }: &ExportArgs) -> Outcome {
    leave_no_draft_of(out)?;
    let packed = open_for_real_use(db)?.inspect(|from| {
        let exportable = transfer::ensure_exportable(from, *id);
        Ok(exportable.map(|_| archive::pack(out, |to| transfer::export(from, *id, to))))
    });
    packed.map_err(about(db))??.map_err(about(out))?;
    print(format_args!("Exported {id} to {}. It is still in {}.", out.display(), db.display()))
}

pub fn import(ImportArgs { file: File { db }, export }: &ImportArgs) -> Outcome {
    drop(open_for_real_use(db)?);
    let inbox = Inbox::of(&db.canonicalize()?);
    leave_no_draft_of(&inbox.waiting)?;
    let unpacked = Unpacked::from(export, &inbox.waiting).map_err(about(export))?;
    let source = unpacked.open().map_err(about(export))?;
    if !is_sound(&source, export)? {
        return Ok(ExitCode::FAILURE);
    }
    let id = source.inspect(transfer::exported).map_err(about(export))?;
    drop(source);
    let is_there = || {
        let source = Source::open(db).map_err(about(db))?;
        source.inspect(|tx| transfer::has_whole(tx, id)).map_err(about(db))
    };

    let was_there = is_there()? && !inbox.waiting.exists();
    if was_there {
        return Err(format!("{} already has {id}, which is left as it is", db.display()).into());
    }
    // An earlier import that was cut off comes first, and may be this very one.
    wait_until_empty(&inbox, db)?;
    if !is_there()? {
        let _ = fs::remove_file(&inbox.failure);
        unpacked.publish(db).map_err(about(&inbox.waiting))?;
        wait_until_empty(&inbox, db)?;
    }
    if !is_there()? {
        let why = fs::read_to_string(&inbox.failure).unwrap_or_default();
        let _ = fs::remove_file(&inbox.failure);
        return Err(format!("{id} was not imported: {why}").into());
    }
    print(format_args!("Imported {id} into {}. It is suspended until you resume it.", db.display()))
}

/// Does the work itself whenever no server has the file.
fn wait_until_empty(inbox: &Inbox, db: &Path) -> Result<(), Box<dyn std::error::Error>> {
    while inbox.waiting.exists() {
        match database::catch_up_offline(db) {
            Err(StartError::File(_, FileError::InUse)) if Source::open(db)?.is_current() => {
                std::thread::sleep(LOOK_EVERY);
            }
            Err(StartError::File(_, FileError::InUse)) => {
                return Err(
                    "an older semel serves the file; the import starts once this one does".into()
                );
            }
            // Only a cluster's leader can write to its file.
            Err(StartError::File(_, FileError::InCluster)) => match Source::open_unserved(db) {
                Err(FileError::InUse) => std::thread::sleep(LOOK_EVERY),
                _ => {
                    inbox.refuse("this is a stopped node's file; import at the cluster's leader")?
                }
            },
            other => other?,
        }
    }
    Ok(())
}
