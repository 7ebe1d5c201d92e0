//! Decisions, limits and periods. The rules' own table is beside the decision function.

use crate::support::*;

fn limited(period: &str, amount_minor: i64) -> Value {
    json!({"limits": [{"period": period, "amount_minor": amount_minor}]})
}

#[test]
fn each_decision_has_its_status_and_only_an_active_one_reserves() {
    let org = sandbox();
    for (terms, decision, status) in [
        (json!({"amount_minor": 50_000}), "AUTHORIZED", "active"),
        (json!({"amount_minor": 50_001}), "APPROVAL_REQUIRED", "pending_approval"),
        (
            json!({"amount_minor": 50_001, "merchant": " "}),
            "NEEDS_INFORMATION",
            "needs_information",
        ),
        (json!({"amount_minor": null, "merchant": "ＢＬＯＣＫＥＤ  merchant"}), "DENIED", "denied"),
    ] {
        let (agent, request) = (org.agent.fresh(), with(purchase(1), terms));
        let answer = agent.post(AUTHORIZE, request.clone()).is(200);
        assert_eq!(
            (answer.str("decision"), answer.str("status")),
            (decision.into(), status.into())
        );
        assert_eq!(agent.post(AUTHORIZE, request).header("authorization-status"), Some(status));
        let listed = org.agent.get(&format!("/api/v1/authorizations?status={status}"));
        assert_eq!(listed.column("authorization_id"), [answer.id()]);
    }
    assert_eq!(org.usage(), (50_000, 0));
}

#[test]
fn each_term_meets_its_member_of_the_policy() {
    let org = sandbox();
    let part = |more| json!({"subactions": [with(json!({"amount_minor": 5}), more)]});
    for (policy, terms, decision, reason) in [
        (json!({"currency": "nok"}), json!({"currency": "usd"}), "DENIED", "currency_not_allowed"),
        (json!({"max_amount_minor": 0}), json!({}), "DENIED", "amount_above_maximum"),
        (limited("total", 0), json!({}), "DENIED", "limit_exceeded"),
        (json!({"allowed_merchants": ["Amazon EU"]}), json!({}), "DENIED", "merchant_not_allowed"),
        (json!({}), part(json!({"merchant": "Blocked Merchant"})), "DENIED", "merchant_blocked"),
        (json!({}), json!({"task": {"max_amount_minor": 4}}), "DENIED", "task_exceeded"),
        (
            json!({"blocked_actions": ["bet"]}),
            json!({"action_class": "bet"}),
            "DENIED",
            "action_blocked",
        ),
        (
            json!({"fulfillment_countries": ["NO"]}),
            json!({"fulfillment": {"country": "SE"}}),
            "DENIED",
            "country_not_allowed",
        ),
        (json!({}), json!({"recurring": true}), "APPROVAL_REQUIRED", "commitment_needs_approval"),
        (
            json!({}),
            json!({"disclosures": ["passport"]}),
            "APPROVAL_REQUIRED",
            "disclosure_needs_approval",
        ),
        (
            json!({"commitments": null}),
            json!({"recurring": {"max_occurrences": 10_001}}),
            "APPROVAL_REQUIRED",
            "approval_threshold",
        ),
    ] {
        org.set_policy(policy).is(200);
        org.bind_with(5, terms).decided(decision, &[reason]);
    }
    org.set_policy(
        json!({"required_terms": ["attributes.cost_center"], "fulfillment_countries": ["NO"]}),
    );
    assert_eq!(org.bind(5)["missing"], json!(["attributes.cost_center", "fulfillment.country"]));
}

#[test]
fn a_policy_with_a_typo_is_refused() {
    let org = sandbox();
    org.set_policy(json!({"max_amount": 1})).invalid("max_amount");
    org.set_policy(limited("year", 1)).invalid("limits.0.period");
    org.admin
        .post("/admin/organizations", json!({"policy": {"limit": []}}))
        .invalid("policy.limit");
}

#[test]
fn a_member_that_is_no_term_is_named_as_ignored() {
    assert_eq!(sandbox().bind_with(5, json!({"ammount": 7}))["ignored_fields"], json!(["ammount"]));
}

#[test]
fn a_limit_counts_what_is_reserved_and_what_is_spent() {
    let org = sandbox_with(limited("day", 1000));
    let first = org.bind(600).authorized();
    org.bind(401).decided("DENIED", &["limit_exceeded"]);
    org.agent.post(&first.path("/outcome"), json!({"status": "succeeded", "amount_minor": 500}));
    org.bind(300).authorized();
    assert_eq!(
        org.agent.get("/api/v1/usage")["limits"],
        json!([{"period": "day", "amount_minor": 1000, "reserved_minor": 300, "spent_minor": 500, "remaining_minor": 200}])
    );
}

#[test]
fn a_period_starts_afresh_at_its_local_midnight() {
    let any = sandbox();
    for (period, zone, starts) in [
        ("day", "UTC", "2100-01-14T00:00:00Z"),
        ("week", "UTC", "2100-01-18T00:00:00Z"),
        ("month", "UTC", "2100-02-01T00:00:00Z"),
        ("day", "Asia/Kolkata", "2100-01-13T18:30:00Z"),
        ("month", "America/New_York", "2100-02-01T05:00:00Z"),
    ] {
        let org = any.another(json!({"policy": limited(period, 100), "time_zone": zone}));
        let set_clock = |to: String| {
            org.owner.post("/_sandbox/clock", json!({"advance_to": to, "frozen": true})).is(200)
        };
        set_clock("2100-01-13T12:00:00Z".into());
        org.succeed(&org.bind(100)).is(200);
        set_clock(
            (starts.parse::<jiff::Timestamp>().unwrap() - std::time::Duration::from_secs(1))
                .to_string(),
        );
        org.bind(1).decided("DENIED", &["limit_exceeded"]);
        org.advance(1);
        org.bind(100).authorized();
    }
    any.admin
        .post("/admin/organizations", json!({"time_zone": "Mars/Olympus"}))
        .invalid("time_zone");
}

#[test]
fn money_belongs_to_the_period_in_which_it_was_bound() {
    let org = sandbox_with(limited("day", 100));
    let yesterdays = org.bind_with(100, json!({"ttl_seconds": 86_400}));
    org.advance(13 * 3600);
    org.succeed(&yesterdays).is(200);
    org.bind(100).authorized();
    assert_eq!(org.usage(), (100, 100));
}

#[test]
fn huge_amounts_wrap_no_counter() {
    let org = sandbox_with(
        json!({"max_amount_minor": null, "approval_above_minor": null, "limits": null}),
    );
    org.bind((1 << 53) - 1).authorized();
    org.bind((1 << 53) - 1).decided("DENIED", &["limit_exceeded"]);
}

#[test]
fn an_authorization_is_found_by_its_key_or_its_reference() {
    let org = sandbox();
    let bound = org.agent.key("order-1001").post(AUTHORIZE, purchase(5));
    org.agent.post(&bound.path("/outcome"), json!({"status": "succeeded", "reference": "r 7"}));
    org.bind(6);
    for query in ["key=order-1001", "reference=r+7"] {
        let found = org.owner.get(&format!("/api/v1/authorizations?{query}"));
        assert_eq!(found.column("authorization_id"), [bound.id()]);
    }
    assert_eq!(org.hire(json!({})).agent.get("/api/v1/authorizations?key=order-1001").count(), 0);
}

#[test]
fn a_proof_carries_the_terms_and_its_key_survives_a_restart() {
    use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
    let (folder, decode) =
        (Folder::new(), |part: &str| BASE64_URL_SAFE_NO_PAD.decode(part).unwrap());
    let (db, ready) = folder.init();
    let org = Org::new(Server::start(&["serve", "--db", &db]), &ready);
    let bound = org.bind_with(1999, json!({"proof_audience": "shop"}));
    assert!(org.bind(5)["proof"].is_null());
    org.server.end(rustix::process::Signal::KILL);
    let keys = Server::start(&["serve", "--db", &db]).client("").get("/.well-known/jwks.json");

    let proof = bound.str("proof");
    let (signed, signature) = proof.rsplit_once('.').unwrap();
    let public = decode(keys["keys"][0]["x"].as_str().unwrap());
    let public = ring::signature::UnparsedPublicKey::new(&ring::signature::ED25519, public);
    public.verify(signed.as_bytes(), &decode(signature)).unwrap();
    let claims: Value = serde_json::from_slice(&decode(signed.split_once('.').unwrap().1)).unwrap();
    let expected = json!({"sub": org.agent_id, "aud": "shop", "jti": bound.id(), "amount_minor": 1999, "currency": "USD", "merchant": "Amazon"});
    assert_eq!(with(claims.clone(), expected), claims);
    assert_eq!(claims["exp"].as_i64().unwrap() - claims["iat"].as_i64().unwrap(), 900);
}

#[test]
fn a_series_with_no_end_is_above_any_approval_threshold() {
    let org = sandbox_with(json!({"commitments": null}));
    for endless in [
        json!({"recurring": true}),
        json!({"recurring": {"interval": "month"}}),
        json!({"commitment": "RECURRING"}),
        json!({"commitment": "INSTALLMENTS"}),
        json!({"commitment": "OPEN_ENDED", "recurring": false}),
    ] {
        org.bind_with(1, endless).decided("APPROVAL_REQUIRED", &["approval_threshold"]);
    }
    org.bind_with(25_000, json!({"recurring": {"max_occurrences": 2}})).authorized();
    org.set_policy(json!({"commitments": null, "approval_above_minor": null}));
    org.bind_with(1, json!({"recurring": true})).authorized();
}
