//! The commands that put a file back to an earlier state or time: `restore` and `reset-clock`.

use std::fmt::Display;
use std::path::PathBuf;

use super::files::{File, MAX_SHOWN, about, checked, file_name, is_sound, leave_no_draft_of};
use super::{Outcome, print};
use crate::service::accounts::installation::{self, Purpose};
use crate::service::admin::restore::Restored;
use crate::service::admin::{clocks, restore};
use crate::service::db::{self, Source};
use crate::service::server::database;
use crate::value::{Day, Timestamp, Zone};

const HOW_TO_RESUME: &str = "\
Before you resume an organization, ask its owner what was stopped after the backup was made:
revoked keys, agents and budgets, paused agents, removed webhooks and tightened rules. Resuming
brings all of those back. So serve the file on an address that only you can reach, resume the
organization there, and stop them again with an owner's key before you let others in:

  curl -X POST http://ADDRESS/admin/organizations/ID/resume -H 'Authorization: Bearer ADMIN_KEY'

If this is a drill, do not resume: the organization's webhooks would go to their real receivers.";

#[derive(clap::Args)]
pub struct RestoreArgs {
    #[command(flatten)]
    file: File,
    /// The copy to restore, which is left as it is
    #[arg(value_parser = file_name())]
    backup: PathBuf,
}

#[derive(clap::Args)]
pub struct ResetClockArgs {
    #[command(flatten)]
    file: File,
    /// Today's date in UTC, from another source than this machine. Without it, nothing is changed
    #[arg(long, value_name = "YYYY-MM-DD", value_parser = checked::<Day>)]
    today: Option<Day>,
}

pub fn restore(RestoreArgs { file: File { db }, backup }: &RestoreArgs) -> Outcome {
    leave_no_draft_of(db)?;
    let source = Source::open(backup).map_err(about(backup))?;
    if !is_sound(&source, backup)? {
        return Err(
            format!("{} is left as it is, since the backup is damaged", db.display()).into()
        );
    }
    let (restored, aside) = source.restore_to(db, restore::prepare).map_err(about(db))?;
    let Restored { carried_over, lost_edits, suspended, new_admin_key } = restored;
    let paragraphs = [
        Some(format!("Restored {} from {}.", db.display(), backup.display())),
        list("This was done after the backup, and has been carried over:", &carried_over),
        list(
            "These were edited after the backup, and are as they were before. Review:",
            &lost_edits,
        ),
        list(
            "No later file says what was revoked since the backup, so these are suspended:",
            &suspended,
        ),
        new_admin_key
            .map(|key| format!("The new admin key is shown only now:\n  {key}\n\n{HOW_TO_RESUME}")),
        aside.map(|folder| format!("The files that were there are in {}.", folder.display())),
    ];
    print(Vec::from_iter(paragraphs.into_iter().flatten()).join("\n\n"))
}

fn list(heading: &str, items: &[impl Display]) -> Option<String> {
    let shown = String::from_iter(items.iter().take(MAX_SHOWN).map(|item| format!("\n  {item}")));
    match items.len() {
        0 => None,
        1..=MAX_SHOWN => Some(format!("{heading}{shown}")),
        all => Some(format!("{heading}{shown}\n  and {} more", all - MAX_SHOWN)),
    }
}

/// A machine whose clock is behind looks just like books that ran ahead. Setting the books back to
/// it would move this month's spending into an earlier month, so a person must confirm the date.
pub fn reset_clock(ResetClockArgs { file: File { db }, today }: &ResetClockArgs) -> Outcome {
    leave_no_draft_of(db)?;
    let (source, lock) = Source::open_unserved(db).map_err(about(db))?;
    let look = source.inspect(|tx| {
        let latest = clocks::ahead(tx)?.iter().map(|ahead| ahead.clock.now()).max();
        Ok(installation::ensure_purpose(tx, Purpose::Service).map(|()| latest))
    });
    let (name, now) = (db.display(), Timestamp::wall());
    let Some(latest) = look.flatten().map_err(about(db))? else {
        return print(format_args!("No clock in {name} is ahead of the machine's, at {now}."));
    };
    print(format_args!("The books have reached:     {latest}\nThis machine's clock reads: {now}"))?;
    match today {
        Some(today) if *today == Zone::default().day_at(now) => {}
        Some(today) => {
            let problem = format!("it is not {today} in UTC by this machine's clock");
            return Err(format!("nothing was changed, since {problem}; correct that first").into());
        }
        None => {
            return Err("nothing was changed. If the machine's clock is wrong, correct it. If it \
                        is right, confirm today's date in UTC with --today YYYY-MM-DD"
                .into());
        }
    }
    let copy = db::kept_before(db, "reset-clock");
    source.copy_to(&copy).map_err(about(&copy))?;
    drop((source, lock));
    let clocks = match database::write_offline(db, clocks::reset)? {
        1 => "the clock of one organization".to_owned(),
        count => format!("the clocks of {count} organizations"),
    };
    print(format_args!("Set {clocks} in {name} back to {now}."))?;
    print(format_args!("The file as it was is kept in {}.", copy.display()))
}
