//! The admin suspends an organization, and resumes it.

use std::io::Read;

use rustix::process::Signal;

use crate::support::*;

#[test]
fn a_suspended_organization_does_nothing_even_after_a_restart_and_loses_nothing() {
    let (folder, receiver) = (Folder::new(), Receiver::start());
    let (db, org) = served(&folder, &["--allow-private-webhooks"]);
    let other = org.another(json!({}));
    let bound = org.agent.key("order-1001").post(AUTHORIZE, purchase(5));
    org.owner.post("/api/v1/webhooks", json!({"url": receiver.url})).is(201);
    let mut stream = org.agent.open("GET /api/v1/events/stream", "");
    assert!(head_of(&stream).starts_with("HTTP/1.1 200"));

    org.owner.post(&org.admin_path("/suspend"), json!({})).refused(403, "forbidden");
    let [first, again] = [(); 2].map(|()| org.admin.post(&org.admin_path("/suspend"), json!({})));
    assert_eq!(first.is(200).str("suspended_at"), again.str("suspended_at"));
    stream.read_to_end(&mut Vec::new()).unwrap();
    org.server.end(Signal::KILL);
    let org = org.at(Server::start(&["serve", "--db", &db, "--allow-private-webhooks"]));
    for refused in
        [org.bind(1), org.succeed(&bound), org.owner.get(ORDERS), org.merchant.get(ORDERS)]
    {
        refused.refused(403, "organization_suspended");
    }
    org.agent.holding(&other.agent.api_key).fresh().post(AUTHORIZE, purchase(1)).authorized();
    assert!(!receiver.was_called());

    org.resume();
    assert_eq!(org.agent.key("order-1001").post(AUTHORIZE, purchase(5)).id(), bound.id());
    let heard = [(); 2].map(|()| receiver.next().answer("200 OK")["type"].clone());
    assert_eq!(heard, ["organization.suspended", "organization.resumed"]);
}

#[test]
fn the_admin_gives_a_team_with_no_owner_a_new_key_and_the_log_says_so() {
    let org = sandbox();
    let (path, named) = (org.admin_path("/credentials"), json!({"name": "New owner"}));
    org.owner.post(&path, named.clone()).refused(403, "forbidden");
    let issued = org.admin.post(&path, named).is(201);
    let owner = org.owner.holding(&issued.str("api_key"));
    owner.post(&format!("/api/v1/agents/{}/pause", org.agent_id), json!({})).is(200);
    let events = owner.get(&format!("/api/v1/events?subject={}", issued.str("credential_id")));
    assert_eq!(events.column("type"), ["credential.created"]);
    assert_eq!(events["data"][0]["actor"]["role"], "admin");
    assert!(!events.text.contains(&owner.api_key));
}
