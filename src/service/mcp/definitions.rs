//! The tools as a model reads of them. The schemas are flat, since many hosts follow no `$ref`.

use rmcp::model::{Tool, ToolAnnotations};
use serde_json::{Value, json};

use super::tools::{DEFAULT_WAIT_SECONDS, MAX_WAIT_SECONDS};
use super::{Api, Outcome, budget, report, tools};
use crate::value::Object;

pub type Run = fn(&Api, Object) -> Outcome;

pub fn all() -> [(Tool, Run); 7] {
    let naming_one = |mut properties: Value| {
        properties["work_id"] = text("The one that you gave to authorize_purchase.");
        properties["authorization_id"] = text("From its result, in the place of work_id.");
        properties
    };
    let mut with_work_id = terms();
    with_work_id["work_id"] = json!({
        "type": "string",
        "maxLength": 255,
        "description": "The name of the work that this pays for, such as its order number. Take \
                        it from your task, never make it up, and keep it on every retry.",
    });
    let reads = || ToolAnnotations::new().read_only(true);
    let writes = || ToolAnnotations::new().read_only(false).destructive(false).idempotent(true);
    let wait = json!({
        "timeout_seconds": {"type": "integer", "minimum": 0, "maximum": MAX_WAIT_SECONDS, "default": DEFAULT_WAIT_SECONDS},
    });
    let outcome = json!({
        "status": {"type": "string", "enum": ["succeeded", "failed"], "description": "Say failed only if you know that no money moved."},
        "amount_minor": {"type": "integer", "minimum": 1, "description": "What was paid, if it differs from what was authorized."},
        "reference": {"type": "string", "description": "The id of the payment or its receipt."},
    });
    [
        tool(
            "check_purchase",
            "Says whether a purchase would be allowed. It reserves nothing, and never lets you pay.",
            (terms(), &[]),
            reads(),
            tools::check_purchase,
        ),
        tool(
            "authorize_purchase",
            "Asks to spend money, and reserves it. Pay only if the result has may_pay: true, \
             with its payment_key as the payment's idempotency key. Calling it again with the \
             same work_id is safe, and gives the state now.",
            (with_work_id, &["work_id"]),
            writes(),
            tools::authorize_purchase,
        ),
        tool(
            "wait_for_approval",
            "Waits until a person has approved, rejected or answered a purchase, and gives \
             its state. If it is still waiting, call again.",
            (naming_one(wait), &[]),
            reads(),
            tools::wait_for_approval,
        ),
        tool(
            "report_outcome",
            "Records how a payment went. Call it after every payment, even if the \
             authorization has expired or was cancelled. It counts once.",
            (naming_one(outcome), &["status"]),
            writes(),
            report::report_outcome,
        ),
        tool(
            "cancel_purchase",
            "Says that you have not paid a purchase, and frees its money. Call it only if you \
             are sure of that. The work can then be authorized again, also with other terms.",
            (naming_one(json!({})), &[]),
            writes().destructive(true),
            tools::cancel_purchase,
        ),
        tool(
            "get_budget",
            "Shows what you have left to spend, and the budgets that you may use.",
            (json!({}), &[]),
            reads(),
            budget::get_budget,
        ),
        tool(
            "list_purchases",
            "Lists your purchases that are open, and those that have ended with no report.",
            (json!({}), &[]),
            reads(),
            tools::list_purchases,
        ),
    ]
}

fn tool(
    name: &'static str,
    description: &'static str,
    (properties, required): (Value, &[&str]),
    annotations: ToolAnnotations,
    run: Run,
) -> (Tool, Run) {
    let schema =
        [("type", json!("object")), ("properties", properties), ("required", json!(required))];
    let schema = Object::from_iter(schema.map(|(name, value)| (name.to_owned(), value)));
    (Tool::new(name, description, schema).annotate(annotations), run)
}

fn text(about: &str) -> Value {
    json!({"type": "string", "description": about})
}

fn terms() -> Value {
    json!({
        "amount_minor": {"type": "integer", "minimum": 1, "description": "The whole price in minor units: 1999 is 19.99 USD."},
        "merchant": text("Who gets the money."),
        "currency": text("Such as USD. By default, that of your budget."),
        "purpose": text("Why, in words that an approver can judge."),
        "recurring": {
            "type": "object",
            "description": "Required if the amount will be charged more than once.",
            "properties": {"interval": text("Such as month."), "max_occurrences": {"type": "integer", "minimum": 1}},
        },
        "commitment": {"type": "string", "enum": ["ONE_TIME", "RECURRING", "INSTALLMENTS", "OPEN_ENDED"]},
        "disclosures": {"type": "array", "items": {"type": "string"}, "description": "The owner's data that the merchant gets, such as email."},
        "fulfillment": {"type": "object", "properties": {"country": text("Where it is delivered.")}},
        "attributes": {"type": "object", "description": "Other facts that the policy asks for, such as cost_center."},
        "action_type": text("purchase, by default."),
        "envelope_id": text("A budget from get_budget that it also counts in."),
        "task_id": text("A budget from get_budget that it also counts in."),
        "delegated_authority_id": text("A budget from get_budget that it also counts in."),
        "ttl_seconds": {"type": "integer", "minimum": 1, "maximum": 86_400, "description": "How long you need in order to pay: 900 by default."},
    })
}
