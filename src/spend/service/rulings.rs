//! What people can do to a purchase: approve, reject, answer and reconcile.

use super::{authority, binding, ending, save, set_spent, thresholds};
use crate::accounts::Scope;
use crate::error::{Code, Result};
use crate::events::EventType;
use crate::spend::rules::{
    Authority, Authorization, Decision, Reason, ReasonCode, Ruling, RulingAction, Status, decide,
};
use crate::spend::store::entries::{Cause, EntryKind};
use crate::spend::store::parts::{self, Parts};
use crate::spend::store::{answers, authorizations};
use crate::value::FreeForm;
use crate::value::id::AuthorizationId;

/// The first ruling that ends the wait wins: after it, the status is one that no other takes.
fn awaiting(
    scope: &Scope,
    id: AuthorizationId,
    takes: fn(Status) -> bool,
) -> Result<Authorization> {
    let waiting = authorizations::current(scope, id)?;
    if takes(waiting.status) {
        Ok(waiting)
    } else {
        Err(waiting.refusal(Code::AuthorizationNotPending))
    }
}

fn ruling(scope: &Scope, action: RulingAction, note: Option<String>) -> Ruling {
    Ruling { action, actor: scope.caller.cloned(), note, at: scope.now }
}

/// With no caller, it is `semel check` that approves, in the place of everyone who must.
pub fn approve(scope: &Scope, id: AuthorizationId, note: Option<String>) -> Result<Authorization> {
    let mut pending = awaiting(scope, id, |status| status == Status::PendingApproval)?;
    let (authority, parts) = authority::load(scope, pending.agent, &pending.terms)?;
    let required = authority.approvals_required();
    let mut approvers = pending.review.approvers();
    let is_new = scope.caller.is_none_or(|caller| approvers.insert(caller.person()));
    let is_enough = scope.caller.is_none() || approvers.len() as i64 >= required;
    // A repeat does finish it, if the policy has come to ask for no more than it has.
    if !is_new && !is_enough {
        return Err(pending.refusal(Code::AlreadyApproved).with("approvals_required", required));
    }
    pending.review.approvals_required = Some(required);
    if is_new {
        pending.review.add(ruling(scope, RulingAction::Approve, note));
    }
    if is_enough {
        return decide_again(scope, pending, authority, parts);
    }
    save(scope, EventType::AuthorizationPartlyApproved, &pending)?;
    Ok(pending)
}

/// Decides on present state, waiving only the need for approval.
fn decide_again(
    scope: &Scope,
    mut pending: Authorization,
    authority: Authority,
    parts: Parts,
) -> Result<Authorization> {
    let assessment = decide(&pending.terms, &authority, scope.now);
    pending.policy_version = authority.own.of.policy_version;
    authorizations::set_other_budgets(scope, &mut pending, authority.other_budgets())?;
    let mut reasons = assessment.reasons;
    reasons.retain(|reason| reason.code.decision() == Decision::Denied);
    if !assessment.missing.is_empty() {
        reasons.push(ReasonCode::TermsMissing.because("The policy now needs terms that it lacks."));
    }
    if !reasons.is_empty() {
        let pending = Authorization { missing: assessment.missing, ..pending };
        return deny(scope, EventType::AuthorizationDenied, pending, reasons);
    }
    let mut active = Authorization {
        decision: Decision::Authorized,
        status: Status::Active,
        expires_at: Some(assessment.expires_at),
        ruled_at: Some(scope.now),
        reasons,
        ..pending
    };
    let to_warn_of = binding::reserve(scope, &mut active, authority)?;
    parts::record(scope, parts, &active)?;
    save(scope, EventType::AuthorizationApproved, &active)?;
    thresholds::check(scope, to_warn_of)?;
    Ok(active)
}

/// Denies a request for approval, or a question.
pub fn reject(scope: &Scope, id: AuthorizationId, why: Option<String>) -> Result<Authorization> {
    let mut waiting = awaiting(scope, id, Status::is_waiting)?;
    let reason =
        ReasonCode::RejectedByOwner.because(why.as_deref().unwrap_or("The owner rejected it."));
    waiting.review.add(ruling(scope, RulingAction::Reject, why));
    deny(scope, EventType::AuthorizationRejected, waiting, vec![reason])
}

fn deny(
    scope: &Scope,
    event: EventType,
    waiting: Authorization,
    reasons: Vec<Reason>,
) -> Result<Authorization> {
    let denied = Authorization {
        decision: Decision::Denied,
        status: Status::Denied,
        expires_at: None,
        ruled_at: Some(scope.now),
        reasons,
        ..waiting
    };
    save(scope, event, &denied)?;
    Ok(denied)
}

pub fn answer(scope: &Scope, id: AuthorizationId, given: FreeForm) -> Result<Authorization> {
    let mut asked = awaiting(scope, id, |status| status == Status::NeedsInformation)?;
    // What would be refused in the agent's next request is refused now, while the owner can fix it.
    let merged = (asked.terms.answered(&asked.missing, &given.0))
        .and_then(|merged| authority::priced(scope, merged))
        .map_err(|refusal| refusal.within("terms"))?;
    authority::load(scope, asked.agent, &merged)?;
    answers::insert(scope, &asked, &merged)?;
    asked.review.answer = Some(given);
    asked.review.add(ruling(scope, RulingAction::Answer, None));
    let answered = Authorization {
        status: Status::Answered,
        expires_at: None,
        ruled_at: Some(scope.now),
        ..asked
    };
    save(scope, EventType::AuthorizationAnswered, &answered)?;
    Ok(answered)
}

/// Sets what was really spent. Budgets follow, even past their limits.
pub fn reconcile(
    scope: &Scope,
    id: AuthorizationId,
    spent_minor: i64,
    note: Option<String>,
) -> Result<Authorization> {
    let mut ended = ending::with_expiry_recorded(scope, id)?;
    let cause = Cause { note, ..Cause::new(EntryKind::Reconciliation, scope.now) };
    set_spent(scope, &mut ended, spent_minor, &cause)?;
    ended.reconciled_at = Some(scope.now);
    ended.review.add(ruling(scope, RulingAction::Reconcile, cause.note));
    save(scope, EventType::AuthorizationReconciled, &ended)?;
    thresholds::check(scope, ended.budgets())?;
    Ok(ended)
}
