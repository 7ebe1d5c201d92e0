//! The tool `get_budget`.

use serde_json::{Value, json};

use super::{Api, Outcome, Told};
use crate::value::{Currency, Object};

pub fn get_budget(api: &Api, _: Object) -> Outcome {
    const SHOWN: [&str; 6] =
        ["name", "currency", "available_minor", "max_amount_minor", "merchants", "expires_at"];
    let mut facts = Value::from(api.get::<Object>("/usage")?);
    let (mut budgets, mut has_more) = (Vec::new(), false);
    for (path, id) in [
        ("/envelopes", "envelope_id"),
        ("/tasks", "task_id"),
        ("/delegations", "delegated_authority_id"),
    ] {
        let active = api.list::<Value>(path, ("status", "active"))?;
        has_more |= active.has_more;
        budgets.extend(active.data.iter().map(|budget| {
            Object::from_iter(
                [id].iter().chain(&SHOWN).map(|&name| (name.to_owned(), budget[name].clone())),
            )
        }));
    }
    let currency = facts["currency"].as_str().and_then(Currency::parse).unwrap_or_default();
    let sentence = match facts["available_minor"].as_i64() {
        _ if facts["paused"] == true => {
            "You are paused, so every purchase will be denied: tell the user.".to_owned()
        }
        Some(available) => format!(
            "You have {} left to spend, and each purchase needs authorize_purchase.",
            currency.format(available)
        ),
        None => "You have no total limit, but each purchase needs authorize_purchase.".to_owned(),
    };
    facts["budgets"] = json!(budgets);
    facts["has_more_budgets"] = json!(has_more);
    Ok(Told { sentence, facts })
}
