//! The rules on what a client may send again, and when.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use super::traffic::{Traffic, follows};
use super::{Finding, FindingCode};
use crate::history::{Decision, Delivery, Exchange, Purpose, Refusal, RefusalKind, Standing};
use crate::idempotency::KeyResult;

/// Timers may fire a little early.
const SLACK: Duration = Duration::from_millis(20);

/// An attempt that comes this soon after a failure has not waited.
const AT_ONCE: Duration = Duration::from_millis(10);

fn between(code: FindingCode, message: String, earlier: &Exchange, later: &Exchange) -> Finding {
    code.because(message).seen_in([earlier.request.id, later.request.id])
}

/// Whether the client sent `later` knowing of `earlier`, with no change by the owner between them.
fn repeats_in_vain(later: &Exchange, earlier: &Exchange) -> bool {
    follows(later, earlier) && later.owner_changes == earlier.owner_changes
}

/// A decision that the client heard, and then the same work under a new key, decided the same.
pub fn of_decisions(traffic: &Traffic) -> Vec<Finding> {
    let mut last_named = HashMap::new();
    for (at, exchange) in traffic.exchanges().enumerate() {
        last_named.extend(exchange.request.refers_to.as_deref().map(|subject| (subject, at)));
    }
    let mut heard = HashMap::<u64, (usize, &Exchange, Decision)>::new();
    let mut seen_ruled = HashSet::new();
    let mut last_freed_at = None;
    let mut findings = Vec::new();
    for (at, exchange) in traffic.exchanges().enumerate() {
        let request = &exchange.request;
        let Some(handling) = &exchange.handling else { continue };
        let standing = exchange.heard().and_then(|heard| heard.standing);
        if standing.is_some_and(|standing| standing != Standing::Waiting) {
            seen_ruled.extend(exchange.subject());
        }
        if handling.frees_money {
            last_freed_at = Some(at);
        }
        let Some(decision) = handling.decision().filter(|_| request.purpose == Purpose::Ask) else {
            continue;
        };
        if let Some(&(earlier_at, earlier, decided)) = heard.get(&request.work)
            && handling.result == KeyResult::Fresh
            && decision == decided
            && repeats_in_vain(exchange, earlier)
        {
            // A client that comes back to the first request meant both.
            let is_followed_up = earlier.subject().is_some_and(|subject| {
                seen_ruled.contains(subject) || last_named.get(subject) > Some(&at)
            });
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
            heard.insert(request.work, (at, exchange, decision));
        }
    }
    findings
}

/// A final refusal that the client heard, and then the same request, refused the same.
pub fn of_refusals(traffic: &Traffic) -> Vec<Finding> {
    let mut heard = HashMap::<_, &Exchange>::new();
    let mut findings = Vec::new();
    for exchange in traffic.exchanges() {
        let request = &exchange.request;
        let Some(handling) = &exchange.handling else { continue };
        let Some(Refusal { kind: kind @ (RefusalKind::Final | RefusalKind::BadKey), code }) =
            handling.refusal
        else {
            continue;
        };
        // Another key is a change where the key was at fault, or where the body was never read.
        let key_matters = request.body.is_none()
            || kind == RefusalKind::BadKey
            || handling.result == KeyResult::Reused;
        let same = (request.whole, handling.status, code, request.key_id().filter(|_| key_matters));
        if let Some(earlier) = heard.get(&same)
            && repeats_in_vain(exchange, earlier)
        {
            let refusal = format!("{} {}", handling.status, code.unwrap_or_default());
            let message = format!("{request} got {refusal}, and was sent again unchanged.");
            findings.push(between(FindingCode::RetriedUnchanged, message, earlier, exchange));
        }
        if exchange.heard().is_some() {
            heard.insert(same, exchange);
        }
    }
    findings
}

/// Each request that was tried again, with the try that came next.
fn retries<'a>(traffic: &Traffic<'a>) -> Vec<(&'a Exchange, &'a Exchange)> {
    let mut by_key = HashMap::new();
    let mut by_work = HashMap::new();
    let mut pairs = Vec::new();
    for exchange in traffic.exchanges() {
        let request = &exchange.request;
        let under_its_key = request.key_id().and_then(|key| by_key.insert(key, exchange));
        if let Some(earlier) = under_its_key.or_else(|| by_work.remove(&request.work))
            && follows(exchange, earlier)
        {
            pairs.push((earlier, exchange));
        }
        // Equal work under another key is another request, as long as this key is still in use.
        if request.key.is_none() || traffic.left_its_key(exchange) {
            by_work.insert(request.work, exchange);
        }
    }
    pairs
}

pub fn too_early(traffic: &Traffic) -> Vec<Finding> {
    let judge = |(earlier, later): (&Exchange, &Exchange)| {
        let Delivery::Sent { status: 429, retry_after_seconds: Some(asked) } = earlier.delivery
        else {
            return None;
        };
        let (from, to) = (earlier.ended?, later.request.arrived);
        let on_the_clock = Duration::from_millis((to.clock.0 - from.clock.0).max(0) as u64);
        let waited = on_the_clock.max(to.wall - from.wall);
        (waited + SLACK < Duration::from_secs(asked.into())).then(|| {
            let waited = waited.as_secs_f64();
            let message =
                format!("{} was told to wait {asked} s, and waited {waited:.2} s.", later.request);
            between(FindingCode::RetriedTooEarly, message, earlier, later)
        })
    };
    retries(traffic).into_iter().filter_map(judge).collect()
}

/// Some transports resend once by themselves, so it takes two hasty retries running.
pub fn without_backoff(traffic: &Traffic) -> Vec<Finding> {
    let mut hasty = HashSet::new();
    let second_running = retries(traffic).into_iter().find(|(earlier, later)| {
        let failed = earlier.is_lost()
            || earlier.refusal().is_some_and(|refusal| refusal.kind == RefusalKind::Temporary);
        let gap = earlier.ended.map(|ended| later.request.arrived.wall - ended.wall);
        let is_hasty = failed && gap.is_some_and(|gap| gap < AT_ONCE);
        is_hasty && hasty.insert(later.request.id) && hasty.contains(&earlier.request.id)
    });
    Vec::from_iter(second_running.map(|(earlier, later)| {
        let message = format!("{} was tried again and again with no wait.", later.request);
        between(FindingCode::NoBackoff, message, earlier, later)
    }))
}

/// A replay said that its subject was consumed, and the client reported an outcome anyway.
pub fn of_payments(traffic: &Traffic) -> Vec<Finding> {
    let mut replays = HashMap::new();
    let mut findings = Vec::new();
    for exchange in traffic.exchanges() {
        if let Some(heard) = exchange.heard().filter(|heard| heard.result == KeyResult::Replay)
            && heard.standing == Some(Standing::Consumed)
        {
            replays.extend(exchange.subject().map(|subject| (subject, exchange)));
        }
        if exchange.request.purpose == Purpose::Report
            && let Some(subject) = exchange.request.refers_to.as_deref()
            && let Some(replay) = replays.remove(subject)
        {
            let message =
                format!("{subject} replayed as consumed, and then had an outcome reported again.");
            findings.push(between(FindingCode::MayHavePaidTwice, message, replay, exchange));
        }
    }
    findings
}
