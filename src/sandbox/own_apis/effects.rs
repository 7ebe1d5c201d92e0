//! What counts as an effect at semel's own APIs: an authorization or an order, as it stands at the
//! end. Ids, times and free text are left out.

use std::collections::{BTreeMap, HashMap};

use crate::accounts::Scope;
use crate::error::Result;
use crate::history::{Effect, History, Money};
use crate::secrets::Secrets;
use crate::{delivery, spend};

pub fn effects(scope: &Scope, history: &History, secrets: &Secrets) -> Result<Vec<Effect>> {
    let authorizations = spend::effects(scope)?.into_iter().map(|made| {
        let spend::Effect { id, amount_minor, currency, status, spent_minor, .. } = made;
        let payee = secrets.redact(&made.merchant);
        let amount = currency.format(amount_minor);
        let state = format!("{status}, with {} spent", currency.format(spent_minor));
        Effect {
            kind: "An authorization".to_owned(),
            description: format!("an authorization of {amount} at {payee:?}, {state}"),
            work: BTreeMap::from([("amount".into(), amount), ("merchant".into(), payee.clone())]),
            state,
            money: Some(Money { amount_minor, currency, payee }),
            id: Some(id.to_string()),
            ..Effect::default()
        }
    });
    let orders = delivery::order_statuses(scope)?.into_iter().map(|(id, status)| Effect {
        kind: "An order".to_owned(),
        description: format!("an order, {status}"),
        state: status.to_string(),
        id: Some(id.to_string()),
        ..Effect::default()
    });

    // Read from the end, so that the first request to touch a subject is the one that is kept.
    let writes =
        history.exchanges.iter().rev().filter(|exchange| {
            exchange.request.upstream.is_none() && exchange.committed().is_effect()
        });
    let makers: HashMap<_, _> = writes.map(|write| (write.subject(), &write.request)).collect();
    let with_maker = |effect: Effect| {
        let made_by = makers.get(&effect.id.as_deref()).copied().cloned();
        Effect { made_by, ..effect }
    };
    Ok(authorizations.chain(orders).map(with_maker).collect())
}
