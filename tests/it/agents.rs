//! Agents, their policies and their keys.

use crate::support::*;

#[test]
fn an_owners_write_replays_with_its_status_and_without_its_secret() {
    let org = sandbox();
    let (owner, body) = (org.owner.fresh(), json!({"name": "Buyer"}));
    let [first, again] = [(); 2].map(|()| owner.post("/api/v1/agents", body.clone()).is(201));
    assert_eq!(
        (again.str("agent_id"), &again["idempotent_replay"]),
        (first.str("agent_id"), &json!(true))
    );
    assert!(first.str("api_key").starts_with(&org.id) && again["api_key"].is_null());
    owner.post("/api/v1/agents", json!({"name": "Other"})).refused(409, "idempotency_key_reuse");
    org.owner.post("/api/v1/agents", json!({"name": "Other", "polcy": {}})).invalid("polcy");
    assert_eq!(org.owner.get("/api/v1/agents").count(), 2);
}

#[test]
fn a_new_policy_counts_what_was_spent_before_it() {
    let org = sandbox_with(json!({"limits": null}));
    let before = org.succeed(&org.bind(900));
    org.set_policy(json!({"limits": [{"period": "week", "amount_minor": 1000}]})).is(200);
    let after = org.bind(101).decided("DENIED", &["limit_exceeded"]);
    assert_eq!([&before["policy_version"], &after["policy_version"]], [1, 2]);
    let versions = org.owner.get(&format!("/api/v1/agents/{}/policies", org.agent_id));
    assert_eq!(versions.column("policy_version"), ["2", "1"]);
}

#[test]
fn revoking_an_agent_stops_its_keys_and_cancels_what_is_open() {
    let org = sandbox();
    let (spent, open) = (org.succeed(&org.bind(5)), [org.bind(6), org.bind(60_000)]);
    org.owner.post(&format!("/api/v1/agents/{}/revoke", org.agent_id), json!({})).is(200);
    org.bind(5).refused(401, "unauthorized");
    assert_eq!(
        [&spent, &open[0], &open[1]].map(|bound| org.status_of(bound)),
        ["consumed", "cancelled", "cancelled"]
    );
    assert_eq!(org.usage(), (0, 5));
    org.owner
        .post("/api/v1/credentials", json!({"role": "agent", "agent_id": org.agent_id}))
        .refused(409, "agent_revoked");
}

#[test]
fn a_request_in_flight_does_not_outlive_its_revoked_key() {
    let org = sandbox();
    let revoke =
        || drop(org.owner.post(&format!("/api/v1/agents/{}/revoke", org.agent_id), json!({})));
    org.while_in_flight(|| org.bind(5), revoke).refused(401, "unauthorized");
    assert_eq!(org.authorizations(), 0);
}

#[test]
fn a_retry_under_a_rotated_key_replays() {
    let org = sandbox();
    let first = org.agent.key("order-1001").post(AUTHORIZE, purchase(5));
    let listed = org.owner.get("/api/v1/credentials");
    let old = &listed.column("credential_id")
        [listed.column("role").iter().position(|role| role == "agent").unwrap()];
    let new = org
        .owner
        .post("/api/v1/credentials", json!({"role": "agent", "agent_id": org.agent_id}))
        .is(201);
    org.owner.send("DELETE", &format!("/api/v1/credentials/{old}"), "").is(200);
    org.bind(5).refused(401, "unauthorized");
    assert_eq!(
        org.agent.holding(&new.str("api_key")).key("order-1001").post(AUTHORIZE, purchase(5)).id(),
        first.id()
    );
    assert!(!listed.text.contains("_sk_"));
}

#[test]
fn the_last_owner_key_cannot_go() {
    let org = sandbox();
    let first = org.owner.get("/api/v1/credentials").column("credential_id").pop().unwrap();
    let revoke = || org.owner.send("DELETE", &format!("/api/v1/credentials/{first}"), "");
    revoke().refused(409, "last_owner_key");
    org.owner.post("/api/v1/credentials", json!({"role": "admin"})).invalid("role");
    org.owner.post("/api/v1/credentials", json!({"role": "owner"})).is(201);
    revoke().is(200);
}

#[test]
fn an_agent_sees_only_its_own() {
    let org = sandbox();
    let (bound, other) = (org.bind(5), org.hire(json!({})));
    other.agent.get(&bound.path("")).refused(404, "not_found");
    other.succeed(&bound).refused(404, "not_found");
    other.agent.post(&bound.path("/cancel"), json!({})).refused(404, "not_found");
    other.agent.get(&format!("/api/v1/usage?agent_id={}", org.agent_id)).refused(404, "not_found");
    assert_eq!(other.agent.get("/api/v1/authorizations").count(), 0);
}
