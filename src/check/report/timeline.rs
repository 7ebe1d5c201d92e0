//! A run's requests in one list, as far as they bear on its findings.

use std::collections::HashSet;

use crate::check::history::{Action, Delivery, Keyless, Refusal};
use crate::check::{Elapsed, Exchange, Finding, History};
use crate::value::{KeyResult, Secrets};

const MAX_REQUESTS: usize = 12;
const MAX_EVENTS: usize = 24;

pub struct Entry {
    pub at: Elapsed,
    pub request: String,
    /// What became of it.
    pub outcome: String,
    /// The body of an error that it got.
    pub error: Option<String>,
}

/// Two or three lines for each request, and one for each of the `events` that the check caused,
/// with the time since `start`.
pub fn lines(
    start: Elapsed,
    entries: impl Iterator<Item = Entry>,
    events: &[(Elapsed, String)],
    left_out: usize,
) -> Vec<String> {
    let line = |at: Elapsed, text: &str| format!("{:5.2}s  {text}", (at - start).as_secs_f64());
    let mut events = events.iter().peekable();
    let mut lines = Vec::new();
    for entry in entries {
        while let Some((at, event)) = events.next_if(|(at, _)| *at < entry.at) {
            lines.push(line(*at, event));
        }
        lines.extend([line(entry.at, &entry.request), format!("        {}", entry.outcome)]);
        lines.extend(entry.error.map(|body| format!("        {body}")));
    }
    lines.extend(events.map(|(at, event)| line(*at, event)));
    lines.extend((left_out > 0).then(|| format!("        and {left_out} more requests")));
    lines
}

/// A secret may have become known only after a request was recorded.
pub(super) fn of(history: &History, findings: &[Finding], secrets: &Secrets) -> Vec<String> {
    let named: HashSet<_> = findings.iter().flat_map(|finding| &finding.request_ids).collect();
    let exchanges = &history.exchanges;
    let fault_at = exchanges.iter().position(|exchange| exchange.fault.is_some()).unwrap_or(0);
    // What a finding names comes first, then what followed the fault, then what led up to it.
    let mut shown = Vec::from_iter(0..exchanges.len());
    shown.sort_by_key(|&at| {
        (!named.contains(&exchanges[at].request.id), at < fault_at, at.abs_diff(fault_at))
    });
    shown.truncate(MAX_REQUESTS);
    shown.sort_unstable();

    let events = history.events.iter().take(MAX_EVENTS);
    let events = Vec::from_iter(events.map(|(at, event)| (*at, secrets.redact(event))));
    let firsts =
        [exchanges.first().map(|one| one.request.arrived.elapsed), events.first().map(|e| e.0)];
    let Some(start) = firsts.into_iter().flatten().min() else { return Vec::new() };
    let entries = shown.iter().map(|&at| {
        let exchange @ Exchange { request, .. } = &exchanges[at];
        let key = match (request.key_text(), &request.keyless) {
            (Some(key), _) => format!("  key {key}"),
            (_, Some(Keyless::Ignored { sent: Some(key) })) => format!("  ignored key {key}"),
            _ => String::new(),
        };
        Entry {
            at: request.arrived.elapsed,
            request: secrets.redact(&format!("{request}{key}")),
            outcome: secrets.redact(&outcome(exchange)),
            error: (exchange.handling.as_ref().and_then(|handling| handling.error.as_deref()))
                .filter(|body| !body.is_empty())
                .map(|body| secrets.redact_known(body)),
        }
    });
    let left_out = exchanges.len() - shown.len() + history.events.len() - events.len();
    lines(start, entries, &events, left_out)
}

fn outcome(exchange: &Exchange) -> String {
    let Some(handling) = &exchange.handling else { return "still running".to_owned() };
    let words =
        exchange.subject().into_iter().chain(handling.decision.iter().map(|(_, word)| &**word));
    let about = String::from_iter(words.map(|word| format!(" {word}")));
    let is_dropped = exchange.fault.is_some_and(|fault| fault.action == Action::Close);
    let handled = match (&handling.refusal, handling.result) {
        (Some(_), KeyResult::Replay) => format!("replayed the upstream's {}", handling.status),
        (Some(_), KeyResult::Refused) if is_dropped => "did not commit".to_owned(),
        (Some(Refusal { code: Some(code), .. }), _) => format!("refused with {code}"),
        (Some(_), _) => "not accepted by the upstream".to_owned(),
        (None, KeyResult::Replay) => format!("replayed{about}"),
        _ if handling.committed.is_effect() => format!("committed{about}"),
        _ if (300..400).contains(&handling.status) => "redirected".to_owned(),
        _ => format!("found{about}"),
    };
    let delivered = match (exchange.delivery, exchange.fault.map(|fault| fault.action)) {
        (Delivery::Sent { status, .. }, _) => format!("answered {status}"),
        (Delivery::Unread, _) => "unread, as the program was killed".to_owned(),
        (Delivery::Broken, Some(Action::Cut)) => "the answer was cut short".to_owned(),
        (Delivery::Broken, Some(Action::Stall)) => "the answer stalled halfway".to_owned(),
        (Delivery::Broken | Delivery::HungUp | Delivery::Pending, _) => {
            "the answer was lost".to_owned()
        }
    };
    format!("{handled}; {delivered}")
}
