//! Named keys, their expiry and last use, and who an event says caused it.

use rustix::process::Signal;

use super::*;

const CREDENTIALS: &str = "/api/v1/credentials";

fn newest_key(org: &Org) -> Value {
    org.owner.get(CREDENTIALS)["data"][0].clone()
}

#[test]
fn an_event_names_the_key_that_caused_it_and_an_expiry_names_none() {
    let org = sandbox();
    let approver = org.staff("approver", "Finance");
    let credential_id = newest_key(&org)["credential_id"].clone();
    let pending = org.bind(60_000);
    approve(&approver, &pending).authorized();
    org.advance(900);
    org.owner.send("DELETE", &format!("{CREDENTIALS}/{}", credential_id.as_str().unwrap()), "");

    let story = org.owner.get(&format!("/api/v1/events?subject={}", pending.id()));
    let [decided, _, approved, expired] = &story["data"].as_array().unwrap()[..] else {
        panic!("{}", story.text)
    };
    assert_eq!([&decided["actor"]["role"], &decided["actor"]["name"]], ["agent", "First agent"]);
    let actor = json!({"credential_id": credential_id, "role": "approver", "name": "Finance"});
    assert_eq!(approved["actor"], actor);
    assert_eq!(expired.get("actor"), Some(&Value::Null));
}

#[test]
fn a_key_stops_working_when_it_expires() {
    let org = sandbox();
    let issue = |expires_at| {
        org.owner.post(CREDENTIALS, json!({"role": "viewer", "expires_at": expires_at}))
    };
    issue("2100-01-13T12:00:00Z").invalid("expires_at");
    let viewer = org.owner.holding(&issue("2100-01-13T12:01:00Z").is(201).str("api_key"));
    org.advance(59);
    viewer.get(CREDENTIALS).is(200);
    org.advance(1);
    let refusal = viewer.get(CREDENTIALS).refused(401, "unauthorized");
    assert!(refusal.message().contains("expired"), "{}", refusal.text);
}

#[test]
fn an_owner_key_that_will_expire_cannot_become_the_last() {
    let org = sandbox();
    let lasting = org.owner.get(CREDENTIALS).column("credential_id").pop().unwrap();
    let revoke = || org.owner.send("DELETE", &format!("{CREDENTIALS}/{lasting}"), "");
    let expiring = json!({"role": "owner", "expires_at": "2101-01-01T00:00:00Z"});
    org.owner.post(CREDENTIALS, expiring).is(201);
    revoke().refused(409, "last_owner_key");
    org.staff("owner", "Deputy");
    revoke().is(200);
}

#[test]
fn the_last_use_of_a_key_shows_to_the_minute_and_outlives_a_restart() {
    let folder = Folder::new();
    let start = || Server::start(&["sandbox", "--db", &folder.file("semel.db")]);
    let server = start();
    let ready = server.ready.clone();
    let org = Org::new(server, &ready).another(json!({}));
    org.advance_to("2100-01-13T12:00:00Z");
    let viewer = org.staff("viewer", "Auditor");
    assert_eq!(newest_key(&org)["last_used_at"], Value::Null);
    for (seconds, shown) in [(59, "2100-01-13T12:00:00.000Z"), (91, "2100-01-13T12:02:00.000Z")] {
        org.advance(seconds);
        viewer.get("/api/v1/agents").is(200);
        assert_eq!(newest_key(&org)["last_used_at"], shown);
    }
    org.server.end(Signal::TERM);
    let after_restart = newest_key(&org.at(start()));
    assert_eq!(
        [&after_restart["name"], &after_restart["last_used_at"]],
        ["Auditor", "2100-01-13T12:02:00.000Z"]
    );
}

#[test]
fn the_organization_says_whose_key_asks() {
    let org = sandbox();
    let caller = &org.staff("viewer", "Auditor").get("/api/v1/organization")["caller"];
    assert_eq!((&caller["role"], &caller["name"]), (&json!("viewer"), &json!("Auditor")));
    assert_eq!(
        caller["credential_id"],
        org.owner.get("/api/v1/credentials").column("credential_id")[0]
    );
}
