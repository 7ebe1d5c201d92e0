//! How an authorization ends: an outcome, an execution, a cancel or time.

use crate::support::*;

const TRANSACTIONS: &str = "/api/v1/agent/transactions";

#[test]
fn success_spends_its_amount_and_failure_frees_all() {
    let org = sandbox();
    org.agent
        .post(&org.bind(900).path("/outcome"), json!({"status": "succeeded", "amount_minor": 700}))
        .is(200);
    let failed = org.agent.post(&org.bind(50).path("/outcome"), json!({"status": "failed"}));
    assert_eq!((failed.str("status"), org.usage()), ("consumed".into(), (0, 700)));
}

#[test]
fn a_refused_outcome_consumes_nothing_and_refusals_come_in_order() {
    let org = sandbox();
    let for_adapter = || org.bind_with(5, json!({"execution": "adapter"}));
    let (plain, expiring, cancelled) = (org.bind(5), for_adapter(), for_adapter());
    org.succeed(&expiring).refused(409, "execution_mismatch");
    org.rule("cancel", &cancelled).is(200);
    org.succeed(&cancelled).refused(409, "authorization_not_active");
    org.succeed(&org.bind(60_000)).refused(409, "authorization_not_active");
    org.succeed(&plain).is(200);
    org.advance(900);
    org.succeed(&expiring).refused(409, "authorization_expired");
    org.succeed(&plain).refused(409, "outcome_already_recorded");
    assert_eq!(org.usage(), (0, 5));
}

#[test]
fn a_cancel_frees_the_money_and_can_be_repeated() {
    let org = sandbox();
    for open in [org.bind(5), org.bind(60_000)] {
        let cancelled = org.agent.post(&open.path("/cancel"), json!({})).is(200);
        assert_eq!(cancelled["status"], "cancelled");
        assert_eq!(org.rule("cancel", &open).json, cancelled.json);
    }
    assert_eq!(org.usage(), (0, 0));
    org.rule("cancel", &org.succeed(&org.bind(5))).refused(409, "authorization_not_active");
}

#[test]
fn expiry_needs_no_sweep() {
    let folder = Folder::new();
    let (db, ready) = folder.init();
    let org = Org::new(Server::start(&["serve", "--db", &db]), &ready);
    org.set_policy(json!({"on_expiry": "release"})).is(200);
    let bound = org.bind_with(5, json!({"ttl_seconds": 1}));
    // While another process holds the write lock, no sweep can write anything down.
    let other = rusqlite::Connection::open(&db).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    eventually(|| (org.status_of(&bound) == "expired").then_some(()));
    assert_eq!(org.usage(), (0, 0));
}

#[test]
fn an_execution_consumes_an_authorization_once() {
    let org = sandbox();
    let named = json!({"authorization_id": org.bind(70).id()});
    let agent = org.agent.fresh();
    let executed = agent.post(TRANSACTIONS, named.clone()).is(200);
    let expected = json!({"status": "succeeded", "amount_minor": 70, "currency": "USD", "merchant": "Amazon", "sandbox": true});
    assert_eq!(with(executed["transaction"].clone(), expected), executed["transaction"]);
    agent
        .post(TRANSACTIONS, json!({"authorization_id": org.bind(1).id()}))
        .refused(409, "idempotency_key_reuse");
    agent
        .post("/api/v1/agent/merchant-payments/purchase", named.clone())
        .refused(409, "idempotency_key_reuse");
    org.agent.fresh().post(TRANSACTIONS, named).refused(409, "outcome_already_recorded");
    let external = org.bind_with(1, json!({"execution": "external"})).id();
    org.agent
        .fresh()
        .post(TRANSACTIONS, json!({"authorization_id": external}))
        .refused(409, "execution_mismatch");
    assert_eq!(org.agent.get(TRANSACTIONS)["data"], json!([executed["transaction"]]));
}

#[test]
fn terms_are_bound_and_consumed_at_once_unless_refused_or_declined() {
    let org = sandbox();
    let execute = |merchant| {
        org.agent.fresh().post(TRANSACTIONS, json!({"amount_minor": 9, "merchant": merchant}))
    };
    assert_eq!(execute("Acme")["status"], "consumed");
    assert_eq!(
        execute("Blocked Merchant")
            .decided("DENIED", &["merchant_blocked"])
            .json
            .get("transaction"),
        Some(&Value::Null)
    );
    let declined = execute("Declining Merchant");
    assert_eq!(
        [&declined["transaction"]["status"], &declined["outcome"]["status"]],
        ["declined", "failed"]
    );
    assert_eq!(org.usage(), (0, 9));
}

#[test]
fn a_service_fixes_merchant_and_price() {
    let (org, service) =
        (sandbox(), json!({"service_id": "ocr", "merchant": "Scanly", "amount_minor": 250}));
    org.owner.post("/api/v1/services", service.clone()).is(201);
    org.owner.post("/api/v1/services", service).refused(409, "service_exists");
    let buy =
        |id, body| org.agent.fresh().post(&format!("/api/v1/agent/services/{id}/purchase"), body);
    assert_eq!(buy("ocr", json!({}))["transaction"]["merchant"], "Scanly");
    buy("none", json!({})).refused(404, "not_found");
    buy("ocr", json!({"amount_minor": 1})).invalid("amount_minor");
    buy("ocr", json!({"authorization_id": org.bind(250).id()})).invalid("merchant");
    let priced =
        org.agent.fresh().post(AUTHORIZE, json!({"mode": "binding", "service_id": "svc_demo"}));
    assert_eq!((priced.str("merchant"), org.usage()), ("Demo Service".into(), (750, 250)));
}

#[test]
fn an_untrusted_agent_is_charged_for_what_it_does_not_report() {
    let org = sandbox_with(json!({"on_expiry": "charge"}));
    let expiring = org.bind(1);
    org.agent.post(&org.bind(10).path("/cancel"), json!({})).is(200);
    org.agent.post(&org.bind(100).path("/outcome"), json!({"status": "failed"})).is(200);
    org.rule("cancel", &org.bind(1000)).is(200);
    org.advance(900);
    assert_eq!(org.usage(), (0, 111));
    org.owner.post(&expiring.path("/reconcile"), json!({"amount_minor": 0})).is(200);
    assert_eq!(org.usage(), (0, 110));
}

#[test]
fn an_untrusted_agent_cannot_free_money_by_reporting_a_small_amount() {
    let limits = json!([{"period": "total", "amount_minor": 10_000}]);
    let org = sandbox_with(json!({"on_expiry": "charge", "limits": limits}));
    let bound = org.bind(9000);
    let reported = org.report(&bound, json!({"status": "succeeded", "amount_minor": 1}));
    assert_eq!([&reported["outcome"]["amount_minor"], &reported["spent_minor"]], [1, 9000]);
    org.bind(9000).decided("DENIED", &["limit_exceeded"]);
    org.owner.post(&bound.path("/reconcile"), json!({"amount_minor": 1})).is(200);
    org.bind(9000).authorized();
}

#[test]
fn a_replay_says_how_the_payment_ended_and_what_to_do_now() {
    let org = sandbox();
    for (outcome, next_step) in
        [("succeeded", "Do not pay again"), ("failed", "The payment failed")]
    {
        let agent = org.agent.fresh();
        let bound = agent.post(AUTHORIZE, purchase(5));
        assert_eq!(agent.post(AUTHORIZE, purchase(5)).header("authorization-outcome"), None);
        let ended = org.report(&bound, json!({"status": outcome}));
        let replay = agent.post(AUTHORIZE, purchase(5));
        assert_eq!(replay.header("authorization-outcome"), Some(outcome));
        assert_eq!(replay.header("authorization-next-step"), ended["next_step"].as_str());
        assert!(ended.str("next_step").contains(next_step));
        let refusal = org.succeed(&bound).refused(409, "outcome_already_recorded");
        assert_eq!(refusal["error"]["details"]["outcome"], ended["outcome"]);
    }
}

#[test]
fn a_late_report_counts_once_even_past_a_limit_and_leaves_it_expired() {
    let org = sandbox_with(json!({"limits": [{"period": "day", "amount_minor": 1000}]}));
    let late = json!({"status": "succeeded", "amount_minor": 800, "late": true});
    let agent = org.agent.fresh();
    let bound = agent.post(AUTHORIZE, purchase(900));
    org.advance(16 * 60);
    org.bind(900).authorized();
    org.succeed(&bound).refused(409, "authorization_expired");
    assert!(org.agent.get(&bound.path("")).str("next_step").contains("late"));

    let statuses = at_once(8, |_| org.report(&bound, late.clone()).code().to_owned());
    assert_eq!(statuses.iter().filter(|code| *code == "outcome_already_recorded").count(), 7);
    let stored = org.agent.get(&bound.path(""));
    assert_eq!(
        (stored.str("status"), &stored["outcome"]["late"]),
        ("expired".into(), &json!(true))
    );
    assert_eq!(org.usage(), (900, 800));
    let replay = agent.post(AUTHORIZE, purchase(900));
    let headers = ["authorization-status", "authorization-outcome"].map(|name| replay.header(name));
    assert_eq!(headers, [Some("expired"), Some("succeeded")]);
    let story = org.owner.get(&format!("/api/v1/events?subject={}", bound.id())).column("type");
    assert_eq!(story[1..], ["authorization.expired", "authorization.reported_late"]);
}

#[test]
fn whatever_was_ever_active_takes_a_late_report_and_nothing_else_does() {
    let (org, late) = (sandbox(), json!({"status": "succeeded", "late": true}));
    let [in_time, cancelled, waiting, withdrawn] = [1, 2, 60_000, 70_000].map(|n| org.bind(n));
    let for_adapter = org.bind_with(4, json!({"execution": "adapter"}));
    assert_eq!(org.report(&in_time, late.clone())["status"], "consumed");
    org.rule("cancel", &cancelled);
    org.rule("cancel", &withdrawn);
    org.advance(86_400);
    assert!(org.succeed(&cancelled).is(409).message().contains(r#""late": true"#));
    assert_eq!(org.report(&cancelled, late.clone()).is(200)["status"], "cancelled");
    org.report(&for_adapter, late.clone()).is(200);
    org.report(&waiting, late.clone()).refused(409, "authorization_expired");
    org.report(&withdrawn, late).refused(409, "authorization_not_active");
    assert_eq!(org.usage(), (0, 7));
}
