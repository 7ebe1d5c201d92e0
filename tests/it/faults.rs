//! Faults, holds, the journal, the clock and reset.

use std::io::ErrorKind;

use crate::support::*;

const LINE: &str = "POST /api/v1/authorize";

#[test]
fn each_wire_fault_does_to_the_socket_what_it_says() {
    let (org, body) = (sandbox(), purchase(5).to_string());
    for when in ["before", "in_flight", "after_commit"] {
        org.arm(when, "close");
        assert_eq!(org.agent.fresh().raw(LINE, &body).unwrap(), "");
        org.arm(when, "reset");
        assert_eq!(
            org.agent.fresh().raw(LINE, &body).unwrap_err().kind(),
            ErrorKind::ConnectionReset
        );
    }
    assert_eq!(org.authorizations(), 2);
    org.arm("after_commit", "cut");
    let received = org.agent.fresh().raw(LINE, &body).unwrap();
    let (head, half) = received.split_once("\r\n\r\n").unwrap();
    let promised = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
    assert!(head.starts_with("HTTP/1.1 200") && half.starts_with(r#"{"decision""#));
    assert_eq!(half.len(), promised.parse::<usize>().unwrap() / 2);
}

#[test]
fn a_stalled_answer_keeps_its_connection_open_and_holds_up_no_stop() {
    let org = sandbox();
    org.arm("after_commit", "stall");
    let mut stream = org.agent.fresh().open(LINE, &purchase(5).to_string());
    stream.peek(&mut [0]).unwrap();
    stream.set_read_timeout(Some(std::time::Duration::from_millis(300))).unwrap();
    let mut received = Vec::new();
    let error = std::io::Read::read_to_end(&mut stream, &mut received).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::WouldBlock);
    assert!(String::from_utf8(received).unwrap().contains(r#"{"decision""#));
    assert_eq!(org.server.end(rustix::process::Signal::TERM), Some(0));
}

#[test]
fn an_injected_error_looks_like_the_real_one() {
    let org = sandbox();
    for (status, code) in [
        (429, "rate_limited"),
        (500, "internal_error"),
        (502, "bad_gateway"),
        (503, "unavailable"),
        (504, "gateway_timeout"),
    ] {
        org.arm_with("before", "error", json!({"status": status, "retry_after_seconds": 7}));
        assert_eq!(org.bind(5).refused(status, code).header("retry-after"), Some("7"));
    }
    assert_eq!(org.authorizations(), 0);
}

#[test]
fn faults_are_counted_and_a_replay_meets_them_too() {
    let org = sandbox();
    org.arm_with("after_commit", "error", json!({"skip": 1, "times": 2}));
    let agent = org.agent.fresh();
    assert_eq!([(); 4].map(|()| agent.post(AUTHORIZE, purchase(5)).status), [200, 503, 503, 200]);
    assert_eq!(org.owner.get("/_sandbox/faults").column("fired"), ["2"]);
    org.arm("before", "error");
    org.owner.send("DELETE", "/_sandbox/faults", "").is(200);
    org.bind(5).authorized();
}

#[test]
fn a_fault_meets_only_what_its_filters_name() {
    let org = sandbox();
    org.arm_with("before", "error", json!({"path": "/authorizations/*/outcome"}));
    org.arm_with("before", "error", json!({"key": "order-1001"}));
    org.arm_with("before", "error", json!({"method": "get", "path": "/api/v1/usage"}));
    let bound = org.bind(5).authorized();
    org.agent.get(&bound.path("")).is(200);
    assert_eq!(org.usage(), (5, 0), "the owner meets none");
    org.agent.get("/api/v1/usage").is(503);
    org.agent.key("\"order-1001\"").post(AUTHORIZE, purchase(5)).is(503);
    org.succeed(&bound).is(503);
    org.arm("before", "error");
    org.agent.get("/api/v1/usage").is(200);
    org.another(json!({})).bind(5).authorized();
}

#[test]
fn a_typo_cannot_disarm_a_test() {
    let org = sandbox();
    for (fault, field) in [
        (json!({"time": 2}), "time"),
        (json!({"when": "after"}), "when"),
        (json!({"do": "cut"}), "do"),
        (json!({"do": "stall"}), "do"),
        (json!({"do": "repeat_webhook"}), "do"),
        (json!({"when": "after_commit", "do": "reorder_webhook", "path": "/hook"}), "path"),
        (json!({"do": "delay"}), "delay_ms"),
        (json!({"do": "close", "status": 500}), "status"),
        (json!({"status": 399}), "status"),
        (json!({"status": 600}), "status"),
        (json!({"times": 0}), "times"),
        (json!({"method": "PSOT"}), "method"),
        (json!({"path": "authorize"}), "path"),
    ] {
        org.owner
            .post("/_sandbox/faults", with(json!({"when": "before", "do": "error"}), fault))
            .invalid(field);
    }
    org.owner.post("/_sandbox/reset", json!({"all": true})).invalid("all");
    org.owner.post("/_sandbox/clock", json!({"advance": 5})).invalid("advance");
}

#[test]
fn a_delay_goes_on_afterwards() {
    let org = sandbox();
    org.arm_with("in_flight", "delay", json!({"delay_ms": 50}));
    org.bind(5).authorized();
    assert!(org.owner.get("/_sandbox/requests")["data"][0]["duration_ms"].as_u64() >= Some(50));
}

#[test]
fn a_hold_ends_as_its_release_says() {
    let org = sandbox();
    for (then, status, made) in
        [("error", Some(503), 0), ("close", None, 0), ("continue", Some(200), 1)]
    {
        org.arm("in_flight", "hold");
        std::thread::scope(|threads| {
            let first =
                threads.spawn(|| org.agent.key("order-1001").try_post(AUTHORIZE, &purchase(5)));
            let holds = org.owner.get("/_sandbox/holds?wait=60");
            assert_eq!(
                [holds.column("path"), holds.column("key")].concat(),
                [AUTHORIZE, "order-1001"]
            );
            org.release(&holds.column("hold_id")[0], then);
            assert_eq!(org.authorizations(), made);
            assert_eq!(first.join().unwrap().ok().map(|answer| answer.status), status);
        });
    }
    assert_eq!(org.owner.get("/_sandbox/holds").count(), 0);
}

#[test]
fn the_journal_tells_what_became_of_each_request() {
    let org = sandbox();
    let (agent, terms) =
        (org.agent.key("order-1001"), with(purchase(5), json!({"purpose": org.owner.api_key})));
    org.arm("after_commit", "close");
    org.while_in_flight(
        || agent.try_post(AUTHORIZE, &terms).unwrap_err(),
        || drop(agent.post(AUTHORIZE, terms.clone())),
    );
    agent.post(AUTHORIZE, terms.clone());
    agent.post(AUTHORIZE, with(terms, json!({"amount_minor": 6, "task": {}, "ttl_seconds": 1})));
    org.agent.post(AUTHORIZE, purchase(5));

    assert_eq!(org.owner.get("/_sandbox/requests").column("result")[0], "refused");
    let journal = org.owner.get("/_sandbox/requests?key=order-1001");
    assert_eq!(journal.column("result"), ["reused", "replay", "in_flight", "fresh"]);
    assert_eq!(journal.column("status"), ["409", "200", "409", "null"]);
    assert_eq!(journal.column("committed"), ["false", "false", "false", "true"]);
    assert_eq!(journal.column("fault")[3], "close");
    assert_eq!(journal["data"][0]["differing_fields"], json!(["amount_minor", "task"]));
    assert_eq!(journal["data"][0]["body"]["purpose"], "[redacted]");
}

#[test]
fn a_full_journal_says_so_and_its_verdict_is_inconclusive() {
    let org = sandbox();
    let padded = json!({"mode": "dry_run", "padding": "x".repeat(250_000)}).to_string();
    (0..70).for_each(|_| drop(org.agent.send("POST", AUTHORIZE, padded.clone()).is(200)));
    assert!(org.owner.get("/_sandbox/requests?limit=1")["dropped"].as_u64() > Some(0));
    let verdict = org.owner.get("/_sandbox/verdict");
    assert_eq!(
        (verdict.str("verdict"), column(&verdict["findings"], "code")),
        ("inconclusive".into(), vec!["journal_truncated".into()])
    );
}

#[test]
fn the_clock_only_moves_forward() {
    let org = sandbox();
    let change = |body| org.owner.post("/_sandbox/clock", body);
    change(json!({"advance_seconds": -1})).invalid("advance_seconds");
    change(json!({"advance_seconds": 1_i64 << 52})).invalid("advance_seconds");
    change(json!({"advance_to": "2099-01-01T00:00:00Z"})).invalid("advance_to");
    assert_eq!(
        change(json!({"advance_seconds": 60})).json,
        json!({"now": "2100-01-13T12:01:00.000Z", "frozen": true})
    );
    change(json!({"frozen": false}));
    eventually(|| {
        (org.owner.get("/_sandbox/clock").str("now").as_str() > "2100-01-13T12:01:00.000Z")
            .then_some(())
    });
}

#[test]
fn a_reset_forgets_activity_and_nothing_held_lands_after_it() {
    let org =
        sandbox().another(json!({"rate_limit_per_minute": 3, "policy": {"max_amount_minor": 9}}));
    org.agent
        .key("order-1001")
        .post("/api/v1/agent/transactions", json!({"amount_minor": 5, "merchant": "A"}))
        .is(200);
    org.merchant
        .fresh()
        .post(ORDERS, json!({"quoteId": org.merchant.post(QUOTES, json!({})).str("quoteId")}))
        .is(201);
    org.bind(10);
    org.arm("in_flight", "hold");
    let held = at_once(2, |n| match n {
        0 => org.bind(7),
        _ => {
            org.next_hold();
            org.owner.post("/_sandbox/reset", json!({}))
        }
    });
    assert_eq!((held[0].status, held[1].status, org.usage()), (503, 200, (0, 0)));
    for list in [
        "/api/v1/authorizations",
        ORDERS,
        "/api/v1/events",
        "/_sandbox/faults",
        "/_sandbox/holds",
        "/_sandbox/requests",
    ] {
        assert_eq!(org.owner.get(list).count(), 0, "{list}");
    }
    org.agent
        .key("order-1001")
        .post(AUTHORIZE, purchase(10))
        .decided("DENIED", &["amount_above_maximum"]);
}

#[test]
fn a_removed_organizations_keys_stop_working() {
    let org = sandbox();
    let other = org.another(json!({}));
    let task =
        org.agent.post("/api/v1/tasks", json!({"name": "t", "amount_minor": 9})).str("task_id");
    org.succeed(&org.bind_with(5, json!({"task_id": task}))).is(200);
    org.owner.send("DELETE", "/_sandbox/organization", "").is(200);
    for client in [&org.owner, &org.agent, &org.merchant] {
        client.get("/api/v1/events").refused(401, "unauthorized");
    }
    other.bind(5).authorized();
}

#[test]
fn one_fault_is_removed_and_the_others_stay() {
    let org = sandbox();
    for status in [502, 504] {
        org.arm_with("before", "error", json!({"status": status}));
    }
    let oldest = org.owner.get("/_sandbox/faults").column("fault_id").remove(1);
    let remove = || org.owner.send("DELETE", &format!("/_sandbox/faults/{oldest}"), "");
    assert_eq!(remove().is(200)["status"], 502);
    remove().refused(404, "not_found");
    org.bind(5).is(504);
    org.bind(5).authorized();
}

#[test]
fn an_error_can_have_any_status_from_400_to_599() {
    let org = sandbox();
    for status in [400, 401, 402, 409, 418, 422, 451, 501, 599] {
        org.arm_with("before", "error", json!({"status": status}));
        let refused = org.bind(5).is(status);
        assert_eq!(refused["error"]["retryable"], status >= 500, "{}", refused.text);
    }
    assert_eq!(org.usage(), (0, 0));
}
