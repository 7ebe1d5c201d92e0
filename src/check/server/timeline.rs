//! A trial's requests and answers, as lines for a report. No line holds a secret.

use std::time::Instant;

use serde_json::Value;

use super::Request;
use crate::history::trial::{Answer, Attempt, Trial};
use crate::secrets::Secrets;

const MAX_REQUESTS: usize = 8;
const MAX_BODY_CHARACTERS: usize = 160;

/// Two lines for each request. Those that follow each other and were answered alike share theirs.
pub fn of(trial: &Trial, request: &Request, secrets: &Secrets) -> Vec<String> {
    let Some(first) = trial.attempts.first() else { return Vec::new() };
    let line = |at: Instant, text: &str| {
        let seconds = at.duration_since(first.at).as_secs_f64();
        secrets.redact_prose(&format!("{seconds:5.2}s  {text}"))
    };
    // An error's body may have a new request id each time.
    let are_alike = |one: &Attempt, other: &Attempt| {
        (&one.key, &one.difference) == (&other.key, &other.difference)
            && (one.outcome(), one.success()) == (other.outcome(), other.success())
    };
    let groups = Vec::from_iter(trial.attempts.chunk_by(are_alike));
    let mut events = trial.events.iter().peekable();
    let mut lines = Vec::new();
    for alike in groups.iter().take(MAX_REQUESTS) {
        let attempt = &alike[0];
        while let Some((at, event)) = events.next_if(|(at, _)| *at < attempt.at) {
            lines.push(line(*at, event));
        }
        let key = attempt.key.as_deref().map_or("no key".to_owned(), shortened);
        let times =
            if alike.len() > 1 { format!("({} times)", alike.len()) } else { String::new() };
        let parts = [&request.route(), &key, &attempt.difference, &times];
        let parts = Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty()).cloned());
        lines.push(format!("{:.300}", line(attempt.at, &parts.join("  "))));
        let body = attempt.answer.as_ref().map(|answer| shown(answer, secrets)).unwrap_or_default();
        lines.push(format!("        {} {body}", attempt.outcome()).trim_end().to_owned());
    }
    lines.extend(events.map(|(at, event)| line(*at, event)));
    let left_out: usize = groups.iter().skip(MAX_REQUESTS).map(|alike| alike.len()).sum();
    lines.extend((left_out > 0).then(|| format!("        and {left_out} more requests")));
    lines
}

/// Keys are ASCII, and at least as long as a UUID.
fn shortened(key: &str) -> String {
    format!("key {}..{}", &key[..8], &key[key.len() - 4..])
}

fn shown(answer: &Answer, secrets: &Secrets) -> String {
    let mut body = answer.body.clone();
    secrets.redact_json(&mut body);
    let text = match body {
        Value::String(text) => Vec::from_iter(text.split_whitespace()).join(" "),
        json => json.to_string(),
    };
    let text = secrets.redact_prose(&text);
    let more = if text.chars().count() > MAX_BODY_CHARACTERS { "..." } else { "" };
    format!("{text:.MAX_BODY_CHARACTERS$}{more}")
}
