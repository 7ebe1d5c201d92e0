//! A run's requests to all of its targets, in one list, as far as they bear on its findings.

use std::collections::HashSet;
use std::time::Instant;

use crate::check::run::Run;
use crate::checkers::Finding;
use crate::history::{Action, Delivery, Exchange, Refusal};
use crate::idempotency::KeyResult;

const MAX_REQUESTS: usize = 12;

/// Two lines for each request, and one for each thing that the check did to the program. A secret
/// may have become known only after a request was recorded.
pub fn of(run: &Run, findings: &[Finding]) -> Vec<String> {
    let Run { history, events, secrets, .. } = run;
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

    let Some(first) = exchanges.first() else { return Vec::new() };
    let line = |at: Instant, text: &str| {
        let seconds = (at - first.request.arrived.wall).as_secs_f64();
        secrets.redact(&format!("{seconds:5.2}s  {text}"))
    };
    let mut events = events.iter().peekable();
    let mut lines = Vec::new();
    for exchange in shown.iter().map(|&at| &exchanges[at]) {
        let request = &exchange.request;
        while let Some((at, event)) = events.next_if(|(at, _)| *at < request.arrived.wall) {
            lines.push(line(*at, event));
        }
        let key = request.key_text().map(|key| format!("  key {key}")).unwrap_or_default();
        lines.push(line(request.arrived.wall, &format!("{request}{key}")));
        lines.push(secrets.redact(&format!("        {}", outcome(exchange))));
    }
    lines.extend(events.map(|(at, event)| line(*at, event)));
    let left_out = exchanges.len() - shown.len();
    lines.extend((left_out > 0).then(|| format!("        and {left_out} more requests")));
    lines
}

fn outcome(exchange: &Exchange) -> String {
    let Some(handling) = &exchange.handling else { return "still running".to_owned() };
    let words = exchange.subject().into_iter().chain(handling.decision.map(|(_, word)| word));
    let about = String::from_iter(words.map(|word| format!(" {word}")));
    let is_dropped = exchange.fault.is_some_and(|fault| fault.action == Action::Close);
    let handled = match (handling.refusal, handling.result) {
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
