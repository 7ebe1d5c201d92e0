//! The rules on how long a client waits before it tries again.

use std::collections::{HashMap, HashSet, VecDeque};
use std::time::Duration;

use super::traffic::{Traffic, follows};
use super::{Finding, FindingCode};
use crate::check::Exchange;
use crate::check::history::{Delivery, RefusalKind};
use crate::value::Digest;

/// Timers may fire a little early.
const SLACK: Duration = Duration::from_millis(20);

/// An attempt that comes this soon after a failure has not waited.
const AT_ONCE: Duration = Duration::from_millis(10);

/// At an upstream, the wait in a 429 is semel's guess, and providers' own SDKs pause in their own
/// way. So a pause of this length is enough there.
const A_PAUSE: Duration = Duration::from_millis(100);

/// Each request that was tried again with no restart between, and the try that came next.
fn retries<'a>(traffic: &Traffic<'a>) -> Vec<(&'a Exchange, &'a Exchange)> {
    let mut by_key = HashMap::new();
    let mut by_work = HashMap::new();
    let mut pairs = Vec::new();
    for exchange in traffic.exchanges() {
        let request = &exchange.request;
        let work = traffic.work(exchange);
        let under_its_key = request.key_id().and_then(|key| by_key.insert(key, exchange));
        if let Some(earlier) = under_its_key.or_else(|| by_work.remove(&work))
            && follows(exchange, earlier)
            && exchange.restarts == earlier.restarts
        {
            pairs.push((earlier, exchange));
        }
        // Equal work under another key is another request, as long as this key is still in use.
        if request.key.is_none() || traffic.left_its_key(exchange) {
            by_work.insert(work, exchange);
        }
    }
    pairs
}

/// The wait that a 429 asked for.
fn asked_wait(exchange: &Exchange) -> Option<Duration> {
    match exchange.delivery {
        Delivery::Sent { status: 429, retry_after_seconds: Some(asked) } => {
            Some(Duration::from_secs(asked.into()))
        }
        _ => None,
    }
}

/// How long after the answer to `earlier` came `later`, if that is sooner than a 429 asked for.
fn wait_cut_short(earlier: &Exchange, later: &Exchange) -> Option<Duration> {
    let from = earlier.ended?;
    let to = later.request.arrived;
    let on_the_clock = Duration::from_millis((to.clock.0 - from.clock.0).max(0) as u64);
    let waited = on_the_clock.max(to.elapsed - from.elapsed);
    (waited + SLACK < asked_wait(earlier)?).then_some(waited)
}

/// Equal for requests that are attempts at one thing.
fn attempt_at(Exchange { request, .. }: &Exchange) -> Digest {
    request.key_id().unwrap_or(request.work_digest)
}

/// The 429s that no retry of their own has waited out, by what they were attempts at.
fn unmatched_limits<'a>(traffic: &Traffic<'a>) -> HashMap<Digest, VecDeque<&'a Exchange>> {
    let mut unmatched = HashMap::<_, VecDeque<&Exchange>>::new();
    for exchange in traffic.exchanges() {
        let queue = unmatched.entry(attempt_at(exchange)).or_default();
        queue.pop_front_if(|limited| wait_cut_short(limited, exchange).is_none());
        queue.extend(asked_wait(exchange).map(|_| exchange));
    }
    unmatched
}

pub fn too_early(traffic: &Traffic) -> Vec<Finding> {
    let unmatched = unmatched_limits(traffic);
    let judge = |(earlier, later): (&Exchange, &Exchange)| {
        let (waited, asked) = (wait_cut_short(earlier, later)?, asked_wait(earlier)?.as_secs());
        let excuse = if unmatched[&attempt_at(earlier)].is_empty() {
            Some("It came again after the wait, so the early one may be another worker's.")
        } else {
            let has_backed_off = later.request.upstream.is_some() && waited >= A_PAUSE;
            has_backed_off.then_some("It did pause, and the real API may name no wait.")
        };
        let (request, seconds) = (&later.request, waited.as_secs_f64());
        let message =
            format!("{request} was told to wait {asked} s, and came after {seconds:.2} s.");
        let finding = match excuse {
            Some(excuse) => {
                FindingCode::RetriedTooEarly.because(format!("{message} {excuse}")).into_warning()
            }
            None => FindingCode::RetriedTooEarly.because(message),
        };
        Some(finding.seen_in([earlier.request.id, later.request.id]))
    };
    retries(traffic).into_iter().filter_map(judge).collect()
}

/// Some transports resend once by themselves, so it takes two hasty retries running.
pub fn without_backoff(traffic: &Traffic) -> Vec<Finding> {
    let mut hasty = HashSet::new();
    let second_running = retries(traffic).into_iter().find(|(earlier, later)| {
        let failed = earlier.is_lost()
            || earlier.refusal().is_some_and(|refusal| refusal.kind == RefusalKind::Temporary);
        let gap = earlier.ended.map(|ended| later.request.arrived.elapsed - ended.elapsed);
        let is_hasty = failed && gap.is_some_and(|gap| gap < AT_ONCE);
        is_hasty && hasty.insert(later.request.id) && hasty.contains(&earlier.request.id)
    });
    Vec::from_iter(second_running.map(|(earlier, later)| {
        let message = format!("{} was tried again and again with no wait.", later.request);
        FindingCode::NoBackoff.because(message).seen_in([earlier.request.id, later.request.id])
    }))
}
