//! The rules on how a client chooses its keys.

use std::collections::HashSet;

use super::traffic::Traffic;
use super::{Finding, FindingCode, MAX_ALIKE};
use crate::check::Exchange;
use crate::check::history::RefusalKind;
use crate::value::KeyResult;

pub fn reused(traffic: &Traffic) -> Vec<Finding> {
    let mut seen = HashSet::new();
    let reuses = traffic.exchanges().filter(|exchange| {
        exchange.result() == Some(KeyResult::Reused) && seen.insert(exchange.request.key_id())
    });
    let describe = |(nth, Exchange { request, .. }): (usize, &Exchange)| {
        // This searches the whole history, so it is done only for those that will be listed.
        let differing = (nth < MAX_ALIKE).then(|| traffic.history.differing_fields(request));
        let (first, fields) = differing.flatten().unzip();
        let fields = fields.filter(|fields| !fields.is_empty());
        let fields =
            fields.map(|fields| format!(": {:.300}", fields.join(", "))).unwrap_or_default();
        FindingCode::KeyReused
            .because(format!("{request} changed {}{fields}.", request.under_its_key()))
            .seen_in(first.into_iter().chain([request.id]))
    };
    reuses.enumerate().map(describe).collect()
}

pub fn missing(traffic: &Traffic) -> Vec<Finding> {
    let has_a_bad_key = |exchange: &&Exchange| {
        exchange.refusal().is_some_and(|refusal| refusal.kind == RefusalKind::BadKey)
    };
    let describe = |Exchange { request, .. }: &Exchange| {
        let message = match &request.key {
            Some(key) => format!(
                "{request} was sent with the malformed key {:?}. A key is sent once, and is {}.",
                key.text, key.form
            ),
            None => format!("{request} was sent with no key."),
        };
        FindingCode::KeyMissing.because(message).seen_in([request.id])
    };
    traffic.exchanges().filter(has_a_bad_key).map(describe).collect()
}

pub fn made_by_an_sdk(traffic: &Traffic) -> Vec<Finding> {
    let first = traffic
        .exchanges()
        .map(|exchange| &exchange.request)
        .find(|request| request.key.as_ref().is_some_and(|key| key.is_sdk_default));
    Vec::from_iter(first.map(|request| {
        let message =
            format!("{request} had an SDK's default key, which no second call would share.");
        FindingCode::DefaultKey.because(message).seen_in([request.id])
    }))
}
