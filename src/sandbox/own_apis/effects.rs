//! What counts as an effect at semel's own APIs: an authorization, a budget or an order, as it
//! stands at the end. Ids, times and free text are left out.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::check::history::{Money, Reference};
use crate::check::{Effect, Exchange, History};
use crate::service::delivery::{OrderStatus, OrderSummary};
use crate::service::setup::NAMED_IDS_END;
use crate::service::spend::{Grant, GrantKind, Status};
use crate::service::{Result, Scope, delivery, spend};
use crate::value::Secrets;

pub fn effects(scope: &Scope, history: &History, secrets: &Secrets) -> Result<Vec<Effect>> {
    // An envelope of a setup file was there before the program ran.
    let is_its_doing =
        |it: &Grant| it.id.number >= NAMED_IDS_END || it.version > 1 || it.revoked_at.is_some();
    let budgets = spend::grants(scope)?.into_iter().filter(is_its_doing).map(budget);
    let made = spend::effects(scope)?.into_iter().map(|made| authorization(made, secrets));
    let mut effects = with_makers(budgets.chain(made), history);
    effects.extend(orders(scope, history, secrets)?);
    Ok(effects)
}

pub fn orders(scope: &Scope, history: &History, secrets: &Secrets) -> Result<Vec<Effect>> {
    let patches = writes(history).filter(|write| write.request.method == "PATCH");
    let changed: HashSet<_> =
        patches.filter_map(|patch| patch.request.refers_to.as_ref()).collect();
    let order = |OrderSummary { id, status, external_ref }| {
        let id = id.to_string();
        let state = format!("{status}{}", if changed.contains(&id) { " and changed" } else { "" });
        Effect {
            kind: "An order".to_owned(),
            description: format!("an order, {state}"),
            state,
            is_undone: status == OrderStatus::Cancelled,
            reference: external_ref.map(|reference| Reference {
                field: "externalRef".to_owned(),
                value: secrets.redact(&reference),
            }),
            id: Some(id),
            ..Effect::default()
        }
    };
    Ok(with_makers(delivery::order_summaries(scope)?.into_iter().map(order), history))
}

fn authorization(made: spend::Effect, secrets: &Secrets) -> Effect {
    let spend::Effect { id, amount_minor, currency, status, spent_minor, .. } = made;
    let payee = secrets.redact(&made.merchant);
    let amount = currency.format(amount_minor);
    let state = format!("{status}, with {} spent", currency.format(spent_minor));
    Effect {
        kind: "An authorization".to_owned(),
        description: format!("an authorization of {amount} at {payee:?}, {state}"),
        work: BTreeMap::from([("amount".into(), amount), ("merchant".into(), payee.clone())]),
        state,
        is_undone: matches!(status, Status::Cancelled | Status::Expired) && !made.has_outcome,
        money: Some(Money { amount_minor, currency, payee }),
        id: Some(id.to_string()),
        ..Effect::default()
    }
}

fn budget(Grant { id, bounds, revoked_at, .. }: Grant) -> Effect {
    let kind = match id.kind {
        GrantKind::Task => "A task",
        GrantKind::Envelope => "An envelope",
        GrantKind::Delegation => "A delegation",
    };
    let amount = bounds.currency.format(bounds.amount_minor.0);
    let state = if revoked_at.is_some() { "revoked" } else { "live" };
    Effect {
        kind: kind.to_owned(),
        description: format!("{} of {amount}, {state}", kind.to_lowercase()),
        work: BTreeMap::from([("amount".into(), amount)]),
        state: state.to_owned(),
        is_undone: revoked_at.is_some(),
        id: Some(id.to_string()),
        ..Effect::default()
    }
}

/// The requests to semel's own APIs that had an effect.
fn writes(history: &History) -> impl DoubleEndedIterator<Item = &Exchange> {
    let exchanges = history.exchanges.iter();
    exchanges
        .filter(|exchange| exchange.request.upstream.is_none() && exchange.committed().is_effect())
}

fn with_makers(effects: impl Iterator<Item = Effect>, history: &History) -> Vec<Effect> {
    // Read from the end, so that the first request to touch a subject is the one that is kept.
    let makers: HashMap<_, _> =
        writes(history).rev().map(|write| (write.subject(), &write.request)).collect();
    let with_maker = |effect: Effect| {
        let made_by = makers.get(&effect.id.as_deref()).copied().cloned();
        Effect { made_by, ..effect }
    };
    effects.map(with_maker).collect()
}
