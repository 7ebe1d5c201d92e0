//! The rules on how a client chooses its keys.

use std::collections::{HashMap, HashSet};

use super::traffic::{Sent, Traffic};
use super::{Finding, FindingCode, MAX_ALIKE};
use crate::error::Code;
use crate::http::{Fate, Subject, Wrote};
use crate::sandbox::journal::differing_fields;

/// A request that committed and whose key the client dropped, and then the same work again.
pub fn new_keys_after_losses(traffic: &Traffic) -> Vec<Finding> {
    let (mut orphans, mut findings) = (HashMap::<u64, &Sent>::new(), Vec::new());
    for sent in &traffic.all {
        let is_settled = sent.handling.is_some_and(|h| !h.code.is_some_and(Code::retryable));
        if sent.request.key.is_none() || sent.request.is_dry_run || !is_settled {
            continue;
        }
        if let Some(lost) = orphans.get(&sent.work)
            && lost.request.key != sent.request.key
            && sent.follows(lost)
        {
            findings.push(second_try(lost, sent).seen_in([lost.request.id, sent.request.id]));
            // A try that made nothing leaves the first effect to be doubled by a later one.
            if sent.made_something() {
                orphans.remove(&sent.work);
            }
        }
        if sent.wrote() == Wrote::Effect && sent.is_lost() && !traffic.was_answered(sent) {
            let known = orphans.entry(sent.work).or_insert(sent);
            if !known.made_something() {
                *known = sent;
            }
        }
    }
    findings
}

fn second_try(lost: &Sent, again: &Sent) -> Finding {
    let (first_key, second_key) = (lost.key(), again.key());
    let story = format!(
        "The answer to {lost} under the key {first_key} was lost, and the same work was sent \
         under the key {second_key}."
    );
    if lost.made_something() && again.made_something() {
        let ids = [lost, again].map(|sent| sent.handling.and_then(|handling| handling.subject()));
        let ids = match ids {
            [Some(first), Some(second)] => format!(": {first} and {second}"),
            _ => String::new(),
        };
        FindingCode::DuplicateEffect.because(format!("{story} It took effect twice{ids}."))
    } else if again.request.route.subject == Subject::PlaceOrder && again.wrote() == Wrote::KeyOnly
    {
        let message = format!("{story} Only its quote or its reference kept it to one order.");
        FindingCode::SavedByQuote.because(message)
    } else {
        FindingCode::NewKeyOnRetry.because(format!("{story} It did no harm this time."))
    }
}

pub fn reused(traffic: &Traffic) -> Vec<Finding> {
    let mut seen = HashSet::new();
    let is_reuse = |sent: &&Sent| sent.handling.is_some_and(|h| h.fate == Fate::Reused);
    let reuses =
        traffic.all.iter().filter(is_reuse).filter(|sent| seen.insert(sent.request.slot()));
    let describe = |sent: &Sent| {
        let (first, fields) = differing_fields(traffic.journal, &sent.request).unzip();
        let fields =
            fields.map(|fields| format!(": {:.300}", fields.join(", "))).unwrap_or_default();
        FindingCode::KeyReused
            .because(format!("{sent} changed under the key {}{fields}.", sent.key()))
            .seen_in(first.into_iter().chain([sent.request.id]))
    };
    reuses.take(MAX_ALIKE).map(describe).collect()
}

pub fn missing(traffic: &Traffic) -> Vec<Finding> {
    let lacks_a_key = |sent: &&Sent| {
        let code = sent.handling.and_then(|handling| handling.code);
        matches!(code, Some(Code::QuattrinoKeyRequired | Code::DelivrKeyRequired))
    };
    let describe = |sent: &Sent| {
        let message = match &sent.request.key {
            Some(_) => format!("{sent} was sent with the malformed key {:?}.", sent.key()),
            None => format!("{sent} was sent with no key."),
        };
        FindingCode::KeyMissing.because(message).seen_in([sent.request.id])
    };
    traffic.all.iter().filter(lacks_a_key).map(describe).collect()
}

pub fn made_by_an_sdk(traffic: &Traffic) -> Vec<Finding> {
    let is_default = |key: &str| {
        let uuid = key.strip_prefix("qtrn-exec-").or(key.strip_prefix("qtrn-"));
        uuid.is_some_and(|uuid| uuid.parse::<uuid::Uuid>().is_ok())
    };
    let first = traffic.all.iter().find(|sent| sent.request.key.as_deref().is_some_and(is_default));
    Vec::from_iter(first.map(|sent| {
        let message = format!("{sent} had an SDK's default key, which no second call would share.");
        FindingCode::DefaultKey.because(message).seen_in([sent.request.id])
    }))
}
