//! Moving an organization from one file to another.
//!
//! An export is a database that has only that organization. `semel import` checks it and puts it
//! beside the other file, in the [`Inbox`]. Whoever has that file open, usually a running server,
//! copies the rows in short stretches, and serves the organization only once it has them all. If
//! that is cut off, the inbox is still there, so the part is deleted and the import starts again.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use rusqlite::params_from_iter;
use rusqlite::types::Value;

use super::erasure::{self, Stage};
use crate::service::accounts::installation::{Purpose, ServerKeys};
use crate::service::accounts::{installation, signing};
use crate::service::db::tables::{Order, Walk};
use crate::service::db::{Db, Source, beside};
use crate::service::events::log;
use crate::service::{Code, Directory, Error, Priority, Result, Tx};
use crate::value::files::remove_if_there;
use crate::value::{DAY_SECONDS, OrganizationId, Timestamp};

/// Those of `organizations`, but for its stage.
const COLUMNS: &str = "id, name, time_zone, rate_limit_per_minute, clock_floor, clock_offset_ms,
    clock_frozen, sequence_floor, storage_quota_bytes, storage_used_bytes, suspended_at,
    indexed_through";

pub fn has_whole(tx: &Tx, id: OrganizationId) -> Result<bool> {
    tx.value("SELECT EXISTS (SELECT 1 FROM organizations WHERE id = ? AND stage IS NULL)", [id])
}

/// When the organization was suspended, if it can be exported.
pub fn ensure_exportable(tx: &Tx, id: OrganizationId) -> Result<Timestamp> {
    if !has_whole(tx, id)? {
        return Err(Code::NotFound.because(format!("there is no organization {id}")));
    }
    let refuse = |why| Code::OrganizationNotSuspended.because(format!("{id} {why}"));
    if tx.value("SELECT EXISTS (SELECT 1 FROM revocations WHERE organization_id = ?)", [id])? {
        return Err(refuse("is in the middle of a revocation; let the server finish that first"));
    }
    let suspended_at: Option<_> =
        tx.value("SELECT suspended_at FROM organizations WHERE id = ?", [id])?;
    suspended_at.ok_or_else(|| refuse("is not suspended, so it could spend on; suspend it first"))
}

/// Fills a new database with one organization. No secret of the whole server goes with it.
pub fn export(from: &Tx, id: OrganizationId, to: &Tx) -> Result<()> {
    let last_proof_expires_at = ensure_exportable(from, id)?.plus_seconds(DAY_SECONDS);
    installation::create(to, Purpose::Service, &ServerKeys::random())?;
    for public_key in signing::published(from)? {
        signing::publish(to, &public_key, last_proof_expires_at)?;
    }
    put_organization(to, organization_row(from, id)?)?;
    let mut walk = Walk::start(from, id, Order::ForInserting)?;
    while let Some(stretch) = walk.next(from)? {
        stretch.insert(to)?;
    }
    Ok(())
}

/// The organization that an export has.
pub fn exported(tx: &Tx) -> Result<OrganizationId> {
    tx.value("SELECT id FROM organizations", [])
}

fn organization_row(tx: &Tx, id: OrganizationId) -> Result<Vec<Value>> {
    let sql = format!("SELECT {COLUMNS} FROM organizations WHERE id = ?");
    let row = tx.first(&sql, [id], |row| {
        (0..row.as_ref().column_count()).map(|n| Ok(row.get(n)?)).collect()
    })?;
    row.ok_or_else(|| Error::not_found("organization"))
}

/// An organization that comes back to a file still has its row there.
fn put_organization(tx: &Tx, row: Vec<Value>) -> Result<()> {
    let values = Vec::from_iter((1..=row.len()).map(|n| format!("?{n}")));
    let (but_id, others) = (COLUMNS.trim_start_matches("id,"), values[1..].join(", "));
    let sql = format!(
        "INSERT INTO organizations ({COLUMNS}) VALUES (?1, {others})
         ON CONFLICT DO UPDATE SET ({but_id}) = ({others})"
    );
    tx.run(&sql, params_from_iter(row)).map(drop)
}

/// The files beside a database through which `semel import` and a server speak.
pub struct Inbox {
    /// An export's database. It is removed once it has been imported or given up.
    pub waiting: PathBuf,
    /// Why the last one was given up.
    pub failure: PathBuf,
}

impl Inbox {
    /// `database` is a path with no link in it.
    pub fn of(database: &Path) -> Self {
        Self { waiting: beside(database, ".import"), failure: beside(database, ".import-failure") }
    }

    /// Gives up the export that waits, if there is one.
    pub fn refuse(&self, why: &str) -> Result<()> {
        if self.waiting.exists() {
            ::log::error!("cannot import {}: {why}", self.waiting.display());
            fs::write(&self.failure, why)?;
        }
        self.empty()
    }

    fn empty(&self) -> Result<()> {
        Ok(remove_if_there(&self.waiting)?)
    }
}

/// Finishes the erasures that have begun, deletes what is left of an import that was cut off, and
/// then imports what is in the inbox. Only one call may run at a time.
pub async fn catch_up(db: &Db, directory: &Arc<Directory>) -> Result<()> {
    for id in db.read(erasure::partial)? {
        erasure::finish(db, id).await?;
    }
    let inbox = Inbox::of(db.path());
    if !inbox.waiting.exists() {
        return Ok(());
    }
    match import(db, directory, &inbox.waiting).await {
        Ok(()) => inbox.empty(),
        Err(error) => inbox.refuse(&error.to_string()),
    }
}

async fn import(db: &Db, directory: &Arc<Directory>, waiting: &Path) -> Result<()> {
    let source = Source::open(waiting)?;
    let (id, row, foreign_keys, mut walk) = source.inspect(|tx| {
        let id = exported(tx)?;
        log::resume_ids(tx)?;
        let walk = Walk::start(tx, id, Order::ForInserting)?;
        Ok((id, organization_row(tx, id)?, signing::earlier_published(tx)?, walk))
    })?;
    let begun = db.write(move |tx| {
        // A crash came between the last commit and the emptying of the inbox.
        if has_whole(tx, id)? {
            return Ok(false);
        }
        if erasure::stage(tx, id)? == Some(Stage::Erasing) {
            return Err(Code::Unavailable.because("it is still being erased here"));
        }
        Directory::ensure_room_for_another(tx)?;
        put_organization(tx, row)?;
        erasure::set_stage(tx, id, Some(Stage::Importing)).map(|()| true)
    });
    if !begun.await? {
        return Ok(());
    }
    while let Some(stretch) = source.inspect(|tx| walk.next(tx))? {
        let started = Instant::now();
        let insert = move |tx: &Tx| {
            tx.ensure_disk_has_room(Priority::Usual)?;
            stretch.insert(tx)
        };
        db.write(insert).await?;
        tokio::time::sleep(started.elapsed()).await;
    }
    let directory = directory.clone();
    db.write(move |tx| {
        foreign_keys.iter().try_for_each(|(key, until)| signing::publish(tx, key, *until))?;
        erasure::set_stage(tx, id, None)?;
        directory.add_imported(tx, id)
    })
    .await
}
