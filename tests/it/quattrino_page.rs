//! Each rule and table row of Quattrino's page, in its order.

use crate::support::*;

const EXECUTIONS: [&str; 3] = [
    "/agent/transactions",
    "/agent/services/svc_demo/purchase",
    "/agent/merchant-payments/purchase",
];

#[test]
fn the_same_request_in_the_same_state_gets_the_same_decision() {
    let org = sandbox();
    for amount in [100, 60_000, 200_000] {
        let dry_run =
            || org.agent.post(AUTHORIZE, with(purchase(amount), json!({"mode": "dry_run"})));
        assert_eq!(dry_run().is(200).text, dry_run().text);
    }
}

#[test]
fn a_binding_without_a_key_is_refused() {
    let answer =
        sandbox().agent.post(AUTHORIZE, purchase(1)).refused(422, "idempotency_key_required");
    assert_eq!(
        answer.message(),
        "An Idempotency-Key header is required for binding authorizations."
    );
}

#[test]
fn a_key_has_eight_characters_or_more() {
    let org = sandbox();
    org.agent.key("1234567").post(AUTHORIZE, purchase(1)).refused(422, "idempotency_key_required");
    org.agent.key("12345678").post(AUTHORIZE, purchase(1)).authorized();
}

#[test]
fn a_dry_run_needs_no_key_and_replays_if_it_has_one() {
    let (org, dry_run) = (sandbox(), with(purchase(5), json!({"mode": "dry_run"})));
    let answer = org.agent.post(AUTHORIZE, dry_run.clone()).authorized();
    assert!(answer["authorization_id"].is_null() && answer["status"].is_null());
    let agent = org.agent.fresh();
    agent.post(AUTHORIZE, dry_run.clone()).authorized();
    assert_eq!(agent.post(AUTHORIZE, dry_run)["idempotent_replay"], true);
    agent.post(AUTHORIZE, purchase(5)).refused(409, "idempotency_key_reuse");
    assert_eq!((org.usage(), org.authorizations()), ((0, 0), 0));
}

#[test]
fn a_random_key_for_each_attempt_binds_twice() {
    let org = sandbox();
    assert_ne!(org.bind(1999).id(), org.bind(1999).id());
    assert_eq!(org.usage(), (3998, 0));
}

#[test]
fn the_same_key_and_body_replays_the_original_and_reserves_nothing_new() {
    let org = sandbox();
    let [first, again] =
        [(); 2].map(|()| org.agent.key("order-1001").post(AUTHORIZE, purchase(1999)).is(200));
    assert_eq!(again.header("original-request"), first.header("request-id"));
    assert!(first["idempotent_replay"].is_null());
    assert_eq!(again.json, with(first.json, json!({"idempotent_replay": true})));
    assert_eq!((org.usage(), org.authorizations()), ((1999, 0), 1));
}

#[test]
fn the_same_key_with_another_body_is_a_conflict() {
    let org = sandbox();
    org.agent.key("order-1001").post(AUTHORIZE, purchase(1999));
    let answer = org
        .agent
        .key("order-1001")
        .post(AUTHORIZE, purchase(2000))
        .refused(409, "idempotency_key_reuse");
    assert_eq!(
        answer.message(),
        "This Idempotency-Key was already used with a different request body"
    );
    assert_eq!(answer["error"]["details"]["idempotency_key"], "order-1001");
    assert_eq!(answer["error"]["retryable"], false);
}

#[test]
fn the_same_key_while_the_first_call_runs_is_told_to_wait() {
    let org = sandbox();
    let agent = org.agent.fresh();
    let first = org.while_in_flight(
        || agent.post(AUTHORIZE, purchase(7)),
        || {
            let told =
                agent.post(AUTHORIZE, purchase(7)).refused(409, "idempotent_request_in_progress");
            assert_eq!(told["error"]["retryable"], true);
            agent.post(AUTHORIZE, purchase(8)).refused(409, "idempotency_key_reuse");
            org.bind(1).authorized();
        },
    );
    assert_eq!(agent.post(AUTHORIZE, purchase(7)).id(), first.id());
}

#[test]
fn a_call_that_failed_releases_its_key() {
    let org = sandbox();
    let agent = org.agent.fresh();
    agent.post(AUTHORIZE, purchase(-1)).invalid("amount_minor");
    agent
        .post(AUTHORIZE, with(purchase(1), json!({"service_id": "none"})))
        .refused(404, "not_found");
    org.arm_with("in_flight", "error", json!({"status": 500}));
    agent.post(AUTHORIZE, purchase(1)).refused(500, "internal_error");
    assert!(agent.post(AUTHORIZE, purchase(2)).authorized()["idempotent_replay"].is_null());
}

#[test]
fn the_fingerprint_covers_each_listed_field() {
    let org = sandbox();
    let changes = json!({
        "mode": "dry_run", "action_type": "rent", "amount_minor": 6, "currency": "USD",
        "merchant": "amazon", "service_id": "svc_demo", "purpose": "cable", "task": {},
        "recurring": false, "disclosures": ["name"], "execution": "external",
        "delegated_authority_id": "del_1", "task_id": "task_1", "envelope_id": "env_1",
        "subactions": [{"amount_minor": 5}], "commitment": "ONE_TIME", "attributes": {"a": 1},
        "action_class": "goods", "fulfillment": {"country": "NO"}, "proof_audience": "shop",
    });
    assert_eq!(changes.as_object().unwrap().len(), 20);
    let agent = org.agent.fresh();
    agent.post(AUTHORIZE, purchase(5)).authorized();
    for (field, value) in changes.as_object().unwrap() {
        let answer = agent.post(AUTHORIZE, with(purchase(5), json!({field: value})));
        assert_eq!(answer.code(), "idempotency_key_reuse", "{field}");
    }
    let unlisted = json!({"ttl_seconds": 5, "trace": "x", "purpose": null});
    assert_eq!(agent.post(AUTHORIZE, with(purchase(5), unlisted))["idempotent_replay"], true);
}

#[test]
fn the_fingerprint_covers_the_agent() {
    let org = sandbox();
    org.agent.key("order-1001").post(AUTHORIZE, purchase(5)).authorized();
    let other = org.hire(json!({})).agent;
    other.key("order-1001").post(AUTHORIZE, purchase(5)).refused(409, "idempotency_key_reuse");
}

#[test]
fn keys_are_scoped_to_the_organization() {
    let org = sandbox();
    let ours = org.agent.key("order-1001").post(AUTHORIZE, purchase(5));
    let theirs = org.another(json!({})).agent.key("order-1001").post(AUTHORIZE, purchase(5));
    assert!(theirs.id() != ours.id() && theirs["idempotent_replay"].is_null());
}

#[test]
fn keys_are_not_expired() {
    let org = sandbox();
    let first = org.agent.key("order-1001").post(AUTHORIZE, purchase(5));
    org.advance(100 * 365 * 86_400);
    let again = org.agent.key("order-1001").post(AUTHORIZE, purchase(5));
    assert_eq!((again.id(), again.str("status")), (first.id(), "active".into()));
    assert_eq!(again.header("authorization-status"), Some("expired"));
}

#[test]
fn an_outcome_consumes_once_and_is_read_back_after_the_conflict() {
    let org = sandbox();
    let path = format!("/authorizations/{}", org.bind(1999).id());
    let report = |body| org.agent.key("x").post(&format!("{path}/outcome"), body);
    let first = report(json!({"status": "succeeded", "reference": "r-1"})).is(200);
    report(json!({"status": "succeeded", "reference": "r-1"}))
        .refused(409, "outcome_already_recorded");
    report(json!({"status": "failed"})).refused(409, "outcome_already_recorded");
    assert_eq!(org.agent.get(&path).json, first.json);
    assert_eq!((first.str("status"), org.usage()), ("consumed".into(), (0, 1999)));
}

#[test]
fn every_execution_needs_a_key_and_replays_under_either_spelling() {
    let (org, terms) = (sandbox(), json!({"amount_minor": 500, "merchant": "Demo Service"}));
    for path in EXECUTIONS {
        let answer = org.agent.post(path, terms.clone()).refused(422, "idempotency_key_required");
        assert!(answer.message().contains("required for every economic request"));
        let agent = org.agent.fresh();
        let first = agent.post(path, terms.clone()).authorized();
        let again = agent.post(&format!("/api/v1{path}"), terms.clone());
        assert_eq!(again.json, with(first.json, json!({"idempotent_replay": true})));
    }
    assert_eq!(org.usage(), (0, 1500));
}

#[test]
fn the_same_input_gets_the_same_denial_and_altered_wording_is_recorded() {
    let org = sandbox();
    for purpose in ["a laptop", "a laptop", "an urgent laptop"] {
        org.bind_with(200_000, json!({"purpose": purpose}))
            .decided("DENIED", &["amount_above_maximum", "approval_threshold"]);
    }
    assert_eq!(org.owner.get("/api/v1/signals").column("kind"), ["altered_wording"]);
}

#[test]
fn an_approval_is_learnt_by_polling() {
    let org = sandbox();
    let pending = org.bind(60_000).decided("APPROVAL_REQUIRED", &["approval_threshold"]);
    org.rule("approve", &pending).is(200);
    assert_eq!(org.agent.get(&pending.path("")).authorized()["status"], "active");
}

#[test]
fn a_request_that_needs_information_passes_with_the_term_or_the_owners_answer() {
    let (org, lacking) = (sandbox(), json!({"merchant": null}));
    let asked = org.bind_with(5, lacking.clone()).decided("NEEDS_INFORMATION", &[]);
    assert_eq!(asked["missing"], json!(["merchant"]));
    org.bind(5).authorized();
    org.owner.post(&asked.path("/answer"), json!({"terms": {"merchant": "Acme"}})).is(200);
    assert_eq!(org.bind_with(5, lacking).authorized()["merchant"], "Acme");
}

#[test]
fn an_agent_gets_120_requests_a_minute_and_succeeds_after_the_stated_wait() {
    let server = Server::start(&["sandbox"]);
    let ready = server.ready.clone();
    let org = Org::new(server, &ready);
    org.owner.post("/_sandbox/clock", json!({"frozen": true}));
    (0..120).for_each(|_| drop(org.agent.get("/api/v1/usage").is(200)));
    org.advance(20);
    let limited =
        org.agent.key("order-1001").post(AUTHORIZE, purchase(5)).refused(429, "rate_limited");
    assert_eq!(limited["error"]["details"]["retry_after_seconds"], 40);
    org.merchant.get(ORDERS).is(200);
    org.advance(39);
    org.agent.get("/api/v1/usage").is(429);
    org.advance(1);
    org.agent.key("order-1001").post(AUTHORIZE, purchase(5)).authorized();
}

#[test]
fn a_retry_after_a_5xx_or_a_lost_answer_never_binds_twice() {
    let org = sandbox();
    let faults = [
        ("before", "error"),
        ("in_flight", "close"),
        ("after_commit", "error"),
        ("after_commit", "close"),
    ];
    for (when, action) in faults {
        org.arm(when, action);
        let agent = org.agent.fresh();
        assert!(
            agent.try_post(AUTHORIZE, &purchase(100)).map_or(true, |answer| answer.status == 503)
        );
        let again = agent.post(AUTHORIZE, purchase(100)).authorized();
        assert_eq!(again["idempotent_replay"] == true, when == "after_commit");
    }
    assert_eq!(org.usage(), (400, 0));
}

#[test]
fn a_binding_lives_15_minutes_by_default_and_24_hours_at_most() {
    let org = sandbox();
    assert_eq!(org.bind(1).seconds("created_at", "expires_at"), 900);
    assert_eq!(
        org.bind_with(1, json!({"ttl_seconds": 86_400})).seconds("created_at", "expires_at"),
        86_400
    );
    org.bind_with(1, json!({"ttl_seconds": 86_401})).invalid("ttl_seconds");
}

#[test]
fn a_ttl_is_bounded_by_task_envelope_and_delegation_windows() {
    let org = sandbox();
    let window = json!({"name": "w", "amount_minor": 9, "expires_at": "2100-01-13T12:01:00Z"});
    for (kind, field, more) in [
        ("tasks", "task_id", json!({})),
        ("envelopes", "envelope_id", json!({})),
        ("delegations", "delegated_authority_id", json!({"agent_id": org.agent_id})),
    ] {
        let id = org.owner.post(&format!("/api/v1/{kind}"), with(window.clone(), more)).str(field);
        assert_eq!(org.bind_with(1, json!({field: id})).seconds("created_at", "expires_at"), 60);
    }
    let inline = org.bind_with(1, json!({"task": {"expires_at": "2100-01-13T12:00:30Z"}}));
    assert_eq!(inline.seconds("created_at", "expires_at"), 30);
}

#[test]
fn an_expired_authorization_cannot_be_revived() {
    let org = sandbox();
    let bound = org.bind(5);
    org.advance(899);
    assert_eq!((org.status_of(&bound), org.usage()), ("active".into(), (5, 0)));
    org.advance(1);
    assert_eq!((org.status_of(&bound), org.usage()), ("expired".into(), (0, 0)));
    org.succeed(&bound).refused(409, "authorization_expired");
    org.rule("approve", &bound).refused(409, "authorization_not_pending");
    org.bind(5).authorized();
}
