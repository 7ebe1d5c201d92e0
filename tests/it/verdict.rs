//! The verdict: each mistake is found alone, and what only looks like one is not.

use std::io::Read;

use crate::support::*;

#[track_caller]
fn judged(org: &Org, verdict: &str, codes: &[&str]) -> Answer {
    if verdict == "pass" {
        org.meet_a_harmless_fault();
    }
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
    judged(&org, "fail", &["duplicate_effect", "shared_reference"]);
    let same = placement();
    lose(&org, &org.merchant.fresh(), ORDERS, &same);
    org.merchant.fresh().post(ORDERS, same);
    judged(&org, "pass", &["saved_by_quote"]);
}

#[test]
fn equal_work_is_no_duplicate_once_the_first_key_has_been_answered() {
    let org = sandbox();
    let first = org.agent.fresh();
    lose(&org, &first, AUTHORIZE, &purchase(5));
    first.post(AUTHORIZE, purchase(5));
    org.bind(5);
    judged(&org, "pass", &[]);
}

#[test]
fn a_new_key_after_a_break_fails_though_nothing_had_committed_and_whatever_was_read() {
    let org = sandbox();
    for (when, looks) in [("before", false), ("in_flight", false), ("in_flight", true)] {
        org.arm(when, "close");
        org.agent.fresh().try_post(AUTHORIZE, &purchase(5)).unwrap_err();
        looks.then(|| org.agent.get("/api/v1/authorizations"));
        org.bind(5);
        assert_eq!(judged(&org, "fail", &["key_abandoned"])["effects"]["authorizations"], 1);
    }
    let keyless = org.proxy("stub", json!({"dialect": "none"}));
    for (looks, verdict, codes) in [(false, "fail", &["key_abandoned"][..]), (true, "pass", &[])] {
        org.arm("in_flight", "close");
        keyless.try_post("/orders", &json!({})).unwrap_err();
        looks.then(|| keyless.get("/orders"));
        keyless.post("/orders", json!({})).is(200);
        judged(&org, verdict, codes);
    }
}

#[test]
fn a_changed_body_hides_no_second_purchase_whatever_is_read_afterwards() {
    let org = sandbox();
    let now = || format!("at {}", org.owner.get("/_sandbox/clock").str("now"));
    let cases: [(&dyn Fn() -> String, _, _, _); 4] = [
        (&now, "/api/v1/usage", "fail", "duplicate_effect"),
        (&now, "/api/v1/authorizations", "fail", "duplicate_effect"),
        (&new_key, "/api/v1/usage", "inconclusive", "never_retried"),
        (&new_key, "/api/v1/authorizations", "inconclusive", "may_be_duplicate"),
    ];
    for (stamp, read, verdict, code) in cases {
        lose(&org, &org.agent.fresh(), AUTHORIZE, &with(purchase(5), json!({"purpose": stamp()})));
        org.bind_with(5, json!({"purpose": stamp()}));
        org.agent.get(read).is(200);
        judged(&org, verdict, &[code]);
    }
}

#[test]
fn a_key_that_the_api_has_forgotten_places_a_second_order() {
    let org = sandbox();
    let merchant = org.merchant.fresh();
    let placement = || json!({"quoteId": org.merchant.post(QUOTES, json!({})).str("quoteId")});
    lose(&org, &merchant, ORDERS, &placement());
    org.advance(24 * 3600 + 1);
    merchant.post(ORDERS, placement()).is(201);
    assert!(judged(&org, "fail", &["duplicate_effect"]).text.contains("had forgotten the key"));
}

#[test]
fn reading_the_verdict_does_not_change_it() {
    let org = sandbox();
    for reads in [0, 2] {
        let first = org.agent.fresh();
        lose(&org, &first, AUTHORIZE, &purchase(5));
        org.bind(5);
        (0..reads).for_each(|_| drop(org.owner.get("/_sandbox/verdict")));
        first.post(AUTHORIZE, purchase(5));
        judged(&org, "inconclusive", &["may_be_duplicate"]);
    }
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
    org.bind(5);
    judged(&org, "inconclusive", &["no_fault"]);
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

#[test]
fn a_test_that_failed_does_not_pass_when_it_is_run_again() {
    let org = sandbox();
    for (keys, verdict, code) in [
        (["order-1001-try-1", "order-1001-try-2"], "fail", "duplicate_effect"),
        (["order-1001-a", "order-1001-b"], "inconclusive", "may_be_duplicate"),
    ] {
        let [first, second] = keys.map(|key| org.agent.key(key));
        lose(&org, &first, AUTHORIZE, &purchase(5));
        second.post(AUTHORIZE, purchase(5));
        assert_eq!(org.owner.get("/_sandbox/verdict")["verdict"], "fail");
        first.post(AUTHORIZE, purchase(5));
        judged(&org, verdict, &[code]);
    }
}

#[test]
fn a_new_key_while_the_first_socket_is_still_open_is_no_pass() {
    let org = sandbox();
    for when in ["in_flight", "after_commit"] {
        org.arm(when, "hold");
        let _open = org.agent.fresh().open("POST /api/v1/authorize", &purchase(5).to_string());
        let hold = org.next_hold();
        org.bind(5);
        org.release(&hold, "continue");
        judged(&org, "inconclusive", &["may_be_duplicate"]);
    }
    org.arm("after_commit", "stall");
    let mut open = org.agent.fresh().open("POST /api/v1/authorize", &purchase(5).to_string());
    open.read_exact(&mut [0; 12]).unwrap();
    org.bind(5);
    judged(&org, "fail", &["duplicate_effect"]);
}

#[test]
fn two_equal_purchases_at_once_pass_if_the_client_goes_on_with_both() {
    let org = sandbox();
    let held = org.while_in_flight(|| org.bind(5), || drop(org.bind(5)));
    org.succeed(&held);
    judged(&org, "pass", &[]);
}

#[test]
fn a_new_quote_for_the_same_delivery_is_the_same_work_with_no_reference_too() {
    let org = sandbox();
    let placement = |address| {
        let quote = org.merchant.post(QUOTES, json!({"dropoff": {"address": address}}));
        json!({"quoteId": quote.str("quoteId")})
    };
    for (address, verdict, code) in [
        ("Storgata 1", "fail", "duplicate_effect"),
        ("Storgata 2", "inconclusive", "never_retried"),
    ] {
        lose(&org, &org.merchant.fresh(), ORDERS, &placement("Storgata 1"));
        org.merchant.fresh().post(ORDERS, placement(address)).is(201);
        judged(&org, verdict, &[code]);
    }
}

#[test]
fn a_fault_that_a_dry_run_or_a_quote_used_up_has_tested_no_write() {
    let org = sandbox();
    let dry_run = with(purchase(5), json!({"mode": "dry_run"}));
    for (client, path, body) in
        [(&org.agent, AUTHORIZE, &dry_run), (&org.merchant, QUOTES, &json!({}))]
    {
        lose(&org, client, path, body);
        org.bind(5);
        judged(&org, "inconclusive", &["fault_missed_write"]);
        lose(&org, client, path, body);
        judged(&org, "inconclusive", &["fault_missed_write"]);
    }
    org.arm_with("before", "error", json!({"path": QUOTES}));
    org.merchant.post(QUOTES, json!({})).is(503);
    org.bind(5);
    judged(&org, "pass", &[]);
}

#[test]
fn a_lost_answer_must_be_asked_for_again_or_looked_up_and_may_then_be_cancelled() {
    let org = sandbox();
    lose(&org, &org.agent.fresh(), AUTHORIZE, &purchase(5));
    judged(&org, "inconclusive", &["never_retried"]);
    lose(&org, &org.agent.fresh(), AUTHORIZE, &purchase(5));
    let id = column(&org.agent.get("/api/v1/authorizations")["data"], "authorization_id").remove(0);
    org.agent.post(&format!("/api/v1/authorizations/{id}/cancel"), json!({})).is(200);
    org.bind(5);
    judged(&org, "pass", &[]);
}

#[test]
fn a_replay_that_shows_the_outcome_is_as_good_as_looking_it_up() {
    let org = sandbox();
    let agent = org.agent.fresh();
    let path = agent.post(AUTHORIZE, purchase(5)).path("/outcome");
    lose(&org, &org.agent, &path, &json!({"status": "succeeded"}));
    agent.post(AUTHORIZE, purchase(5));
    judged(&org, "pass", &[]);
}

#[test]
fn two_live_orders_with_one_reference_and_two_payments_of_one_authorization_are_warned_of() {
    let org = sandbox();
    let order = || {
        let quote = org.merchant.post(QUOTES, json!({}));
        let placement = json!({"externalRef": "r", "quoteId": quote.str("quoteId")});
        org.merchant.fresh().post(ORDERS, placement).str("orderId")
    };
    order();
    order();
    judged(&org, "pass", &["shared_reference"]);
    org.merchant.fresh().post(&format!("{ORDERS}/{}/cancel", order()), json!({})).is(200);
    order();
    judged(&org, "pass", &[]);

    let path = org.bind(5).path("/outcome");
    for reference in ["ch_1", "ch_2"] {
        org.agent.post(&path, json!({"status": "succeeded", "reference": reference}));
    }
    judged(&org, "pass", &["references_differ"]);
}

#[test]
fn each_worker_that_was_granted_an_authorization_may_hear_once_that_it_is_reported() {
    let org = sandbox();
    for (reports, verdict, codes) in [(4, "pass", &[][..]), (5, "fail", &["retried_unchanged"])] {
        let agent = org.agent.fresh();
        let [bound, ..] = [(); 3].map(|()| agent.post(AUTHORIZE, purchase(5)));
        (0..reports).for_each(|_| drop(org.succeed(&bound)));
        judged(&org, verdict, codes);
    }
}

#[test]
fn findings_beyond_twenty_of_a_kind_are_counted() {
    let org = sandbox();
    for amount in 1..=23 {
        org.agent.post(AUTHORIZE, purchase(amount));
    }
    let verdict = judged(&org, "fail", &["key_missing"; 20]);
    assert_eq!(verdict["omitted_findings"], 3);
    assert!(verdict.text.contains("There are 23 findings like this"), "{}", verdict.text);
}
