//! A trial's requests and answers, as lines for a report. No line holds a secret.

use serde_json::Value;

use super::Request;
use crate::check::history::trial::{Answer, Attempt, Trial};
use crate::check::report::timeline::{Entry, lines};
use crate::value::Secrets;

const MAX_REQUESTS: usize = 8;
const MAX_BODY_CHARACTERS: usize = 160;

/// Two lines for each request. Those that follow each other and were answered alike share theirs.
pub fn of(trial: &Trial, request: &Request, secrets: &Secrets) -> Vec<String> {
    let Some(first) = trial.attempts.first() else { return Vec::new() };
    // An error's body may have a new request id each time.
    let are_alike = |one: &Attempt, other: &Attempt| {
        (&one.key, &one.difference) == (&other.key, &other.difference)
            && (one.outcome(), one.success()) == (other.outcome(), other.success())
    };
    let groups = Vec::from_iter(trial.attempts.chunk_by(are_alike));
    let entries = groups.iter().take(MAX_REQUESTS).map(|alike| {
        let attempt = &alike[0];
        let key = attempt.key.as_deref().map_or("no key".to_owned(), shortened);
        let times =
            if alike.len() > 1 { format!("({} times)", alike.len()) } else { String::new() };
        let parts = [&request.route(), &key, &attempt.difference, &times];
        let parts = Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty()).cloned());
        let body = attempt.answer.as_ref().map(|answer| shown(answer, secrets)).unwrap_or_default();
        Entry {
            at: attempt.at,
            request: format!("{:.300}", secrets.redact(&parts.join("  "))),
            outcome: format!("{} {body}", attempt.outcome()).trim_end().to_owned(),
            error: None,
        }
    });
    let left_out = groups.iter().skip(MAX_REQUESTS).map(|alike| alike.len()).sum();
    lines(first.at, entries, &trial.events, left_out)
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
    let text = secrets.redact(&text);
    let more = if text.chars().count() > MAX_BODY_CHARACTERS { "..." } else { "" };
    format!("{text:.MAX_BODY_CHARACTERS$}{more}")
}
