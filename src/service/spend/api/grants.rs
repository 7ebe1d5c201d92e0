//! The routes for tasks, envelopes and delegations: one set, under three names.

use super::versions;
use crate::service::accounts::Role::{Agent, Owner};
use crate::service::idempotency::{OPTIONAL_KEY, REVOCATION};
use crate::service::spend::rules::{GrantKind, GrantStatus};
use crate::service::spend::service::grant_edits::GrantChange;
use crate::service::spend::service::grants::NewGrant;
use crate::service::spend::service::{grant_edits, grant_views, grants};
use crate::service::spend::wire::ShownGrant;
use crate::service::spend::{Warning, store, warn_of_currency};
use crate::service::{Answer, Call, Code, Priority, Reply, Result, Role, Route};

macro_rules! routes_for {
    ($kind:expr, $name:literal, $one:literal, $many:literal, $makers:expr, $example:literal) => {{
        const MAKERS: &[Role] = $makers;
        [
            Route::new(concat!("POST /api/v1/", $many), MAKERS, async |call| {
                create(call, $kind).await
            })
            .named(concat!("make_", $name), concat!("Make ", $one))
            .keyed(&OPTIONAL_KEY)
            .takes::<NewGrant>($example)
            .answers::<ShownGrant>(201)
            .may_list::<Warning>("warnings")
            .refuses(&[Code::NotFound, Code::AgentRevoked, Code::GrantInactive]),
            Route::new(concat!("GET /api/v1/", $many), &[Owner, Agent], async |call| {
                list(call, $kind).await
            })
            .named(concat!("list_", $many), concat!("List ", $many))
            .query::<GrantStatus>("status", "Only those that have this status now.")
            .pages::<ShownGrant>(),
            Route::new(concat!("GET /api/v1/", $many, "/{id}"), &[Owner, Agent], async |call| {
                get(call, $kind)
            })
            .named(concat!("get_", $name), concat!("Get ", $one))
            .versioned()
            .answers::<ShownGrant>(200),
            Route::new(concat!("PATCH /api/v1/", $many, "/{id}"), MAKERS, async |call| {
                change(call, $kind).await
            })
            .named(concat!("change_", $name), concat!("Change ", $one))
            .priority(Priority::Correction)
            .versioned()
            .explained("Its id and its totals stay. An agent can change only what it made.")
            .keyed(&OPTIONAL_KEY)
            .takes::<GrantChange>(r#"{"amount_minor": 300000}"#)
            .answers::<ShownGrant>(200)
            .refuses(&[Code::AgentRevoked, Code::GrantInactive, Code::BudgetChanged])
            .refuses(&[Code::StorageQuotaReached]),
            Route::new(concat!("POST /api/v1/", $many, "/{id}/revoke"), MAKERS, async |call| {
                revoke(call, $kind).await
            })
            .named(concat!("revoke_", $name), concat!("Revoke ", $one))
            .priority(Priority::Ending)
            .explained("Stops all below it and cancels what is open. What was spent stays spent.")
            .keyed(&REVOCATION)
            .answers::<ShownGrant>(200),
        ]
    }};
}

pub fn routes() -> impl Iterator<Item = Route> {
    let envelopes = routes_for! {
        GrantKind::Envelope, "envelope", "an envelope", "envelopes", &[Owner],
        r#"{"name": "Office", "amount_minor": 200000, "period": "month"}"#
    };
    let tasks = routes_for! {
        GrantKind::Task, "task", "a task", "tasks", &[Owner, Agent],
        r#"{"name": "Buy a monitor", "amount_minor": 40000}"#
    };
    let delegations = routes_for! {
        GrantKind::Delegation, "delegation", "a delegation", "delegations", &[Owner, Agent],
        r#"{"name": "Cables", "amount_minor": 5000, "agent_id": "agt_1a2f7c90e4b35d18"}"#
    };
    [envelopes, tasks, delegations].into_iter().flatten()
}

async fn create(call: &Call, kind: GrantKind) -> Result<Reply> {
    let new = call.body()?;
    call.write(move |scope| {
        let (id, grant) = grants::create(scope, kind, new)?;
        let answer = Answer::created(&grant)?.about(id.number);
        Ok(warn_of_currency(answer, "currency", &grant.bounds.currency))
    })
    .await
}

fn get(call: &Call, kind: GrantKind) -> Result<Reply> {
    let shown = call.show(|scope| grants::get(scope, kind.id(call.path_text())?))?;
    Ok(versions::tagged(shown, "version"))
}

async fn list(call: &Call, kind: GrantKind) -> Result<Reply> {
    let status = call.query("status")?;
    call.page(move |scope, window| {
        let agent =
            scope.actor.agent().map(|agent| store::agents::find_despite_damage(scope, agent));
        let policy_envelope = agent.transpose()?.and_then(|agent| agent.policy.envelope_id);
        store::grants::list(scope, kind, status, policy_envelope, window, |grant| {
            grant_views::show(scope, grant)
        })
    })
    .await
}

async fn change(call: &Call, kind: GrantKind) -> Result<Reply> {
    let id = kind.id(call.path_text())?;
    let (change, expected) = (call.body()?, versions::expected(call));
    let written = call.write(move |scope| {
        Ok(Answer::ok(&grant_edits::change(scope, id, change, expected)?)?.about(id.number))
    });
    Ok(versions::tagged(written.await?, "version"))
}

async fn revoke(call: &Call, kind: GrantKind) -> Result<Reply> {
    let id = kind.id(call.path_text())?;
    call.bodiless()?;
    call.write(move |scope| Ok(Answer::ok(&grants::revoke(scope, id)?)?.about(id.number))).await
}
