//! Erasing an organization.
//!
//! One write stops serving it and marks it as `erasing`. Its rows are then deleted in short
//! stretches, also after a restart, and the file is wiped.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;
use utoipa::ToSchema;

use super::organizations::as_admin;
use crate::service::accounts::Role::Admin;
use crate::service::db::tables::{Order, Walk};
use crate::service::db::{Db, stored_as_word, tables};
use crate::service::http::Hook;
use crate::service::{Answer, Call, Code, Directory, Error, Reply, Result, Route, Scope, Tx, db};
use crate::value::{OrganizationId, choice};

/// How long the admin's request waits for the end.
const WAIT: Duration = Duration::from_secs(60);

stored_as_word!(Stage);

choice! {
    /// What an organization is while it is not whole.
    Stage {
        Importing = "importing",
        Erasing = "erasing",
        Erased = "erased",
    }
}

#[derive(Serialize, ToSchema)]
struct Erasure {
    organization_id: OrganizationId,
    /// If it is false, the erasure goes on by itself. Send the request again to wait for more.
    finished: bool,
}

pub(super) fn routes() -> [Route; 1] {
    [Route::new("DELETE /admin/organizations/{id}", &[Admin], erase)
        .named("erase_organization", "Erase an organization")
        .explained(
            "It cannot be undone. It answers 200 once the organization's text is in neither the \
             file nor its write-ahead log, or 202 after a minute.",
        )
        .answers::<Erasure>(200)
        .answers::<Erasure>(202)
        .refuses(&[Code::OrganizationNotSuspended])]
}

async fn erase(call: &Call) -> Result<Reply> {
    let (id, directory) = (call.path_id()?, call.context.directory.clone());
    call.bodiless()?;
    if directory.organization(id).is_some() {
        as_admin(call, move |scope| match scope.stored_settings()?.suspended_at {
            Some(_) => Answer::ok(&begin(scope, &directory)?),
            None => Err(Code::OrganizationNotSuspended.into()),
        })
        .await?;
        call.shared::<Arc<dyn Hook>>().iter().for_each(|hook| hook.forget(id));
    }
    let deadline = Instant::now() + WAIT;
    let is_erased = || match call.context.db.read(|tx| stage(tx, id))? {
        Some(Stage::Erasing) => Ok(false),
        Some(Stage::Erased) => Ok(true),
        Some(Stage::Importing) | None => Err(Error::not_found("organization")),
    };
    let finished = call.wait_until(deadline, is_erased).await? && call.wiped_by(deadline).await?;
    let answer = Answer::ok(&Erasure { organization_id: id, finished })?;
    Ok(Answer { status: if finished { 200 } else { 202 }, ..answer }.into())
}

/// `None` if the organization is whole, or is not in the file.
pub(super) fn stage(tx: &Tx, id: OrganizationId) -> Result<Option<Stage>> {
    tx.value("SELECT (SELECT stage FROM organizations WHERE id = ?)", [id])
}

pub(super) fn set_stage(tx: &Tx, id: OrganizationId, stage: Option<Stage>) -> Result<()> {
    tx.run("UPDATE organizations SET stage = ? WHERE id = ?", (stage, id)).map(drop)
}

pub(super) fn begin(scope: &Scope, directory: &Arc<Directory>) -> Result<()> {
    directory.remove(scope)?;
    // A sandbox gives its well-known keys to a new organization at its next start.
    let sql = "DELETE FROM credentials WHERE organization_id = ? AND revoked_at IS NULL";
    scope.run(sql, [scope.org])?;
    set_stage(scope, scope.org, Some(Stage::Erasing))
}

/// The organizations of which the file has only a part.
pub fn partial(tx: &Tx) -> Result<Vec<OrganizationId>> {
    tx.values("SELECT id FROM organizations WHERE stage IN ('importing', 'erasing')", [])
}

/// Deletes what there is of them in one go, for a copy that is to be audited.
pub fn delete_partial(tx: &Tx) -> Result<()> {
    let all = [&tables::RULES[..], &tables::ACTIVITY].concat();
    partial(tx)?.into_iter().try_for_each(|id| tables::empty(tx, &all, id))
}

/// Deletes an organization's rows. Others have the writer for at least half of the time.
pub(super) async fn finish(db: &Db, id: OrganizationId) -> Result<()> {
    let mut walk = db.read(|tx| Walk::start(tx, id, Order::ForDeleting))?;
    loop {
        let started = Instant::now();
        match db.scan(|tx| walk.next(tx))? {
            Some(stretch) if stretch.is_empty() => {}
            Some(stretch) => db.write(move |tx| stretch.delete(tx)).await?,
            None => break,
        }
        tokio::time::sleep(started.elapsed()).await;
    }
    let sql = "UPDATE organizations SET stage = 'erased', name = '', storage_used_bytes = 0
               WHERE id = ?";
    db.write(move |tx| tx.run(sql, [id]).and_then(|_| db::note_erasure(tx))).await
}
