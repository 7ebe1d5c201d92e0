//! The routes by which people rule on an authorization, correct what was spent, and redact it.

use serde::Deserialize;
use utoipa::ToSchema;

use crate::service::accounts::Role::{Approver, Owner};
use crate::service::idempotency::{Keying, OPTIONAL_KEY};
use crate::service::spend::rules::{Authorization, Fields};
use crate::service::spend::service::corrections::{NewRefund, Reconciliation, Refund};
use crate::service::spend::service::{corrections, redacting, rulings};
use crate::service::spend::store::authorizations;
use crate::service::spend::wire::Shown;
use crate::service::{Answer, Call, Code, Priority, Reply, Result, Route, Scope, redaction};
use crate::value::{AuthorizationId, FreeForm, Prose};

/// A second approver who happens on the first one's key must not get a replay, and take it for an
/// approval of their own.
static APPROVE: Keying = Keying { is_personal: true, ..OPTIONAL_KEY };

static REFUND: Keying = Keying {
    demand: |_| Some("An Idempotency-Key header is required for a refund."),
    ..OPTIONAL_KEY
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Approval {
    /// Kept in `rulings`, which the agent sees too.
    note: Option<Prose>,
}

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

pub fn routes() -> [Route; 6] {
    [
        Route::new("POST /api/v1/authorizations/{id}/approve", &[Owner, Approver], approve)
            .named("approve", "Approve")
            .explained(
                "The last approval that the policy requires decides again on present state. A hard \
             limit still denies it.",
            )
            .keyed(&APPROVE)
            .takes::<Approval>(r#"{"note": "Agreed in the budget meeting"}"#)
            .answers::<Shown>(200)
            .refuses(&[Code::AuthorizationNotPending, Code::AlreadyApproved]),
        Route::new("POST /api/v1/authorizations/{id}/reject", &[Owner, Approver], reject)
            .named("reject", "Reject")
            .priority(Priority::Ending)
            .explained("Denies a request for approval, or a question.")
            .keyed(&OPTIONAL_KEY)
            .takes::<Rejection>(r#"{"reason": "Not this quarter"}"#)
            .answers::<Shown>(200)
            .refuses(&[Code::AuthorizationNotPending]),
        Route::new("POST /api/v1/authorizations/{id}/answer", &[Owner, Approver], answer)
            .named("answer", "Answer")
            .explained(
                "The agent's next binding of the same request, within 24 hours, gets these terms.",
            )
            .keyed(&OPTIONAL_KEY)
            .takes::<Information>(r#"{"terms": {"merchant": "Amazon"}}"#)
            .answers::<Shown>(200)
            .refuses(&[Code::AuthorizationNotPending]),
        Route::new("POST /api/v1/authorizations/{id}/reconcile", &[Owner], reconcile)
            .named("reconcile", "Reconcile")
            .priority(Priority::Correction)
            .explained(
                "Budgets follow, even past their limits, and money that was held unreported is \
             settled. The status and outcome stay.",
            )
            .keyed(&OPTIONAL_KEY)
            .takes::<Reconciliation>(r#"{"amount_minor": 1500}"#)
            .answers::<Shown>(200)
            .refuses(&[Code::AuthorizationNotSettled, Code::SpentChanged]),
        Route::new("POST /api/v1/authorizations/{id}/refunds", &[Owner], refund)
            .named("refund", "Record a refund")
            .priority(Priority::Correction)
            .explained("The money is freed in the periods in which it was bound.")
            .keyed(&REFUND)
            .takes::<NewRefund>(r#"{"amount_minor": 500, "reason": "One cable came broken"}"#)
            .answers::<Refund>(201)
            .refuses(&[Code::AuthorizationNotSettled, Code::RefundExceedsSpent]),
        Route::new("POST /api/v1/authorizations/{id}/redact", &[Owner], redact)
            .named("redact_authorization", "Erase an authorization's personal data")
            .priority(Priority::Correction)
            .explained(redaction::EXPLANATION)
            .answers::<Shown>(200)
            .answers::<Shown>(202)
            .refuses(&[Code::NotEnded]),
    ]
}

async fn rule(
    call: &Call,
    ruling: impl FnOnce(&Scope, AuthorizationId) -> Result<Authorization> + Send + 'static,
) -> Result<Reply> {
    let id = call.path_id()?;
    call.write(move |scope| Ok(Answer::ok(&ruling(scope, id)?.seen_by(scope.actor))?.about(id.0)))
        .await
}

async fn approve(call: &Call) -> Result<Reply> {
    let Approval { note } = call.body()?;
    rule(call, |scope, id| rulings::approve(scope, id, note.map(|note| note.0))).await
}

async fn reject(call: &Call) -> Result<Reply> {
    let Rejection { reason } = call.body()?;
    rule(call, |scope, id| rulings::reject(scope, id, reason.map(|reason| reason.0))).await
}

async fn answer(call: &Call) -> Result<Reply> {
    let Information { terms } = call.body()?;
    rule(call, move |scope, id| rulings::answer(scope, id, terms)).await
}

async fn reconcile(call: &Call) -> Result<Reply> {
    let new = call.body()?;
    rule(call, move |scope, id| corrections::reconcile(scope, id, new)).await
}

async fn redact(call: &Call) -> Result<Reply> {
    let id = call.path_id()?;
    call.bodiless()?;
    let read = |scope: &Scope| authorizations::current(scope, id);
    let ended = call.read(read)?;
    ended.ensure_ended()?;
    redacting::redaction(&ended).answer(call, read).await
}

async fn refund(call: &Call) -> Result<Reply> {
    let id = call.path_id()?;
    let new = call.body()?;
    call.write(move |scope| Ok(Answer::created(&corrections::refund(scope, id, new)?)?.about(id.0)))
        .await
}
