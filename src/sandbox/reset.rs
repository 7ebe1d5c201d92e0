//! The routes that forget an organization's activity, or the organization.

use std::sync::Arc;

use serde::Serialize;
use utoipa::ToSchema;

use super::State;
use super::state::OrganizationState;
use crate::service::accounts::Role::Owner;
use crate::service::db::tables;
use crate::service::events::log;
use crate::service::{Answer, Call, Directory, Reply, Result, Route, Scope};
use crate::value::OrganizationId;

#[derive(Serialize, ToSchema)]
struct Forgotten {
    organization_id: OrganizationId,
}

pub fn routes() -> [Route; 2] {
    [
        Route::new("POST /_sandbox/reset", &[Owner], reset)
            .named("forget_all_activity", "Forget all activity")
            .explained(
                "Keeps the clock, credentials, agents, policies and the envelopes that they name, \
             services, webhooks and upstreams. An organization from a setup file goes back to that.",
            )
            .answers::<Forgotten>(200),
        Route::new("DELETE /_sandbox/organization", &[Owner], remove)
            .named("remove_organization", "Remove the organization")
            .answers::<Forgotten>(200),
    ]
}

async fn reset(call: &Call) -> Result<Reply> {
    let (state, directory) = (OrganizationState::of(call)?, call.context.directory.clone());
    forget(call, move |scope| {
        forget_activity(scope)?;
        state.setup.iter().try_for_each(|setup| setup.install(scope, &directory))?;
        scope.on_commit(move || state.reset());
        let sql = "UPDATE webhooks SET cursor = ?, paused_until = NULL, disabled_at = NULL
                   WHERE organization_id = ?";
        scope.run(sql, (log::latest(scope)?, scope.org)).map(drop)
    })
    .await
}

async fn remove(call: &Call) -> Result<Reply> {
    let directory = call.context.directory.clone();
    let state = State::of(call)?;
    forget(call, move |scope| {
        let id = scope.org;
        scope.on_commit(move || state.remove(id));
        delete_organization(scope, &directory)
    })
    .await
}

async fn forget(
    call: &Call,
    delete: impl FnOnce(&Scope) -> Result<()> + Send + 'static,
) -> Result<Reply> {
    call.bodiless()?;
    call.write(move |scope| {
        delete(scope)?;
        Answer::ok(&Forgotten { organization_id: scope.org })
    })
    .await
}

/// Deletes all of an organization's rows.
pub fn delete_organization(scope: &Scope, directory: &Arc<Directory>) -> Result<()> {
    forget_activity(scope)?;
    directory.remove(scope)?;
    tables::empty(scope, &tables::RULES, scope.org)?;
    scope.run("DELETE FROM organizations WHERE id = ?", [scope.org]).map(drop)
}

fn forget_activity(scope: &Scope) -> Result<()> {
    log::forget(scope)?;
    tables::empty(scope, &tables::ACTIVITY, scope.org)?;
    scope.run(
        "DELETE FROM grants WHERE organization_id = ?1 AND printf('env_%016x', id) NOT IN (
             SELECT coalesce(iif(json_valid(policy), policy ->> 'envelope_id', NULL), '')
             FROM agents a JOIN policies ON agent_id = a.id AND version = policy_version
             WHERE a.organization_id = ?1)",
        [scope.org],
    )?;
    // Now, and not at the commit: an older request may be next in this very batch.
    scope.organization.begin_epoch();
    let organization = scope.organization.clone();
    scope.on_commit(move || organization.news.wake_all());
    Ok(())
}
