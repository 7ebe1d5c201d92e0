//! The rules on what a client may send again.

use std::collections::{HashMap, HashSet};

use super::traffic::{Traffic, follows};
use super::{Finding, FindingCode};
use crate::check::history::{Decision, Refusal, RefusalKind, Standing};
use crate::check::{Exchange, RequestKind};
use crate::value::{Digest, KeyResult};

fn between(code: FindingCode, message: String, earlier: &Exchange, later: &Exchange) -> Finding {
    code.because(message).seen_in([earlier.request.id, later.request.id])
}

/// Whether the client sent `later` knowing of `earlier`, with no change by the owner between them.
fn repeats_in_vain(later: &Exchange, earlier: &Exchange) -> bool {
    follows(later, earlier)
        && later.restarts == earlier.restarts
        && later.owner_changes == earlier.owner_changes
}

/// A decision that the client heard, and then the same work under a new key, decided the same.
pub fn of_decisions(traffic: &Traffic) -> Vec<Finding> {
    let mut heard = HashMap::<Digest, (usize, &Exchange, Decision)>::new();
    let mut seen_ruled = HashSet::new();
    let mut last_freed_at = None;
    let mut findings = Vec::new();
    for (at, exchange) in traffic.exchanges().enumerate() {
        let request = &exchange.request;
        let Some(handling) = &exchange.handling else { continue };
        let standing = exchange.heard().and_then(|heard| heard.standing());
        if standing.is_some_and(|standing| standing != Standing::Waiting) {
            seen_ruled.extend(exchange.subject());
        }
        if handling.frees_money {
            last_freed_at = Some(at);
        }
        let Some(decision) = handling.decision().filter(|_| request.kind == RequestKind::Ask)
        else {
            continue;
        };
        if let Some(&(earlier_at, earlier, decided)) = heard.get(&request.work_digest)
            && handling.result == KeyResult::Fresh
            && decision == decided
            && repeats_in_vain(exchange, earlier)
        {
            // A client that comes back to the first request meant both.
            let is_followed_up = traffic.is_named_after(earlier, exchange)
                || earlier.subject().is_some_and(|subject| seen_ruled.contains(subject));
            let found = match decision {
                Decision::Granted => None,
                Decision::OverLimit if last_freed_at > Some(earlier_at) => None,
                Decision::OverLimit | Decision::Denied => {
                    Some((FindingCode::RetriedDenial, "was denied"))
                }
                Decision::AwaitsApproval if is_followed_up => None,
                Decision::AwaitsApproval => {
                    Some((FindingCode::RetriedApproval, "was waiting for approval"))
                }
                Decision::NeedsInformation => {
                    Some((FindingCode::RetriedUnchanged, "needed information"))
                }
            };
            findings.extend(found.map(|(code, what)| {
                let message =
                    format!("{request} {what}, and was sent again as it was under a new key.");
                between(code, message, earlier, exchange)
            }));
        }
        if exchange.heard().is_some() {
            heard.insert(request.work_digest, (at, exchange, decision));
        }
    }
    findings
}

/// A final refusal that the client heard, and then the same request, refused the same.
pub fn of_refusals(traffic: &Traffic) -> Vec<Finding> {
    let mut heard = HashMap::<_, (&Exchange, usize)>::new();
    // Several workers may be granted one authorization, and each of them may be refused once.
    let mut grants = HashMap::<&str, usize>::new();
    let mut findings = Vec::new();
    for exchange in traffic.exchanges() {
        let request = &exchange.request;
        let Some(handling) = &exchange.handling else { continue };
        if let Some(subject) = exchange.subject()
            && request.kind == RequestKind::Ask
            && exchange.heard().is_some()
        {
            *grants.entry(subject).or_default() += 1;
        }
        let Some(Refusal { kind: kind @ (RefusalKind::Final | RefusalKind::BadKey), code }) =
            &handling.refusal
        else {
            continue;
        };
        // Another key is a change where the key was at fault, or where the body was never read.
        let key_matters = request.body.is_none()
            || *kind == RefusalKind::BadKey
            || handling.result == KeyResult::Reused;
        let same = (
            request.request_digest,
            handling.status,
            code,
            request.key_id().filter(|_| key_matters),
        );
        let workers = request.refers_to.as_deref().and_then(|subject| grants.get(subject));
        if let Some(&(earlier, refusals)) = heard.get(&same)
            && refusals >= workers.copied().unwrap_or(1)
            && repeats_in_vain(exchange, earlier)
        {
            let refusal = format!("{} {}", handling.status, code.as_deref().unwrap_or_default());
            let message = format!("{request} got {refusal}, and was sent again unchanged.");
            findings.push(between(FindingCode::RetriedUnchanged, message, earlier, exchange));
        }
        if exchange.heard().is_some() {
            let earlier_refusals = heard.get(&same).map_or(0, |(_, refusals)| *refusals);
            heard.insert(same, (exchange, earlier_refusals + 1));
        }
    }
    findings
}
