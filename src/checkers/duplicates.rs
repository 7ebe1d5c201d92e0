//! Work that was sent again after its answer was lost, in a way that the API could not recognize.

use std::collections::HashMap;

use super::traffic::{Traffic, follows};
use super::{Finding, FindingCode};
use crate::history::{Committed, Exchange, Purpose, RefusalKind};

pub fn after_losses(traffic: &Traffic) -> Vec<Finding> {
    // For each piece of work, a request that took effect without the client ever hearing of it.
    let mut unheard = HashMap::<u64, &Exchange>::new();
    let mut findings = Vec::new();
    for exchange in traffic.exchanges() {
        let request = &exchange.request;
        let is_settled = exchange.handling.is_some()
            && exchange.refusal().is_none_or(|refusal| refusal.kind != RefusalKind::Temporary);
        if !request.is_write() || request.purpose == Purpose::Repeatable || !is_settled {
            continue;
        }
        if let Some(lost) = unheard.get(&request.work)
            && (request.key.is_none() || lost.request.key_id() != request.key_id())
            && follows(exchange, lost)
        {
            findings.extend(second_try(lost, exchange));
            // A try that made nothing leaves the first effect to be doubled by a later one.
            if creates(exchange) {
                unheard.remove(&request.work);
            }
        }
        if exchange.committed().is_effect() && exchange.is_lost() && !traffic.was_answered(exchange)
        {
            let known = unheard.entry(request.work).or_insert(exchange);
            if !creates(known) {
                *known = exchange;
            }
        }
    }
    findings
}

fn creates(exchange: &Exchange) -> bool {
    exchange.committed() == Committed::Creation
}

fn second_try(lost: &Exchange, again: &Exchange) -> Option<Finding> {
    let story = format!(
        "The answer to {} {} was lost, and the same work was sent {}.",
        lost.request,
        lost.request.under_its_key(),
        again.request.under_its_key(),
    );
    let finding = if creates(lost) && creates(again) {
        let ids = lost.subject().zip(again.subject());
        let ids = ids.map(|(first, second)| format!(": {first} and {second}")).unwrap_or_default();
        FindingCode::DuplicateEffect.because(format!("{story} It took effect twice{ids}."))
    } else if again.request.key.is_none() {
        return None;
    } else if again.committed() == Committed::Recognized {
        let message = format!("{story} Only its quote or its reference kept it to one order.");
        FindingCode::SavedByQuote.because(message)
    } else {
        FindingCode::NewKeyOnRetry.because(format!("{story} It did no harm this time."))
    };
    Some(finding.seen_in([lost.request.id, again.request.id]))
}
