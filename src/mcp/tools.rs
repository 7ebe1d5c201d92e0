//! What each tool does.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::purchase::Purchase;
use super::work::{self, Work};
use super::{Api, Outcome, Told};
use crate::error::Error;
use crate::spend::{OutcomeStatus, Status, Terms};
use crate::value::id::AuthorizationId;
use crate::value::{Amount, Currency, Name, Object, json, text, whole_number};

pub const DEFAULT_WAIT_SECONDS: i64 = 30;
pub const MAX_WAIT_SECONDS: i64 = 45;

whole_number!(Wait, 0, MAX_WAIT_SECONDS);

/// A misspelt term would leave a rule unchecked, so it is refused. A made-up key is dropped.
fn terms(mut arguments: Object) -> Outcome<Terms> {
    arguments.retain(|name, _| name != "work_id" && name != "idempotency_key");
    match arguments.keys().find(|name| !Terms::is_term(name)) {
        Some(name) => {
            Err(Error::invalid(&format!("{name:.100}"), "is not an argument of this tool").into())
        }
        None => Ok(Terms::read(arguments)?),
    }
}

pub fn check_purchase(api: &Api, arguments: Object) -> Outcome {
    let mut body = terms(arguments)?.sent().clone();
    body.insert("mode".to_owned(), "dry_run".into());
    Ok(api.post::<Purchase>("/authorize", &body, None)?.told())
}

pub fn authorize_purchase(api: &Api, arguments: Object) -> Outcome {
    #[derive(Deserialize)]
    struct Arguments {
        work_id: Name,
    }
    let Arguments { work_id } = json::typed(&arguments)?;
    let work_id = work_id.trim();
    if text::is_blank(work_id) {
        return Err(Error::invalid("work_id", "must not be blank").into());
    }
    // The key holds only a hash, so this is where an approver can read it.
    let mut sent = terms(arguments)?.sent().clone();
    json::set_member(&mut sent, "attributes.work_id", work_id.into());
    Work::named(work_id).authorize(api, &Terms::stored(sent))
}

pub fn wait_for_approval(api: &Api, arguments: Object) -> Outcome {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Arguments {
        authorization_id: AuthorizationId,
        timeout_seconds: Option<Wait>,
    }
    let Arguments { authorization_id, timeout_seconds } = json::typed(&arguments)?;
    let seconds = timeout_seconds.map_or(DEFAULT_WAIT_SECONDS, |wait| wait.0);
    let path = format!("/authorizations/{authorization_id}?wait={seconds}");
    let found: Purchase = api.poll(&path, Duration::from_secs(seconds as u64))?;
    // An earlier attempt at the same work may have been reported late since this one was made.
    let attempts = match Work::retried_by(&found).filter(|_| found.is(Status::Active)) {
        Some(work) => work.attempts(api)?,
        None => Vec::new(),
    };
    Ok(work::state_of(&attempts).unwrap_or_else(|| found.told()))
}

pub fn report_outcome(api: &Api, mut arguments: Object) -> Outcome {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Arguments {
        authorization_id: AuthorizationId,
        status: OutcomeStatus,
        amount_minor: Option<Amount>,
        reference: Option<Name>,
    }
    let report: Arguments = json::typed(&arguments)?;
    let path = format!("/authorizations/{}", report.authorization_id);
    arguments.shift_remove("authorization_id");
    // What was paid must be counted, also after an expiry.
    arguments.insert("late".to_owned(), true.into());
    let stored: Purchase = match api.post::<Purchase>(&format!("{path}/outcome"), &arguments, None)
    {
        Err(refusal) if refusal.facts["error"] == "outcome_already_recorded" => api.get(&path)?,
        reported => return Ok(reported?.told()),
    };
    let agrees = stored.state.outcome.as_ref().is_some_and(|outcome| {
        let claimed = report.amount_minor.map_or(stored.terms.amount(), |amount| amount.0);
        let references = outcome.reference.as_deref().zip(report.reference.as_deref());
        outcome.status == report.status
            && (!stored.was_paid() || outcome.amount_minor == claimed)
            && references.is_none_or(|(kept, given)| kept == given)
    });
    if agrees {
        return Ok(stored.told());
    }
    let sentence = "This report was not recorded, since another outcome already is: tell the user, \
                    because money may have been spent that no budget counts.";
    Err(stored.refusing("outcome_already_recorded", sentence))
}

pub fn cancel_purchase(api: &Api, arguments: Object) -> Outcome {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Arguments {
        authorization_id: AuthorizationId,
    }
    let Arguments { authorization_id } = json::typed(&arguments)?;
    let path = format!("/authorizations/{authorization_id}");
    match api.post::<Purchase>(&format!("{path}/cancel"), &Object::new(), None) {
        Err(refusal) if refusal.facts["error"] == "authorization_not_active" => {
            let sentence = "It had already ended, so it could not be cancelled.";
            Err(api.get::<Purchase>(&path)?.refusing("authorization_not_active", sentence))
        }
        cancelled => Ok(cancelled?.told()),
    }
}

pub fn get_budget(api: &Api, _: Object) -> Outcome {
    const SHOWN: [&str; 6] =
        ["name", "currency", "available_minor", "max_amount_minor", "merchants", "expires_at"];
    let mut facts = Value::from(api.get::<Object>("/usage")?);
    let mut budgets = Vec::new();
    for (path, id) in [
        ("/envelopes", "envelope_id"),
        ("/tasks", "task_id"),
        ("/delegations", "delegated_authority_id"),
    ] {
        let listed: Value = api.get(path)?;
        let active = listed["data"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|budget| budget["status"] == "active");
        budgets.extend(active.map(|budget| {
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
    Ok(Told { sentence, facts })
}
