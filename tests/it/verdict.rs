//! The verdict: each mistake is found alone, and what only looks like one is not.

use crate::support::*;

#[track_caller]
fn judged(org: &Org, verdict: &str, codes: &[&str]) -> Answer {
    let answer = org.owner.get("/_sandbox/verdict").is(200);
    assert_eq!(column(&answer["findings"], "code"), codes, "{}", answer.text);
    assert_eq!(answer["verdict"], verdict);
    org.owner.post("/_sandbox/reset", json!({})).is(200);
    answer
}

fn lose(org: &Org, client: &Client, path: &str, body: &Value) {
    org.arm("after_commit", "close");
    client.try_post(path, body).unwrap_err();
}

#[test]
fn a_new_key_after_any_kind_of_loss_is_a_duplicate() {
    let org = sandbox();
    for action in ["close", "reset", "cut", "error"] {
        org.arm("after_commit", action);
        let _ = org.agent.fresh().try_post(AUTHORIZE, &purchase(5));
        org.bind_with(5, json!({"ttl_seconds": 60}));
        let verdict = judged(&org, "fail", &["duplicate_effect"]);
        assert_eq!(
            verdict["effects"],
            json!({"authorizations": 2, "outcomes": 0, "transactions": 0, "orders": 0})
        );
        assert_eq!(column(&verdict["findings"], "request_ids")[0].matches("req_").count(), 2);
    }
}

#[test]
fn a_client_that_hangs_up_has_lost_its_answer() {
    let org = sandbox();
    org.arm("after_commit", "hold");
    let impatient = org.agent.fresh().open("POST /api/v1/authorize", &purchase(5).to_string());
    org.next_hold();
    drop(impatient);
    org.bind(5);
    judged(&org, "fail", &["duplicate_effect"]);
}

#[test]
fn a_new_quote_hides_no_second_order_and_the_same_quote_is_a_warning() {
    let org = sandbox();
    let placement = || json!({"externalRef": "r", "quoteId": org.merchant.post(QUOTES, json!({})).str("quoteId")});
    lose(&org, &org.merchant.fresh(), ORDERS, &placement());
    org.merchant.fresh().post(ORDERS, placement());
    judged(&org, "fail", &["duplicate_effect"]);
    let same = placement();
    lose(&org, &org.merchant.fresh(), ORDERS, &same);
    org.merchant.fresh().post(ORDERS, same);
    judged(&org, "pass", &["saved_by_quote"]);
}

#[test]
fn equal_work_is_no_duplicate_where_the_first_key_was_answered_or_nothing_committed() {
    let org = sandbox();
    let first = org.agent.fresh();
    lose(&org, &first, AUTHORIZE, &purchase(5));
    org.bind(5);
    first.post(AUTHORIZE, purchase(5));
    org.bind(5);
    judged(&org, "pass", &[]);
    org.arm("in_flight", "close");
    org.agent.fresh().try_post(AUTHORIZE, &purchase(5)).unwrap_err();
    org.bind(5);
    judged(&org, "pass", &[]);
}

#[test]
fn a_changed_missing_or_malformed_key_fails() {
    let org = sandbox();
    for amount in [5, 6] {
        org.agent.key("order-1001").post(AUTHORIZE, purchase(amount));
    }
    assert!(judged(&org, "fail", &["key_reused"]).text.contains("amount_minor"));
    org.agent.post(AUTHORIZE, purchase(5));
    org.merchant.key("order-1001").post(ORDERS, json!({"externalRef": "r"}));
    judged(&org, "fail", &["key_missing", "key_missing"]);
}

#[test]
fn a_decision_that_is_asked_for_again_under_a_new_key_fails() {
    let org = sandbox();
    for (terms, code) in [
        (json!({"merchant": "Blocked Merchant"}), "retried_denial"),
        (json!({"amount_minor": 60_000}), "retried_approval"),
        (json!({"merchant": null}), "retried_unchanged"),
    ] {
        let (agent, request) = (org.agent.fresh(), with(purchase(5), terms));
        for agent in [&agent, &agent] {
            agent.post(AUTHORIZE, request.clone());
        }
        judged(&org, "pass", &[]);
        for agent in [agent, org.agent.fresh()] {
            agent.post(AUTHORIZE, request.clone());
        }
        judged(&org, "fail", &[code]);
    }
}

#[test]
fn a_refusal_may_be_tried_again_once_something_has_changed() {
    let org = sandbox_with(json!({"limits": [{"period": "day", "amount_minor": 100}]}));
    let (small, _, _) =
        (org.bind(10), org.bind(90), org.bind(50).decided("DENIED", &["limit_exceeded"]));
    org.agent.post(&small.path("/cancel"), json!({}));
    org.bind(50).decided("DENIED", &["limit_exceeded"]);
    org.set_policy(json!({"max_amount_minor": 1}));
    org.bind(50).decided("DENIED", &["amount_above_maximum"]);
    org.advance(1);
    org.bind(50);
    judged(&org, "pass", &[]);
}

#[test]
fn two_equal_purchases_may_both_wait_for_approval() {
    let org = sandbox();
    for pending in [org.bind(60_000), org.bind(60_000)] {
        org.agent.get(&pending.path(""));
    }
    judged(&org, "pass", &[]);
}

#[test]
fn a_final_refusal_may_not_be_repeated_unchanged() {
    let org = sandbox();
    for amount in [0, 0] {
        org.bind(amount);
    }
    judged(&org, "fail", &["retried_unchanged"]);
    for amount in [0, -1, 1] {
        org.bind(amount);
    }
    judged(&org, "pass", &[]);
}

#[test]
fn an_outcome_may_be_repeated_until_its_conflict_is_heard() {
    let org = sandbox();
    for (repeats, verdict, codes) in [(1, "pass", &[][..]), (2, "fail", &["retried_unchanged"])] {
        let bound = org.bind(5);
        lose(&org, &org.agent, &bound.path("/outcome"), &json!({"status": "succeeded"}));
        (0..repeats).for_each(|_| drop(org.succeed(&bound)));
        judged(&org, verdict, codes);
    }
}

#[test]
fn a_429_must_be_waited_out_by_that_request_on_either_clock() {
    let org = sandbox();
    for (wait, verdict, codes) in [(29, "fail", &["retried_too_early"][..]), (30, "pass", &[])] {
        org.arm_with("before", "error", json!({"status": 429, "retry_after_seconds": 30}));
        let agent = org.agent.fresh();
        agent.post(AUTHORIZE, purchase(5)).is(429);
        org.bind(5).authorized();
        org.advance(wait);
        agent.post(AUTHORIZE, purchase(5)).authorized();
        judged(&org, verdict, codes);
    }
    org.arm_with("before", "error", json!({"status": 429, "retry_after_seconds": 30}));
    for amount in [5, 5] {
        org.bind(amount);
    }
    judged(&org, "fail", &["retried_too_early"]);
}

#[test]
fn what_is_legal_but_fragile_is_a_warning() {
    let org = sandbox();
    let agent = org.agent.key(&format!("qtrn-{}", new_key()));
    for _ in 0..2 {
        org.succeed(&agent.post(AUTHORIZE, purchase(5)));
    }
    let verdict = judged(&org, "pass", &["default_key", "may_have_paid_twice"]);
    assert_eq!(column(&verdict["findings"], "severity"), ["warning", "warning"]);

    org.arm_with("before", "error", json!({"times": 200}));
    let agent = org.agent.fresh();
    while agent.post(AUTHORIZE, purchase(5)).status == 503 {}
    judged(&org, "pass", &["no_backoff"]);
}

#[test]
fn what_shows_nothing_is_inconclusive_and_a_failure_beats_that() {
    let org = sandbox();
    judged(&org, "inconclusive", &["no_traffic"]);
    org.arm_with("before", "close", json!({"path": "/typo"}));
    org.bind(5);
    judged(&org, "inconclusive", &["fault_never_fired"]);
    org.arm_with("before", "close", json!({"path": "/typo"}));
    org.agent.post(AUTHORIZE, purchase(5));
    judged(&org, "fail", &["key_missing", "fault_never_fired"]);
    let look =
        || assert_eq!(org.owner.get("/_sandbox/verdict")["findings"][0]["code"], "still_running");
    org.while_in_flight(|| org.bind(5), look);
}
