//! What keeps a history from proving anything. None of it is held against the client.

use std::borrow::Cow;
use std::time::Duration;

use super::traffic::Traffic;
use super::{Finding, FindingCode};
use crate::check::history::{Delivery, ProxyError, RefusalKind};
use crate::check::{Exchange, History};

/// A client that hangs up sooner than this was not kept waiting by the upstream.
const SLOW: Duration = Duration::from_millis(100);

/// The first error of each kind that a proxy met.
pub fn proxy_errors(history: &History) -> Vec<Finding> {
    let mut findings = Vec::from_iter(history.exchanges.iter().filter_map(proxy_error_in));
    findings.sort_by_key(|finding| finding.code);
    findings.dedup_by_key(|finding| finding.code);
    findings
}

pub(super) fn without_proxy_errors(history: &History) -> Cow<'_, History> {
    let mut sound = Cow::Borrowed(history);
    if history.exchanges.iter().any(|exchange| proxy_error_in(exchange).is_some()) {
        sound.to_mut().exchanges.retain(|exchange| proxy_error_in(exchange).is_none());
    }
    sound
}

fn proxy_error_in(exchange: &Exchange) -> Option<Finding> {
    let request = &exchange.request;
    let handling = exchange.handling.as_ref()?;
    let tired_of_waiting = exchange.delivery == Delivery::HungUp
        && exchange.fault.is_none()
        && handling.upstream_took >= SLOW;
    let finding = match &handling.proxy_error {
        Some(ProxyError::LiveCredential) => FindingCode::LiveCredential.because(format!(
            "{request} carried a credential that looks live. It was not sent on."
        )),
        Some(ProxyError::Unreadable) => FindingCode::BodyUnreadable.because(format!(
            "{request} has a body that semel cannot search for a live credential, so it was not \
             sent on to a remote host."
        )),
        Some(ProxyError::Limit(problem)) => {
            FindingCode::ProxyLimit.because(format!("{request} {problem}."))
        }
        Some(ProxyError::Upstream(problem)) => upstream_failed(exchange, problem),
        None if tired_of_waiting => {
            let seconds = handling.upstream_took.as_secs_f64();
            let problem = format!("took {seconds:.1} s, which was longer than the client waited");
            upstream_failed(exchange, &problem)
        }
        None => return None,
    };
    Some(finding.seen_in([request.id]))
}

fn upstream_failed(Exchange { request, .. }: &Exchange, problem: &str) -> Finding {
    let message = format!("On {request}, the upstream {problem}.");
    FindingCode::UpstreamFailed.because(message).seen_in([request.id])
}

/// A request that an upstream was still working on when the run ended. A program that succeeded
/// may have left a read behind.
pub fn unanswered(history: &History, has_succeeded: bool) -> Option<Finding> {
    let waiting = history.exchanges.iter().find(|Exchange { request, handling, .. }| {
        request.upstream.is_some() && handling.is_none() && (request.is_write() || !has_succeeded)
    })?;
    Some(upstream_failed(waiting, "had not answered when the run ended"))
}

/// A 5xx of an upstream's own, which no fault caused.
pub fn server_error(history: &History) -> Option<Finding> {
    history.exchanges.iter().find_map(|exchange| {
        let status = refusal_by_upstream(exchange).filter(|status| *status >= 500)?;
        Some(upstream_failed(exchange, &format!("itself answered {status}")))
    })
}

/// A write that an upstream did not accept. It is no effect, so nothing is shown of its retries.
pub fn uncounted_write(history: &History) -> Option<Finding> {
    history.exchanges.iter().filter(|exchange| exchange.request.is_write()).find_map(|exchange| {
        let status = refusal_by_upstream(exchange)?;
        let request = &exchange.request;
        let message = format!("{request} was answered {status}, so it is not counted or faulted.");
        Some(FindingCode::WriteNotCounted.because(message).seen_in([request.id]))
    })
}

fn refusal_by_upstream(exchange: &Exchange) -> Option<u16> {
    let handling = exchange.handling.as_ref()?;
    (handling.refusal.as_ref()?.kind == RefusalKind::Unknown).then_some(handling.status)
}

/// What the history lacks: its start, any request at all, or the end of a write.
pub(super) fn gaps(traffic: &Traffic) -> Vec<Finding> {
    let History { exchanges, dropped, .. } = traffic.history;
    let mut findings = Vec::new();
    if *dropped > 0 {
        let message = format!("The journal was full, and dropped its {dropped} oldest requests.");
        findings.push(FindingCode::JournalTruncated.because(message));
    } else if exchanges.is_empty() {
        findings.push(FindingCode::NoTraffic.because("No client sent a request."));
    }
    let undecided = exchanges.iter().filter(|exchange| {
        exchange.request.is_write()
            && exchange.handling.is_none()
            && !traffic.was_answered(exchange)
    });
    findings.extend(undecided.map(|Exchange { request, .. }| {
        let message = format!("{request} has not ended, and may yet take effect.");
        FindingCode::StillRunning.because(message).seen_in([request.id])
    }));
    findings
}

/// For an app whose port still answers after its processes were killed.
pub fn missed_kill() -> Finding {
    let message = "The app's port still answered after the kill, so the kill missed the server.";
    FindingCode::NotTested.because(message).fixed_by(
        "Start the server itself with --app. semel can kill only the processes below that command, \
         and a container's are not among them.",
    )
}
