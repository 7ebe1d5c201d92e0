//! Work that was sent again while its answer was missing, in a way that the API could not
//! recognize.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex_lite::Regex;

use super::traffic::{Traffic, follows};
use super::{Finding, FindingCode};
use crate::check::history::{Action, Committed, RefusalKind};
use crate::check::{Exchange, RequestKind};
use crate::value::Digest;

/// How many unanswered requests for one piece of work are remembered.
const MAX_UNANSWERED: usize = 16;

/// Why a second request for the same work may be a retry of the first, from the surest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Suspicion {
    /// The first answer was lost, and the client never asked for it again.
    Abandoned,
    /// The two keys differ only in the number of the attempt.
    Numbered,
    /// The first answer was being held back, and the client may have stopped waiting for it.
    Overtaken,
    /// The client asked for the lost answer again, but only after a verdict had been read.
    AskedForInALaterTest,
    /// The client asked for the lost answer again later, as it would if it had meant both.
    AskedForLater,
}

pub fn after_losses(traffic: &Traffic) -> Vec<Finding> {
    // For each piece of work, the requests that took effect and that the client has not heard of.
    let mut unanswered = HashMap::<Digest, Vec<&Exchange>>::new();
    let mut findings = Vec::new();
    for exchange in traffic.exchanges() {
        let request = &exchange.request;
        let is_settled = exchange.handling.is_some()
            && exchange.refusal().is_none_or(|refusal| refusal.kind != RefusalKind::Temporary);
        if !request.is_write() || request.kind == RequestKind::Repeatable || !is_settled {
            continue;
        }
        let earlier = unanswered.entry(traffic.work(exchange)).or_default();
        earlier.retain(|first| !traffic.had_learned_of(first, exchange));
        let suspects = earlier.iter().enumerate().filter_map(|(at, first)| {
            Some((!creates(first), suspicion(traffic, first, exchange)?, at))
        });
        if let Some((_, suspicion, at)) = suspects.min() {
            findings.extend(second_try(earlier[at], exchange, suspicion));
            // A try that made nothing leaves the first effect to be doubled by a later one.
            if creates(exchange) {
                earlier.remove(at);
            }
        }
        let is_unanswered = exchange.is_lost() || was_held_back(exchange);
        if exchange.committed().is_effect() && is_unanswered && earlier.len() < MAX_UNANSWERED {
            earlier.push(exchange);
        }
    }
    findings
}

fn creates(exchange: &Exchange) -> bool {
    exchange.committed() == Committed::Creation
}

fn was_held_back(exchange: &Exchange) -> bool {
    exchange.fault.is_some_and(|fault| matches!(fault.action, Action::Delay | Action::Hold))
}

fn suspicion(traffic: &Traffic, first: &Exchange, again: &Exchange) -> Option<Suspicion> {
    if again.request.key.is_some() && first.request.key_id() == again.request.key_id() {
        return None;
    }
    let is_after_a_loss = first.is_lost() && follows(again, first);
    let asked_for = traffic.answer_to_a_retry(first);
    let suspicion = match asked_for {
        _ if !is_after_a_loss && !was_held_back(first) => return None,
        None if is_after_a_loss => Suspicion::Abandoned,
        _ if are_numbered_attempts(first, again) => Suspicion::Numbered,
        Some(later) if is_after_a_loss && later.verdicts > again.verdicts => {
            Suspicion::AskedForInALaterTest
        }
        Some(_) if is_after_a_loss => Suspicion::AskedForLater,
        None if !traffic.is_named(first) => Suspicion::Overtaken,
        _ => return None,
    };
    Some(suspicion)
}

/// As `order-1001-try-1` and `order-1001-try-2` are, or `order-1001` and `order-1001-retry`.
fn are_numbered_attempts(first: &Exchange, again: &Exchange) -> bool {
    static ATTEMPT: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?i)(^|[^a-z])(try|retry|attempt)([^a-z0-9]?[0-9]+|$)";
        Regex::new(pattern).expect("the pattern is valid")
    });
    let keys = first.request.key_text().zip(again.request.key_text());
    keys.is_some_and(|(one, other)| {
        one != other && ATTEMPT.replace_all(one, "") == ATTEMPT.replace_all(other, "")
    })
}

fn second_try(first: &Exchange, again: &Exchange, suspicion: Suspicion) -> Option<Finding> {
    let story = format!(
        "The answer to {} {} was {}, and the same work was sent {}.",
        first.request,
        first.request.under_its_key(),
        if first.is_lost() { "lost" } else { "held back" },
        again.request.under_its_key(),
    );
    let finding = if creates(first) && creates(again) {
        let ids = first.subject().zip(again.subject());
        let ids = ids.map(|(first, second)| format!(": {first} and {second}")).unwrap_or_default();
        twice(format!("{story} It took effect twice{ids}."), suspicion)
    } else if again.request.key.is_none() || suspicion > Suspicion::Numbered {
        return None;
    } else if again.committed() == Committed::Recognized {
        let message = format!("{story} Only its quote or its reference kept it to one order.");
        FindingCode::SavedByQuote.because(message)
    } else {
        FindingCode::NewKeyOnRetry.because(format!("{story} It did no harm this time."))
    };
    Some(finding.seen_in([first.request.id, again.request.id]))
}

fn twice(story: String, suspicion: Suspicion) -> Finding {
    let unsure = |why| FindingCode::MayBeDuplicate.because(format!("{story} {why}"));
    match suspicion {
        Suspicion::Abandoned | Suspicion::Numbered => FindingCode::DuplicateEffect.because(story),
        Suspicion::Overtaken => unsure(
            "The first connection was still open, so this is either a retry after a timeout or \
             other work that looks the same.",
        ),
        Suspicion::AskedForInALaterTest => unsure(
            "The first key came back only after a verdict had been read, as it does when a test \
             that failed is run again with no reset.",
        ),
        Suspicion::AskedForLater => {
            unsure("The first key came back later, so both may have been meant.").into_warning()
        }
    }
}
