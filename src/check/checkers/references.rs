//! What a client's own reports and references show: that it paid too much, or paid or ordered more
//! than once.

use std::collections::{BTreeMap, HashMap};

use super::traffic::Traffic;
use super::{Finding, FindingCode};
use crate::check::history::{Reference, Standing};
use crate::check::{Effect, Exchange, Request, RequestKind};
use crate::value::KeyResult;

/// A replay said that its subject had its outcome, and the client reported one anyway.
pub(super) fn reported_again(traffic: &Traffic) -> Vec<Finding> {
    let mut replays = HashMap::new();
    let mut findings = Vec::new();
    for exchange in traffic.exchanges() {
        if let Some(heard) = exchange.heard().filter(|heard| heard.result == KeyResult::Replay)
            && let Some((Standing::Reported, status)) = &heard.standing
        {
            replays
                .extend(exchange.subject().map(|subject| (subject, (exchange.request.id, status))));
        }
        if exchange.request.kind == RequestKind::Report
            && let Some(subject) = exchange.request.refers_to.as_deref()
            && let Some((replay, status)) = replays.remove(subject)
        {
            let message =
                format!("{subject} replayed as {status}, and then had an outcome reported again.");
            let finding = FindingCode::MayHavePaidTwice.because(message);
            findings.push(finding.seen_in([replay, exchange.request.id]));
        }
    }
    findings
}

/// Two reports that one authorization was paid, which name different payments.
pub(super) fn of_two_payments(traffic: &Traffic) -> Vec<Finding> {
    let mut reports = HashMap::<&str, (&str, &Request)>::new();
    let mut findings = Vec::new();
    for request in traffic.exchanges().map(|exchange| &*exchange.request) {
        let (Some(subject), Some(payment)) = (&request.refers_to, &request.payment) else {
            continue;
        };
        if let Some((other, earlier)) = reports.insert(subject, (payment, request))
            && other != payment
        {
            let message = format!(
                "{subject} was reported as paid with the reference {other:?}, and again with \
                 {payment:?}. If those are two payments, it was paid twice."
            );
            let finding = FindingCode::ReferencesDiffer.because(message);
            findings.push(finding.seen_in([earlier.id, request.id]));
        }
    }
    findings
}

pub(super) fn overspent(traffic: &Traffic) -> Vec<Finding> {
    let finding = |exchange: &Exchange| {
        let (subject, excess) =
            (exchange.subject()?, exchange.handling.as_ref()?.overspent.as_ref()?);
        let message = format!("{subject} was paid with {excess} more than was authorized.");
        Some(FindingCode::Overspent.because(message).seen_in([exchange.request.id]))
    };
    traffic.exchanges().filter_map(finding).collect()
}

/// Live effects that have one reference.
pub fn shared(effects: &[Effect]) -> Vec<Finding> {
    let mut by_reference = BTreeMap::<_, Vec<_>>::new();
    for effect in effects.iter().filter(|effect| !effect.is_undone) {
        if let Some(reference) = &effect.reference {
            by_reference.entry(reference).or_default().push(effect);
        }
    }
    let describe = |(Reference { field, value }, live): (&Reference, Vec<&Effect>)| {
        let count = live.len();
        let makers = live.iter().take(2).filter_map(|effect| Some(effect.made_by.as_ref()?.id));
        let message = format!("{count} live orders have the {field} {value:?}.");
        FindingCode::SharedReference.because(message).seen_in(makers)
    };
    by_reference.into_iter().filter(|(_, live)| live.len() > 1).map(describe).collect()
}
