//! A write whose answer was lost, and that the client never came back to.

use std::collections::{HashMap, HashSet};

use super::traffic::Traffic;
use super::{Finding, FindingCode};
use crate::check::history::Action;
use crate::check::{Exchange, RequestKind};

pub fn never_retried(traffic: &Traffic) -> Vec<Finding> {
    let mut last_of_work = HashMap::new();
    let mut last_read = HashMap::new();
    // The answer to another write can tell how its subject stands now, as a replay does.
    let mut last_news = HashMap::new();
    for (at, exchange) in traffic.exchanges().enumerate() {
        let request = &exchange.request;
        last_news.extend(exchange.heard().and(exchange.subject()).map(|subject| (subject, at)));
        match request.kind {
            // A search that is sent as a POST is marked as repeatable.
            RequestKind::Read | RequestKind::Repeatable => last_read.insert(&request.upstream, at),
            _ => last_of_work.insert(traffic.work(exchange), at),
        };
    }
    let mut lost_before = HashSet::new();
    let is_left = |&(at, exchange): &(usize, &Exchange)| {
        let request = &exchange.request;
        let work = traffic.work(exchange);
        // A client that gives up after a retry has come back to it.
        let is_first_loss = request.is_write() && exchange.is_lost() && lost_before.insert(work);
        is_first_loss
            && request.kind != RequestKind::Repeatable
            && last_of_work[&work] == at
            && last_read.get(&request.upstream) < Some(&at)
            && request.refers_to.as_deref().and_then(|subject| last_news.get(subject)) < Some(&at)
            && (request.key.is_none() || traffic.left_its_key(exchange))
            && !traffic.was_answered(exchange)
            && !traffic.is_named(exchange)
    };
    traffic.exchanges().enumerate().filter(is_left).map(|(_, lost)| describe(lost)).collect()
}

fn describe(Exchange { request, fault, .. }: &Exchange) -> Finding {
    let message = format!(
        "The answer to {request} {} was lost, and no later request repeated it or looked it up.",
        request.under_its_key()
    );
    let finding = FindingCode::NeverRetried.because(message).seen_in([request.id]);
    // The status may be all that the client wanted.
    let got_the_status = fault.is_some_and(|f| matches!(f.action, Action::Cut | Action::Stall));
    if got_the_status { finding.into_warning() } else { finding }
}
