//! The rules on what a client may send again, and when.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use super::traffic::{Sent, Traffic};
use super::{Finding, FindingCode};
use crate::error::Code;
use crate::http::{Fate, Subject, Wrote};
use crate::sandbox::journal::Delivery;
use crate::spend::{Decision, Status};

/// Timers may fire a little early.
const SLACK: Duration = Duration::from_millis(20);

/// An attempt that comes this soon after a failure has not waited.
const AT_ONCE: Duration = Duration::from_millis(10);

fn between(code: FindingCode, message: String, earlier: &Sent, later: &Sent) -> Finding {
    code.because(message).seen_in([earlier.request.id, later.request.id])
}

/// A decision that the client heard, and then the same work under a new key, decided the same.
pub fn of_decisions(traffic: &Traffic) -> Vec<Finding> {
    let last_named: HashMap<_, _> =
        traffic.all.iter().filter_map(|sent| Some((sent.names?, sent.at))).collect();
    let (mut heard, mut findings) = (HashMap::<u64, &Sent>::new(), Vec::new());
    let (mut seen_ruled, mut last_freed_at) = (HashSet::new(), None);
    for sent in &traffic.all {
        let Some(handling) = sent.handling.filter(|_| !sent.request.is_dry_run) else { continue };
        if sent.heard().and_then(|heard| heard.standing).is_some_and(|s| !s.is_waiting()) {
            seen_ruled.extend(handling.authorization);
        }
        if !matches!(sent.request.route.subject, Subject::Authorize | Subject::Execute) {
            // An outcome, a cancel or a revocation may have freed money.
            let is_spending = sent.request.actor.agent().is_some();
            if handling.wrote == Wrote::Effect && is_spending {
                last_freed_at = Some(sent.at);
            }
            continue;
        }
        if let Some(earlier) = heard.get(&sent.work)
            && let Some(before) = earlier.handling
            && handling.fate == Fate::Fresh
            && handling.decision == before.decision
            && sent.follows(earlier)
            && sent.owner_changes == earlier.owner_changes
        {
            // A client that comes back to the first request meant both.
            let is_followed_up = before
                .authorization
                .is_some_and(|id| seen_ruled.contains(&id) || last_named.get(&id) > Some(&sent.at));
            let found = match before.decision {
                Some(Decision::Denied)
                    if before.is_over_limit && last_freed_at > Some(earlier.at) =>
                {
                    None
                }
                Some(Decision::Denied) => Some((FindingCode::RetriedDenial, "was denied")),
                Some(Decision::ApprovalRequired) if !is_followed_up => {
                    Some((FindingCode::RetriedApproval, "was waiting for approval"))
                }
                Some(Decision::NeedsInformation) => {
                    Some((FindingCode::RetriedUnchanged, "needed information"))
                }
                _ => None,
            };
            findings.extend(found.map(|(code, what)| {
                let message =
                    format!("{sent} {what}, and was sent again as it was under a new key.");
                between(code, message, earlier, sent)
            }));
        }
        if sent.heard().is_some_and(|heard| heard.decision.is_some()) {
            heard.insert(sent.work, sent);
        }
    }
    findings
}

/// A final refusal that the client heard, and then the same request, refused the same.
pub fn of_refusals(traffic: &Traffic) -> Vec<Finding> {
    let (mut heard, mut findings) = (HashMap::<_, &Sent>::new(), Vec::new());
    for sent in &traffic.all {
        let Some(code) = sent.handling.and_then(|h| h.code).filter(|code| !code.retryable()) else {
            continue;
        };
        // Another key is a change where the key was at fault, or where the body was never read.
        let key_matters = sent.request.body.is_empty()
            || sent.request.route.keying.is_some_and(|keying| {
                [keying.dialect.required, keying.dialect.reused].contains(&code)
            });
        let same =
            (sent.whole, code.status(), code.name(), sent.request.slot().filter(|_| key_matters));
        if let Some(earlier) = heard.get(&same)
            && sent.follows(earlier)
            && sent.owner_changes == earlier.owner_changes
        {
            let (status, name) = (code.status(), code.name());
            let message = format!("{sent} got {status} {name}, and was sent again unchanged.");
            findings.push(between(FindingCode::RetriedUnchanged, message, earlier, sent));
        }
        if sent.heard().is_some() {
            heard.insert(same, sent);
        }
    }
    findings
}

/// Each request that was tried again, with the try that came next.
fn retries<'a>(traffic: &'a Traffic) -> Vec<(&'a Sent<'a>, &'a Sent<'a>)> {
    let (mut by_key, mut by_work) = (HashMap::<_, &Sent>::new(), HashMap::<_, &Sent>::new());
    let mut pairs = Vec::new();
    for sent in &traffic.all {
        let under_its_key = sent.request.slot().and_then(|slot| by_key.insert(slot, sent));
        let earlier = under_its_key.or_else(|| by_work.remove(&sent.work));
        pairs
            .extend(earlier.filter(|earlier| sent.follows(earlier)).map(|earlier| (earlier, sent)));
        // Equal work under another key is another request, as long as this key is still in use.
        if sent.request.key.is_none() || traffic.left_its_key(sent) {
            by_work.insert(sent.work, sent);
        }
    }
    pairs
}

pub fn too_early(traffic: &Traffic) -> Vec<Finding> {
    let judge = |(earlier, later): (&Sent, &Sent)| {
        let Delivery::Sent { status: 429, retry_after_seconds: Some(asked) } = earlier.delivery
        else {
            return None;
        };
        let (from, to) = (earlier.ended?, later.request.arrived);
        let on_the_clock = Duration::from_millis((to.clock.0 - from.clock.0).max(0) as u64);
        let waited = on_the_clock.max(to.wall - from.wall);
        (waited + SLACK < Duration::from_secs(asked as u64)).then(|| {
            let waited = waited.as_secs_f64();
            let message = format!("{later} was told to wait {asked} s, and waited {waited:.2} s.");
            between(FindingCode::RetriedTooEarly, message, earlier, later)
        })
    };
    retries(traffic).into_iter().filter_map(judge).collect()
}

/// Some transports resend once by themselves, so it takes two hasty retries running.
pub fn without_backoff(traffic: &Traffic) -> Vec<Finding> {
    let mut hasty = HashSet::new();
    let second_running = retries(traffic).into_iter().find(|(earlier, later)| {
        let failed =
            earlier.is_lost() || earlier.heard().and_then(|h| h.code).is_some_and(Code::retryable);
        let gap = earlier.ended.map(|ended| later.request.arrived.wall - ended.wall);
        let is_hasty = failed && gap.is_some_and(|gap| gap < AT_ONCE);
        is_hasty && hasty.insert(later.at) && hasty.contains(&earlier.at)
    });
    Vec::from_iter(second_running.map(|(earlier, later)| {
        let message = format!("{later} was tried again and again with no wait.");
        between(FindingCode::NoBackoff, message, earlier, later)
    }))
}

/// A replay said that the authorization was consumed, and the client reported an outcome anyway.
pub fn of_payments(traffic: &Traffic) -> Vec<Finding> {
    let (mut replays, mut findings) = (HashMap::new(), Vec::new());
    for sent in &traffic.all {
        if let Some(heard) = sent.heard().filter(|heard| heard.fate == Fate::Replay)
            && heard.standing == Some(Status::Consumed)
        {
            replays.extend(heard.authorization.map(|id| (id, sent)));
        }
        if sent.request.route.subject == Subject::Outcome
            && let Some((id, replay)) = sent.names.and_then(|id| replays.remove_entry(&id))
        {
            let message =
                format!("{id} replayed as consumed, and then had an outcome reported again.");
            findings.push(between(FindingCode::MayHavePaidTwice, message, replay, sent));
        }
    }
    findings
}
