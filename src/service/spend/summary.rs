//! Events in plain words, for the people who get them as messages.

use serde_json::Value;

use super::rules::{GrantId, Terms};
use super::store::agents;
use crate::service::events::Event;
use crate::service::events::webhooks::Summary;
use crate::service::{EventType, Result, Scope};
use crate::value::text::quoted;
use crate::value::{AgentId, Currency, Id, Object};

pub fn summarize(scope: &Scope, event: &Event) -> Result<Summary> {
    let text = |member| text(&event.data, member);
    // Such as "authorization partly approved".
    let mut happened = event.kind.word().replace(['.', '_'], " ");
    if let Some(name) = event.actor.as_ref().and_then(|actor| actor.name.as_ref()) {
        happened += &format!(", by {name}");
    }
    if event.kind == EventType::BudgetThresholdReached {
        let page = if AgentId::parse(text("budget")).is_some() { "agents" } else { "budgets" };
        let page = format!("{page}?id={}", text("budget"));
        return Ok(Summary { lines: vec![warning(&event.data)], page });
    }
    if !event.kind.word().starts_with("authorization.") {
        let name = event.data.get("name").or(event.data.get("orderId")).and_then(Value::as_str);
        let lines = [
            Some(format!("Event: {happened}.")),
            name.map(|name| format!("About: {}", quoted(name))),
        ];
        return Ok(Summary { lines: lines.into_iter().flatten().collect(), page: String::new() });
    }

    let agent = AgentId::parse(text("agent_id")).map(|id| agents::name(scope, id)).transpose()?;
    let purchase = Terms::stored(event.data.clone()).in_words();
    let agent = agent.unwrap_or_default();
    let mut lines = match event.kind {
        EventType::AuthorizationApprovalRequired => {
            vec![format!("{agent} needs approval to spend {purchase}.")]
        }
        EventType::AuthorizationOverspent => {
            let excess = money(&event.data, "overspent_minor");
            vec![format!("{agent} paid {excess} too much. It was allowed to spend {purchase}.")]
        }
        _ => vec![format!("Event: {happened}."), format!("{agent} asked to spend {purchase}.")],
    };
    if !text("purpose").is_empty() {
        lines.push(format!("Purpose: {}", quoted(text("purpose"))));
    }
    let reasons = event.data.get("reasons").and_then(Value::as_array).into_iter().flatten();
    let reasons = Vec::from_iter(reasons.filter_map(|reason| reason["message"].as_str()));
    if !reasons.is_empty() {
        lines.push(format!("Why: {}", reasons.join(" ")));
    }
    Ok(Summary { lines, page: format!("authorizations?id={}", text("authorization_id")) })
}

fn text<'a>(data: &'a Object, member: &str) -> &'a str {
    data.get(member).and_then(Value::as_str).unwrap_or_default()
}

fn number(data: &Object, member: &str) -> i64 {
    data.get(member).and_then(Value::as_i64).unwrap_or_default()
}

fn money(data: &Object, member: &str) -> String {
    Currency::parse(text(data, "currency")).unwrap_or_default().format(number(data, member))
}

fn warning(data: &Object) -> String {
    let grant = GrantId::of_any_kind(text(data, "budget"));
    format!(
        "The {} {} has reached {}% of its {} limit of {}, and has {} left.",
        grant.map_or("agent", |id| id.kind.word()),
        quoted(text(data, "name")),
        number(data, "warn_at_percent"),
        text(data, "period"),
        money(data, "amount_minor"),
        money(data, "remaining_minor"),
    )
}
