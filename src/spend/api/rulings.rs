//! The routes by which the owner rules on an authorization.

use serde::Deserialize;
use utoipa::ToSchema;

use crate::accounts::Role::Owner;
use crate::accounts::Scope;
use crate::error::{Code, Result};
use crate::http::{Call, Reply, Route};
use crate::idempotency::{Answer, OPTIONAL_KEY};
use crate::spend::rules::{Authorization, Fields};
use crate::spend::service::rulings;
use crate::spend::wire::Shown;
use crate::value::id::AuthorizationId;
use crate::value::{Figure, FreeForm, Prose};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Rejection {
    /// Shown to the agent.
    reason: Option<Prose>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Information {
    /// Just what was `missing`, nested like the request.
    #[schema(value_type = Fields)]
    terms: FreeForm,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Reconciliation {
    /// What was really spent.
    amount_minor: Figure,
}

pub fn routes() -> impl Iterator<Item = Route> {
    [
        Route::new(
            "POST /api/v1/authorizations/{id}/approve",
            "approve",
            "Approve",
            &[Owner],
            approve,
        )
        .explained("Decides again on present state. A hard limit still denies it.")
        .refuses(&[Code::AuthorizationNotPending]),
        Route::new("POST /api/v1/authorizations/{id}/reject", "reject", "Reject", &[Owner], reject)
            .takes::<Rejection>(r#"{"reason": "Not this quarter"}"#)
            .refuses(&[Code::AuthorizationNotPending]),
        Route::new("POST /api/v1/authorizations/{id}/answer", "answer", "Answer", &[Owner], answer)
            .explained(
                "The agent's next binding of the same request, within 24 hours, gets these terms.",
            )
            .takes::<Information>(r#"{"terms": {"merchant": "Amazon"}}"#)
            .refuses(&[Code::AuthorizationNotPending]),
        Route::new(
            "POST /api/v1/authorizations/{id}/reconcile",
            "reconcile",
            "Reconcile",
            &[Owner],
            reconcile,
        )
        .explained("Budgets follow, even past their limits. The status and outcome stay.")
        .takes::<Reconciliation>(r#"{"amount_minor": 1500}"#)
        .refuses(&[Code::AuthorizationNotSettled]),
    ]
    .into_iter()
    .map(|route| route.keyed(&OPTIONAL_KEY).answers::<Shown>(200))
}

async fn rule(
    call: &Call,
    ruling: impl FnOnce(&Scope, AuthorizationId) -> Result<Authorization> + Send + 'static,
) -> Result<Reply> {
    let id = call.path_id()?;
    call.write(move |scope| Ok(Answer::ok(&ruling(scope, id)?)?.about(id.0))).await
}

async fn approve(call: &Call) -> Result<Reply> {
    call.bodiless()?;
    rule(call, rulings::approve).await
}

async fn reject(call: &Call) -> Result<Reply> {
    let Rejection { reason } = call.body()?;
    rule(call, |scope, id| rulings::reject(scope, id, reason.map(|reason| reason.0))).await
}

async fn answer(call: &Call) -> Result<Reply> {
    let Information { terms } = call.body()?;
    rule(call, move |scope, id| rulings::answer(scope, id, &terms.0)).await
}

async fn reconcile(call: &Call) -> Result<Reply> {
    let Reconciliation { amount_minor } = call.body()?;
    rule(call, move |scope, id| rulings::reconcile(scope, id, amount_minor.0)).await
}
