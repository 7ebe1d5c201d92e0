//! What people can do to a purchase that waits: approve, reject and answer.

use super::{authority, binding, save, thresholds};
use crate::service::spend::rules::{
    Authority, Authorization, Decision, Reason, ReasonCode, Ruling, RulingAction, Status, decide,
};
use crate::service::spend::store::{answers, authorizations};
use crate::service::{Code, EventType, Result, Scope};
use crate::value::{AuthorizationId, FreeForm};

/// The first ruling that ends the wait wins: after it, the status is one that no other takes.
fn awaiting(
    scope: &Scope,
    id: AuthorizationId,
    takes: fn(Status) -> bool,
) -> Result<Authorization> {
    let waiting = authorizations::current(scope, id)?;
    if takes(waiting.status) {
        return Ok(waiting);
    }
    let in_words = |ruling: &Ruling| {
        let done = match ruling.action {
            RulingAction::Approve => "approved",
            RulingAction::Reject => "rejected",
            RulingAction::Answer => "answered",
            RulingAction::Reconcile => return None,
        };
        Some(format!("This purchase was already {done} by {}.", ruling.actor.as_ref()?))
    };
    let last = waiting.review.rulings.iter().rev().find_map(in_words);
    let message = waiting.ruled_at.and(last).unwrap_or_else(|| {
        format!("This purchase is not waiting for that: its status is {}.", waiting.status)
    });
    Err(waiting.refusal(Code::AuthorizationNotPending).saying(message))
}

pub(super) fn ruling(scope: &Scope, action: RulingAction, note: Option<String>) -> Ruling {
    Ruling { action, actor: scope.caller.cloned(), note, at: scope.now, amount_minor: None }
}

/// With no caller, it is `semel check` that approves, in the place of everyone who must.
pub fn approve(scope: &Scope, id: AuthorizationId, note: Option<String>) -> Result<Authorization> {
    let mut pending = awaiting(scope, id, |status| status == Status::PendingApproval)?;
    let (authority, _) = authority::load(scope, pending.agent, &pending.terms)?;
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
        return decide_again(scope, pending, authority);
    }
    save(scope, EventType::AuthorizationPartlyApproved, &pending)?;
    Ok(pending)
}

/// Decides on present state, waiving only the need for approval. People have seen this purchase, so
/// it is no part of a split amount.
fn decide_again(
    scope: &Scope,
    mut pending: Authorization,
    authority: Authority,
) -> Result<Authorization> {
    let assessment = decide(&pending.terms, &authority, scope.now);
    pending.policy_version = authority.own.of.policy_version;
    authorizations::set_other_budgets(scope, &mut pending, authority.other_budgets())?;
    let reasons = despite_approval(assessment.reasons, &assessment.missing);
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
    save(scope, EventType::AuthorizationApproved, &active)?;
    thresholds::check(scope, to_warn_of)?;
    Ok(active)
}

/// Of all that stands in a purchase's way, what no approval waives.
fn despite_approval(mut reasons: Vec<Reason>, missing: &[String]) -> Vec<Reason> {
    reasons.retain(|reason| reason.code.decision() == Decision::Denied);
    if !missing.is_empty() {
        reasons.push(ReasonCode::TermsMissing.because("The policy now needs terms that it lacks."));
    }
    reasons
}

/// An authorization for its reader. One that waits for approval says what approving would do now.
pub fn as_read(scope: &Scope, mut read: Authorization) -> Authorization {
    // If its budgets cannot be loaded, an approval is refused and says why.
    if read.status == Status::PendingApproval
        && let Ok((authority, _)) = authority::load(scope, read.agent, &read.terms)
    {
        let assessment = decide(&read.terms, &authority, scope.now);
        read.review.approvals_required = Some(authority.approvals_required());
        read.review.denial_reasons = despite_approval(assessment.reasons, &assessment.missing);
    }
    read.seen_by(scope.actor)
}

/// Denies a request for approval, or a question.
pub fn reject(scope: &Scope, id: AuthorizationId, why: Option<String>) -> Result<Authorization> {
    let mut waiting = awaiting(scope, id, Status::is_waiting)?;
    let who = scope.caller.map_or("the owner".to_owned(), ToString::to_string);
    let message = why.clone().unwrap_or_else(|| format!("It was rejected by {who}."));
    let reason = ReasonCode::RejectedByOwner.because(message).with("rejected_by", scope.caller);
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
