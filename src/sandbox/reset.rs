//! The routes that forget an organization's activity, or the organization.

use std::sync::Arc;

use serde::Serialize;
use utoipa::ToSchema;

use super::State;
use super::state::OrganizationState;
use crate::service::accounts::Role::Owner;
use crate::service::events::log;
use crate::service::{Answer, Call, Directory, Reply, Result, Route, Scope};
use crate::value::OrganizationId;

/// Each table stands before those that it refers to.
const ACTIVITY: [&str; 19] = [
    "revocations",
    "idempotency_keys",
    "transactions",
    "outcomes",
    "answers",
    "entries",
    "budget_authorizations",
    "authorizations",
    "thresholds",
    "ledgers",
    "reservations",
    "signals",
    "parts",
    "part_sums",
    "denials",
    "orders",
    "quotes",
    "webhook_attempts",
    "webhook_retries",
];

/// What a reset keeps, besides the credentials. Of the grants, it keeps only the envelopes that
/// policies name.
const SET_UP: [&str; 5] = ["grants", "webhooks", "services", "policies", "agents"];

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
             services, webhooks and upstreams.",
            )
            .answers::<Forgotten>(200),
        Route::new("DELETE /_sandbox/organization", &[Owner], remove)
            .named("remove_organization", "Remove the organization")
            .answers::<Forgotten>(200),
    ]
}

async fn reset(call: &Call) -> Result<Reply> {
    let state = OrganizationState::of(call)?;
    forget(call, move |scope| {
        forget_activity(scope)?;
        scope.on_commit(move || state.reset());
        let sql = "UPDATE webhooks SET cursor = ? WHERE organization_id = ?";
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
    directory.remove(scope, || empty(scope, &SET_UP))
}

fn forget_activity(scope: &Scope) -> Result<()> {
    scope.flush()?;
    empty(scope, &ACTIVITY)?;
    scope.run(
        "DELETE FROM grants WHERE organization_id = ?1 AND printf('env_%016x', id) NOT IN (
             SELECT coalesce(iif(json_valid(policy), policy ->> 'envelope_id', NULL), '')
             FROM agents a JOIN policies ON agent_id = a.id AND version = policy_version
             WHERE a.organization_id = ?1)",
        [scope.org],
    )?;
    log::forget(scope)?;
    // Now, and not at the commit: an older request may be next in this very batch.
    scope.organization.begin_epoch();
    let organization = scope.organization.clone();
    scope.on_commit(move || organization.news.wake_all());
    Ok(())
}

fn empty(scope: &Scope, tables: &[&str]) -> Result<()> {
    tables.iter().try_for_each(|table| {
        scope.run(&format!("DELETE FROM {table} WHERE organization_id = ?"), [scope.org]).map(drop)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_table_is_overlooked() {
        let elsewhere = ["installation", "probe", "organizations", "credentials", "events"];
        let mut known = [&ACTIVITY[..], &SET_UP, &elsewhere].concat();
        let definitions = include_str!("../../schema.sql").split("CREATE TABLE ").skip(1);
        let mut tables = Vec::from_iter(definitions.filter_map(|table| table.split(' ').next()));
        known.sort_unstable();
        tables.sort_unstable();
        assert_eq!(known, tables);
    }
}
