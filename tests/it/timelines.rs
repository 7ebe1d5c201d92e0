//! The journal as timelines.

use rustix::process::Signal;

use crate::support::*;

const TIMELINES: &str = "/_sandbox/timelines";

/// One member of each attempt, for each timeline.
fn attempts(page: &Answer, member: &str) -> Vec<Vec<String>> {
    let timelines = page["data"].as_array().unwrap().iter();
    timelines.map(|timeline| column(&timeline["attempts"], member)).collect()
}

#[test]
fn a_page_never_parts_a_timeline_and_one_key_at_several_apis_is_several() {
    let (org, key) = (sandbox(), new_key());
    let proxies = [org.proxy("stub", json!({})), org.proxy("stub", json!({}))];
    let bound = org.agent.key(&key).post(AUTHORIZE, purchase(5));
    org.merchant.key(&key).post(ORDERS, json!({"externalRef": "r"})).is(201);
    for proxy in proxies {
        proxy.key(&key).post("/v1/charges", json!({}));
    }
    org.succeed(&bound);
    org.agent.key(&key).post(AUTHORIZE, purchase(5));

    let first = org.owner.get(&format!("{TIMELINES}?limit=1"));
    assert_eq!(attempts(&first, "result"), [["fresh", "replay"]]);
    let rest =
        org.owner.get(&format!("{TIMELINES}?after={}", first.column("latest_request_id")[0]));
    let outcome = bound.path("/outcome");
    assert_eq!(attempts(&rest, "path"), [[&*outcome], ["/v1/charges"], ["/v1/charges"], [ORDERS]]);
    for (about, count) in
        [(key.to_uppercase() + "+", 4), (bound.id(), 2), ("Stub".into(), 2), (ORDERS.into(), 1)]
    {
        assert_eq!(org.owner.get(&format!("{TIMELINES}?about={about}")).count(), count, "{about}");
    }
}

#[test]
fn a_long_timeline_keeps_its_ends_and_its_effect() {
    let org = sandbox();
    org.arm_with("before", "error", json!({"times": 29}));
    for _ in 0..60 {
        org.agent.key("order-1001").post(AUTHORIZE, purchase(5));
    }
    let page = org.owner.get(TIMELINES);
    let numbers = Vec::from_iter((1..=20).chain([30]).chain(41..=60).map(|n| n.to_string()));
    assert_eq!(attempts(&page, "number"), [numbers]);
    assert_eq!(page.column("attempt_count"), ["60"]);
}

#[test]
fn an_attempt_says_what_it_wrote() {
    let org = sandbox();
    org.agent.fresh().post(AUTHORIZE, with(purchase(5), json!({"mode": "dry_run"})));
    for _ in 0..2 {
        org.merchant.fresh().post(ORDERS, json!({"externalRef": "r"}));
    }
    org.agent.post(AUTHORIZE, purchase(5));
    let wrote = attempts(&org.owner.get(TIMELINES), "wrote").concat();
    assert_eq!(wrote, ["nothing", "key_for_existing", "effect", "key"]);
}

#[test]
fn a_reuse_is_compared_with_the_request_that_has_the_key_and_not_with_another_reuse() {
    let org = sandbox();
    let bind = |amount_minor| org.agent.key("order-1001").post(AUTHORIZE, purchase(amount_minor));
    let first = bind(5);
    org.arm("before", "hold");
    std::thread::scope(|threads| {
        threads.spawn(|| bind(6));
        let hold = org.next_hold();
        bind(6).is(409);
        let page = org.owner.get(TIMELINES);
        org.release(&hold, "continue");
        let reuse = &page["data"][0]["attempts"][2];
        assert_eq!(reuse["differing_fields"], json!(["amount_minor"]));
        assert_eq!(reuse["differs_from"], first.header("request-id").unwrap());
    });
}

#[test]
fn moves_of_the_clock_and_a_restart_are_told_until_a_reset() {
    let folder = Folder::new();
    let start = || Server::start(&["sandbox", "--db", &folder.file("sandbox.db")]);
    let first = start();
    let ready = first.ready.clone();
    let org = Org::new(first, &ready);
    let frozen = org.owner.post("/_sandbox/clock", json!({"frozen": true}));
    let moved = org.owner.post("/_sandbox/clock", json!({"advance_seconds": 60}));
    let page = org.owner.get(TIMELINES);
    let request_id = moved.header("request-id");
    let moves = json!([{"request_id": request_id, "from": frozen["now"], "to": moved["now"]}]);
    assert_eq!((&page["clock_moves"], &page["restarted_at"]), (&moves, &Value::Null));

    org.server.end(Signal::TERM);
    let org = org.at(start());
    assert!(org.owner.get(TIMELINES)["restarted_at"].is_string());
    assert!(org.another(json!({})).owner.get(TIMELINES)["restarted_at"].is_null());
    org.owner.post("/_sandbox/reset", json!({})).is(200);
    assert!(org.owner.get(TIMELINES)["restarted_at"].is_null());
}
