use rusqlite::types::FromSql;
use serde_json::{Value, json};

use super::*;
use crate::service::db::Memoized;
use crate::service::input::typed_at;
use crate::service::spend::rules::{Bounds, GrantKind};
use crate::value::text::FOLDS;
use crate::value::{AgentId, Day};

/// 2030-01-01T00:00:00Z
const NOW: Timestamp = Timestamp(1_893_456_000_000);

fn agent(policy: &Value, reserved: i64, spent: i64) -> Budget<Agent> {
    let policy = typed_at::<Policy>("policy", policy).unwrap().settle(true).unwrap();
    let mut ledger = Ledger::default();
    ledger.totals.add(Day(0), reserved, spent);
    let (agent_id, name) = (AgentId(1), String::new());
    let of = Agent {
        agent_id,
        name,
        policy,
        policy_version: 1,
        created_at: NOW,
        paused_at: None,
        revoked_at: None,
    };
    Budget { of, ledger }
}

fn alone(own: Budget<Agent>) -> Authority {
    Authority { own, above: vec![], grants: vec![], foreign: vec![], recent: vec![] }
}

fn over(mut base: Value, changes: &Value) -> Value {
    base.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    base
}

fn rule(changes: &Value, authority: &Authority) -> Assessment {
    let request = over(json!({"amount_minor": 1000, "merchant": "Acme"}), changes);
    decide(&Terms::read(request.as_object().unwrap().clone()).unwrap(), authority, NOW)
}

/// The decision, then its reasons, then what is missing.
fn summary(changes: &Value, authority: &Authority) -> String {
    let Assessment { decision, reasons, missing, .. } = rule(changes, authority);
    let words = [decision.word()].into_iter().chain(reasons.iter().map(|r| r.code.word()));
    Vec::from_iter(words.chain(missing.iter().map(String::as_str))).join(" ")
}

#[test]
#[rustfmt::skip]
fn each_rule_of_a_policy_decides_as_its_row_says() {
    let parts = json!([{"amount_minor": 400}, {"amount_minor": 600, "merchant": "Other", "action_type": "bet"}]);
    for (policy, request, expected) in [
        (json!({}), json!({}), "AUTHORIZED"),
        (json!({}), json!({"currency": "usd"}), "AUTHORIZED"),
        (json!({}), json!({"currency": "EUR"}), "DENIED currency_not_allowed"),
        (json!({}), json!({"amount_minor": 50_000}), "AUTHORIZED"),
        (json!({}), json!({"amount_minor": 50_001}), "APPROVAL_REQUIRED approval_threshold"),
        (json!({}), json!({"amount_minor": 100_000}), "APPROVAL_REQUIRED approval_threshold"),
        (json!({}), json!({"amount_minor": 100_001}), "DENIED amount_above_maximum approval_threshold"),
        (json!({"max_amount_minor": 0}), json!({"amount_minor": 1}), "DENIED amount_above_maximum"),
        (json!({"limits": [{"period": "week", "amount_minor": 0}]}), json!({}), "DENIED limit_exceeded"),
        (json!({"max_amount_minor": null, "approval_above_minor": null, "limits": null}), json!({"amount_minor": MAX_INTEGER}), "AUTHORIZED"),
        (json!({}), json!({"merchant": " blocked  MERCHANT"}), "DENIED merchant_blocked"),
        (json!({}), json!({"merchant": "Blocked Merchant Two"}), "AUTHORIZED"),
        (json!({"allowed_merchants": ["ＡＣＭＥ"]}), json!({}), "AUTHORIZED"),
        (json!({"allowed_merchants": []}), json!({}), "DENIED merchant_not_allowed"),
        (json!({"allowed_merchants": ["Acme"]}), json!({"subactions": parts}), "DENIED merchant_not_allowed"),
        (json!({}), json!({"amount_minor": null, "merchant": " "}), "NEEDS_INFORMATION amount_minor merchant"),
        (json!({}), json!({"amount_minor": 60_000, "merchant": null}), "NEEDS_INFORMATION approval_threshold merchant"),
        (json!({}), json!({"currency": "EUR", "merchant": null}), "DENIED currency_not_allowed merchant"),
        (json!({"required_terms": ["purpose", "attributes.cost_center"]}), json!({"purpose": " ", "attributes": {}}), "NEEDS_INFORMATION purpose attributes.cost_center"),
        (json!({"required_terms": ["attributes.cost_center"]}), json!({"attributes": {"cost_center": 7}}), "AUTHORIZED"),
        (json!({}), json!({"task": {"max_amount_minor": 1000, "merchants": ["acme"]}}), "AUTHORIZED"),
        (json!({}), json!({"task": {"max_amount_minor": 999}}), "DENIED task_exceeded"),
        (json!({}), json!({"task": {"merchants": ["Other"]}}), "DENIED task_exceeded"),
        (json!({}), json!({"task": {"expires_at": "2030-01-01T00:00:00Z"}}), "DENIED task_exceeded"),
        (json!({}), json!({"commitment": "OPEN_ENDED"}), "APPROVAL_REQUIRED commitment_needs_approval"),
        (json!({}), json!({"recurring": true}), "APPROVAL_REQUIRED commitment_needs_approval"),
        (json!({"commitments": null, "approval_above_minor": null}), json!({"recurring": true}), "AUTHORIZED"),
        (json!({"commitments": null, "approval_above_minor": MAX_INTEGER}), json!({"recurring": true, "amount_minor": 1}), "APPROVAL_REQUIRED approval_threshold"),
        (json!({}), json!({"recurring": false}), "AUTHORIZED"),
        (json!({"commitments": ["RECURRING"]}), json!({"recurring": {"max_occurrences": 50}}), "AUTHORIZED"),
        (json!({"commitments": ["RECURRING"]}), json!({"recurring": {"max_occurrences": 51}}), "APPROVAL_REQUIRED approval_threshold"),
        (json!({"commitments": null}), json!({"recurring": {"max_occurrences": MAX_INTEGER}, "amount_minor": 5000}), "APPROVAL_REQUIRED approval_threshold"),
        (json!({}), json!({"disclosures": ["Email"]}), "AUTHORIZED"),
        (json!({}), json!({"disclosures": ["email", "passport"]}), "APPROVAL_REQUIRED disclosure_needs_approval"),
        (json!({"blocked_actions": ["purchase"]}), json!({}), "DENIED action_blocked"),
        (json!({"blocked_actions": ["purchase"]}), json!({"action_type": " "}), "DENIED action_blocked"),
        (json!({"blocked_actions": ["bet"]}), json!({"action_class": "BET"}), "DENIED action_blocked"),
        (json!({"blocked_actions": ["bet"]}), json!({"subactions": parts}), "DENIED action_blocked"),
        (json!({"fulfillment_countries": ["NO"]}), json!({"fulfillment": {"country": "no"}}), "AUTHORIZED"),
        (json!({"fulfillment_countries": ["NO"]}), json!({"fulfillment": {"country": "SE"}}), "DENIED country_not_allowed"),
        (json!({"fulfillment_countries": ["NO"]}), json!({}), "NEEDS_INFORMATION fulfillment.country"),
    ] {
        assert_eq!(summary(&request, &alone(agent(&policy, 0, 0))), expected, "{policy} {request}");
    }
}

#[test]
fn a_limit_counts_what_is_reserved_and_what_is_spent() {
    let policy = json!({"limits": [{"period": "day", "amount_minor": 3000}]});
    assert_eq!(summary(&json!({}), &alone(agent(&policy, 1000, 1000))), "AUTHORIZED");
    assert_eq!(summary(&json!({}), &alone(agent(&policy, 1000, 1001))), "DENIED limit_exceeded");
    let unlimited = agent(&json!({"limits": null}), MAX_INTEGER - 999, 0);
    assert_eq!(summary(&json!({}), &alone(unlimited)), "DENIED limit_exceeded");
}

#[test]
fn earlier_parts_matter_only_where_the_policy_asks() {
    for (on_split, earlier_minor, expected) in [
        ("record", 49_001, "AUTHORIZED"),
        ("require_approval", 49_000, "AUTHORIZED"),
        ("require_approval", 49_001, "APPROVAL_REQUIRED split_amount"),
    ] {
        let own = agent(&json!({"on_split": on_split}), 0, 0);
        let recent = vec![Recent { earlier_minor, added_minor: 1000 }];
        assert_eq!(summary(&json!({}), &Authority { recent, ..alone(own) }), expected);
    }
}

fn with_grant(changes: &Value) -> Authority {
    let usual = json!({"name": "", "amount_minor": 1000, "currency": "USD", "period": "total"});
    let bounds: Bounds = typed_at("bounds", &over(usual, changes)).unwrap();
    let id = GrantId { kind: GrantKind::Envelope, number: 2 };
    let (parent, maker, holders, revoked_at) = (None, None, None, None);
    let of = Grant { id, parent, maker, holders, bounds, version: 1, created_at: NOW, revoked_at };
    let grants = vec![Budget { of, ledger: Ledger::default() }];
    Authority { grants, ..alone(agent(&json!({}), 0, 0)) }
}

#[test]
fn each_bound_of_a_grant_denies_and_names_it() {
    for (bounds, expected) in [
        (json!({"amount_minor": 999}), "DENIED limit_exceeded"),
        (json!({"max_amount_minor": 999}), "DENIED amount_above_maximum"),
        (json!({"merchants": ["Other"]}), "DENIED merchant_not_allowed"),
        (json!({"currency": "EUR"}), "DENIED currency_not_allowed"),
        (json!({"starts_at": "2030-01-01T00:00:01Z"}), "DENIED grant_inactive"),
        (json!({"expires_at": "2030-01-01T00:00:00Z"}), "DENIED grant_inactive"),
    ] {
        let authority = with_grant(&bounds);
        assert_eq!(summary(&json!({}), &authority), expected, "{bounds}");
        assert_eq!(
            json!(rule(&json!({}), &authority).reasons)[0]["budget"],
            "env_0000000000000002"
        );
    }
}

#[test]
fn a_reservation_ends_at_the_earliest_of_its_ttl_and_every_window() {
    let authority = with_grant(&json!({"expires_at": "2030-01-01T01:00:00Z"}));
    for (request, seconds) in [
        (json!({}), 900),
        (json!({"ttl_seconds": 86_400}), 3600),
        (json!({"task": {"expires_at": "2030-01-01T00:01:00Z"}}), 60),
    ] {
        assert_eq!(rule(&request, &authority).expires_at, NOW.plus_seconds(seconds));
    }
}

#[test]
fn a_stored_list_is_folded_once_however_many_names_and_requests_meet_it() {
    let names = Vec::from_iter((0..1000).map(|n| format!("Butikk på hjørnet {n}")));
    let stored = json!({"allowed_merchants": names, "blocked_actions": names}).to_string();
    let parts = vec![json!({"amount_minor": 20, "merchant": names[999], "action_type": "buy"}); 50];
    let request = json!({"merchant": names[0], "subactions": parts});
    let folds = [(); 2].map(|()| {
        let before = FOLDS.get();
        let Memoized(policy) = FromSql::column_result(stored.as_str().into()).unwrap();
        let mut own = agent(&json!({}), 0, 0);
        own.of.policy = policy;
        assert_eq!(summary(&request, &alone(own)), "AUTHORIZED");
        FOLDS.get() - before
    });
    assert!(folds[0] < 2300 && folds[1] < 300, "{folds:?}");
}
