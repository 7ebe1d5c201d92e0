//! What a redaction takes out of an authorization: its free text, its attributes and its address.

use serde_json::{Value, json};

use super::expiry::with_expiry_recorded;
use super::save;
use crate::service::redaction::{Redaction, blank};
use crate::service::spend::rules::{Authorization, ReasonCode};
use crate::service::spend::store::{answers, authorizations, entries};
use crate::service::{EventType, Result, Scope};
use crate::value::{AuthorizationId, Object, json};

/// The terms that can have personal data.
const PERSONAL: [&str; 5] = ["purpose", "attributes", "fulfillment", "task", "subactions"];

pub fn redaction(of: &Authorization) -> Redaction {
    let (id, agent, terms) = (of.id, json!(of.agent), of.terms.sent().clone());
    Redaction::default()
        .then_in_other_answers(move |answer| {
            let is_its_dry_run = answer.get("mode").is_some_and(|mode| mode == "dry_run")
                && answer.get("agent_id") == Some(&agent);
            if is_its_dry_run {
                blank_where_equal(answer, &terms);
            }
        })
        .then(move |scope| blank_rows(scope, id))
        .then_in_copies_of(id.0, blank_text)
        .then(move |scope| {
            let mut redacted = authorizations::stored(scope, id)?;
            if redacted.redacted_at.is_some() {
                return Ok(());
            }
            redacted.redacted_at = Some(scope.now);
            save(scope, EventType::AuthorizationRedacted, &redacted)
        })
}

fn blank_rows(scope: &Scope, id: AuthorizationId) -> Result<()> {
    with_expiry_recorded(scope, id)?;
    authorizations::edit_text(scope, id, blank_text)?;
    entries::blank_notes(scope, id)?;
    answers::delete(scope, id)
}

/// A dry run with a key has a stored answer and no id, so it is known by the text that it shares.
fn blank_where_equal(dry_run: &mut Object, terms: &Object) {
    let mut blanked = dry_run.clone();
    blank_text(&mut blanked);
    for name in PERSONAL.into_iter().filter(|name| terms.contains_key(*name)) {
        if dry_run.get(name) == terms.get(name) {
            dry_run[name] = blanked[name].take();
        }
    }
}

/// Takes terms, a review, or any answer or event about an authorization.
fn blank_text(shown: &mut Object) {
    for (name, value) in shown.iter_mut() {
        match name.as_str() {
            "purpose" | "attributes" | "description" | "note" | "reason" => blank(value),
            "fulfillment" => (value.as_object_mut().into_iter().flatten())
                .filter(|(name, _)| *name != "country")
                .for_each(|(_, value)| blank(value)),
            "task" | "subactions" | "answer" | "rulings" | "refund" => {
                objects_in(value).for_each(blank_text);
            }
            // A rejection's message is the reason that a person gave.
            "reasons" => objects_in(value)
                .filter(|reason| reason.get("code") == Some(&json!(ReasonCode::RejectedByOwner)))
                .for_each(|reason| json::set_member(reason, "message", "It was rejected.".into())),
            _ => {}
        }
    }
}

/// The value itself, or the items of a list.
fn objects_in(value: &mut Value) -> impl Iterator<Item = &mut Object> {
    let values = match value {
        Value::Array(items) => items.as_mut_slice(),
        one => std::slice::from_mut(one),
    };
    values.iter_mut().filter_map(Value::as_object_mut)
}
