//! A run's requests, one to a line, as far as they bear on its findings.

use std::collections::HashSet;

use crate::http::{Fate, Wrote};
use crate::sandbox::Deed;
use crate::sandbox::journal::{Delivery, Entry, Journal};
use crate::sandbox::verdict::Finding;

const MAX_LINES: usize = 12;

pub fn of(journal: &Journal, findings: &[Finding]) -> Vec<String> {
    let named: HashSet<_> = findings.iter().flat_map(|finding| &finding.request_ids).collect();
    let entries = Vec::from_iter(journal.entries());
    let struck_at = entries.iter().position(|entry| entry.firing.is_some()).unwrap_or(0);
    // What a finding names comes first, then what followed the fault, then what led up to it.
    let mut shown = Vec::from_iter(0..entries.len());
    shown.sort_by_key(|&at| {
        (!named.contains(&entries[at].request.id), at < struck_at, at.abs_diff(struck_at))
    });
    shown.truncate(MAX_LINES);
    shown.sort_unstable();

    let mut lines = Vec::from_iter(shown.iter().map(|&at| {
        let (request, began) = (&entries[at].request, entries[0].request.arrived.wall);
        let (seconds, method) =
            ((request.arrived.wall - began).as_secs_f64(), request.route.method);
        let key = request.shown_key().map(|key| format!("  key {key}")).unwrap_or_default();
        format!(
            "{seconds:5.2}s  {method} {}{key}\n        {}",
            request.shown_path(),
            fate(entries[at])
        )
    }));
    let left_out = entries.len() - shown.len();
    lines.extend((left_out > 0).then(|| format!("        and {left_out} more requests")));
    lines
}

fn fate(entry: &Entry) -> String {
    let Some(handling) = entry.handling else { return "still running".to_owned() };
    let subject = handling.subject().map(|id| format!(" {id}")).unwrap_or_default();
    let decision = handling.decision.map(|decision| format!(" {decision}")).unwrap_or_default();
    let handled = match (handling.code, handling.fate, handling.wrote) {
        (Some(code), ..) => format!("refused with {}", code.name()),
        (None, Fate::Replay, _) => format!("replayed{subject}{decision}"),
        (None, _, Wrote::Effect) => format!("committed{subject}{decision}"),
        (None, ..) => format!("found{subject}{decision}"),
    };
    let delivered = match (&entry.delivery, entry.firing.map(|firing| firing.deed)) {
        (Delivery::Sent { status, .. }, _) => format!("answered {status}"),
        (Delivery::Unread, _) => "unread, as the program was killed".to_owned(),
        (Delivery::Broken, Some(Deed::Cut)) => "the answer was cut short".to_owned(),
        (Delivery::Broken | Delivery::HungUp | Delivery::Pending(_), _) => {
            "the answer was lost".to_owned()
        }
    };
    format!("{handled}; {delivered}")
}
