//! Decides a request, as a dry run or for good.

use sha2::{Digest, Sha256};

use super::{announce, authority, signals, thresholds};
use crate::service::idempotency::Key;
use crate::service::spend::proof;
use crate::service::spend::rules::{
    Authority, Authorization, OnExpiry, Review, Status, Terms, decide,
};
use crate::service::spend::store::parts::Parts;
use crate::service::spend::store::{answers, authorizations, ledgers, parts};
use crate::service::{Answer, Code, EventType, Result, Scope, invariant};
use crate::value::{AgentId, AuthorizationId, Timestamp, id};

/// A decision that has changed nothing yet.
struct Draft {
    authorization: Authorization,
    authority: Authority,
    parts: Vec<Parts>,
    /// The owner's answer that it rests on.
    answer: Option<AuthorizationId>,
}

pub fn dry_run(scope: &Scope, terms: Terms) -> Result<Authorization> {
    Ok(draft(scope, terms)?.authorization)
}

/// Gives the authorization, and the answer that shows it.
pub fn bind(scope: &Scope, terms: Terms, key: Option<Key>) -> Result<(Authorization, Answer)> {
    let Draft { mut authorization, authority, parts, answer } = draft(scope, terms)?;
    authorization.idempotency_key = key.map(|key| key.as_str().to_owned());
    let splits = authority.splits();
    if let Some(answer) = answer {
        answers::delete(scope, answer)?;
    }
    let to_warn_of = match authorization.status {
        Status::Active => reserve(scope, &mut authorization, authority)?,
        _ => Vec::new(),
    };
    authorizations::insert(scope, &authorization)?;
    let shown = announce(scope, EventType::AuthorizationDecided, &authorization)?;
    if authorization.status == Status::PendingApproval {
        announce(scope, EventType::AuthorizationApprovalRequired, &authorization)?;
    }
    thresholds::check(scope, to_warn_of)?;
    signals::wording(scope, &authorization)?;
    for ((share, mut parts), is_split) in authorization.terms.shares().iter().zip(parts).zip(splits)
    {
        if is_split {
            signals::splitting(scope, &authorization, share.merchant, &mut parts)?;
        }
        parts::record(scope, parts, &authorization, share)?;
    }
    Ok((authorization, shown))
}

/// Holds an active authorization's money in every budget that it touches. Gives the budgets that
/// are now at their `warn_at_percent`.
pub(super) fn reserve(
    scope: &Scope,
    active: &mut Authorization,
    authority: Authority,
) -> Result<Vec<i64>> {
    active.bound_day = Some(ledgers::today(scope));
    active.charged = authority.asks_to(OnExpiry::Charge);
    active.holds = authority.asks_to(OnExpiry::Hold);
    active.reserved_until =
        if active.holds && !active.charged { Some(Timestamp::NEVER) } else { active.expires_at };
    active.proof = proof::sign(scope, active)?;
    let held = active.reservation().ok_or(Code::Internal)?;
    let currency = active.currency();
    let to_warn_of = authority.budgets_to_warn_of(held.amount_minor);
    authority.into_ledgers().try_for_each(|ledger| {
        // Otherwise the money would count in other totals than those that it was checked against.
        invariant(ledger.totals.day == held.bound_day && ledger.currency == currency, || {
            format!("budget {:016x} is on another day or in another currency", ledger.budget)
        })?;
        ledgers::reserve(scope, ledger, held)
    })?;
    Ok(to_warn_of)
}

fn draft(scope: &Scope, terms: Terms) -> Result<Draft> {
    let agent = scope.actor.agent().ok_or(Code::Forbidden)?;
    let mut terms = authority::priced(scope, terms)?;
    let judge = |terms: &Terms| -> Result<_> {
        let (authority, parts) = authority::load(scope, agent, terms)?;
        Ok((decide(terms, &authority, scope.now), authority, parts))
    };
    let (mut assessment, mut authority, mut parts) = judge(&terms)?;
    let question = (!assessment.missing.is_empty()).then(|| question(agent, &terms)).transpose()?;
    let mut answer = None;
    if let Some((id, merged)) =
        question.map(|asked| answers::find(scope, asked)).transpose()?.flatten()
    {
        (answer, terms) = (Some(id), merged.with_ttl_of(&terms));
        (assessment, authority, parts) = judge(&terms)?;
    }

    terms.settle_currency(&assessment.currency);
    let status = Status::after(assessment.decision);
    let wait_seconds = authority.own.of.policy.approval_wait_seconds.0;
    let review = Review {
        approvals_required: (status == Status::PendingApproval)
            .then(|| authority.approvals_required()),
        held_reasons: if status.is_waiting() { assessment.reasons.clone() } else { Vec::new() },
        ..Review::default()
    };
    let authorization = Authorization {
        id: AuthorizationId(id::next()),
        agent,
        policy_version: authority.own.of.policy_version,
        decision: assessment.decision,
        status,
        created_at: scope.now,
        expires_at: match status {
            Status::Active => Some(assessment.expires_at),
            _ => status.is_waiting().then(|| scope.now.plus_seconds(wait_seconds)),
        },
        ruled_at: None,
        reconciled_at: None,
        redacted_at: None,
        bound_day: None,
        charged: false,
        holds: false,
        reserved_until: None,
        unreported: false,
        other_budgets: authority.other_budgets(),
        spent_minor: 0,
        refunded_minor: 0,
        idempotency_key: None,
        review,
        question: question.filter(|_| status == Status::NeedsInformation),
        proof: None,
        terms,
        reasons: assessment.reasons,
        missing: assessment.missing,
        outcome: None,
    };
    Ok(Draft { authorization, authority, parts, answer })
}

fn question(agent: AgentId, terms: &Terms) -> Result<[u8; 32]> {
    Ok(Sha256::digest(serde_json_canonicalizer::to_vec(&(agent, terms.question()))?).into())
}
