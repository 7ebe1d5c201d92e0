//! What the owner can do to a purchase: approve, reject, answer and reconcile.

use super::{authority, binding, ending, save, set_spent};
use crate::accounts::Scope;
use crate::error::{Code, Result};
use crate::events::EventType;
use crate::spend::rules::{Authorization, Decision, Reason, ReasonCode, Status, decide};
use crate::spend::store::{answers, authorizations, parts};
use crate::value::Object;
use crate::value::id::AuthorizationId;

/// The first ruling wins: after it, nothing has the status that the next one needs.
fn awaiting(scope: &Scope, id: AuthorizationId, status: Status) -> Result<Authorization> {
    let waiting = authorizations::current(scope, id)?;
    if waiting.status != status {
        return Err(waiting.refusal(Code::AuthorizationNotPending));
    }
    Ok(Authorization { ruled_at: Some(scope.now), ..waiting })
}

/// Decides again on present state, waiving only the need for approval.
pub fn approve(scope: &Scope, id: AuthorizationId) -> Result<Authorization> {
    let mut pending = awaiting(scope, id, Status::PendingApproval)?;
    let (authority, parts) = authority::load(scope, pending.agent, &pending.terms)?;
    let ruling = decide(&pending.terms, &authority, scope.now);
    pending.policy_version = authority.own.of.policy_version;
    let mut reasons = ruling.reasons;
    reasons.retain(|reason| reason.code.decision() == Decision::Denied);
    if !ruling.missing.is_empty() {
        reasons.push(ReasonCode::TermsMissing.because("The policy now needs terms that it lacks."));
    }
    if !reasons.is_empty() {
        let pending = Authorization { missing: ruling.missing, ..pending };
        return deny(scope, EventType::AuthorizationDenied, pending, reasons);
    }
    let mut active = Authorization {
        decision: Decision::Authorized,
        status: Status::Active,
        expires_at: Some(ruling.expires_at),
        reasons,
        ..pending
    };
    binding::reserve(scope, &mut active, authority)?;
    parts::record(scope, parts, &active)?;
    save(scope, EventType::AuthorizationApproved, &active)?;
    Ok(active)
}

pub fn reject(scope: &Scope, id: AuthorizationId, why: Option<String>) -> Result<Authorization> {
    let pending = awaiting(scope, id, Status::PendingApproval)?;
    let why = why.unwrap_or_else(|| "The owner rejected it.".to_owned());
    let reasons = vec![ReasonCode::RejectedByOwner.because(why)];
    deny(scope, EventType::AuthorizationRejected, pending, reasons)
}

fn deny(
    scope: &Scope,
    event: EventType,
    pending: Authorization,
    reasons: Vec<Reason>,
) -> Result<Authorization> {
    let (decision, status) = (Decision::Denied, Status::Denied);
    let denied = Authorization { decision, status, expires_at: None, reasons, ..pending };
    save(scope, event, &denied)?;
    Ok(denied)
}

pub fn answer(scope: &Scope, id: AuthorizationId, given: &Object) -> Result<Authorization> {
    let mut asked = awaiting(scope, id, Status::NeedsInformation)?;
    // What would be refused in the agent's next request is refused now, while the owner can fix it.
    let merged = (asked.terms.answered(&asked.missing, given))
        .and_then(|merged| authority::priced(scope, merged))
        .map_err(|refusal| refusal.within("terms"))?;
    authority::load(scope, asked.agent, &merged)?;
    answers::insert(scope, &asked, &merged)?;
    (asked.status, asked.expires_at) = (Status::Answered, None);
    save(scope, EventType::AuthorizationAnswered, &asked)?;
    Ok(asked)
}

/// Sets what was really spent. Budgets follow, even past their limits.
pub fn reconcile(scope: &Scope, id: AuthorizationId, spent_minor: i64) -> Result<Authorization> {
    let mut ended = ending::with_expiry_recorded(scope, id)?;
    set_spent(scope, &mut ended, spent_minor)?;
    ended.reconciled_at = Some(scope.now);
    save(scope, EventType::AuthorizationReconciled, &ended)?;
    Ok(ended)
}
