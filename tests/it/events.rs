//! The event log and its stream.

use std::io::{BufRead, BufReader};

use crate::support::*;

/// The ids of a stream's events, as they come.
fn stream(client: &Client) -> impl Iterator<Item = i64> + use<> {
    let lines = BufReader::new(client.open("GET /api/v1/events/stream", "")).lines();
    lines.map_while(Result::ok).filter_map(|line| line.strip_prefix("id: ")?.parse().ok())
}

#[test]
fn every_change_appends_one_event_and_a_replay_or_a_refusal_none() {
    let org = sandbox();
    let agent = org.agent.fresh();
    let [pending, _] = [(); 2].map(|()| agent.post(AUTHORIZE, purchase(60_000)));
    org.rule("approve", &pending);
    for _ in 0..2 {
        org.succeed(&pending);
    }
    org.bind_with(5, json!({"merchant": "Acme"}));
    org.advance(900);
    let events = org.agent.get("/api/v1/events");
    let types = ["decided", "approval_required", "approved", "consumed", "decided", "expired"]
        .map(|what| format!("authorization.{what}"));
    assert_eq!(
        (events.column("type"), events.column("sequence").join("")),
        (types.to_vec(), "123456".into())
    );
    assert_eq!(events["data"][0]["data"], pending.json);
    assert_eq!(org.agent.get("/api/v1/events?after=3&limit=1").column("sequence"), ["4"]);
    assert_eq!(org.owner.get(&format!("/api/v1/events?subject={}", pending.id())).count(), 4);
}

#[test]
fn each_role_hears_only_its_own() {
    let org = sandbox();
    org.bind(5);
    org.merchant.fresh().post(ORDERS, json!({"externalRef": "r"}));
    org.hire(json!({})).bind(5);
    org.bind(5);
    for (client, seen) in
        [(&org.agent, &[1, 5][..]), (&org.merchant, &[2]), (&org.owner, &[1, 2, 3, 4, 5])]
    {
        assert_eq!(client.get("/api/v1/events").count(), seen.len());
        assert_eq!(Vec::from_iter(stream(client).take(seen.len())), seen);
    }
}

#[test]
fn a_stream_resumes_with_no_gap_while_writes_go_on() {
    let org = sandbox();
    let heard = at_once(5, |n| {
        let mut heard = vec![0];
        while n == 0 && heard.len() <= 100 {
            let resumed = org.owner.header("last-event-id", &heard.last().unwrap().to_string());
            heard.extend(stream(&resumed).take(10));
        }
        (0..25).filter(|_| n > 0).for_each(|_| drop(org.bind(1)));
        heard
    });
    assert_eq!(heard[0], Vec::from_iter(0..=100));
}

#[test]
fn a_stream_ends_when_its_key_is_revoked() {
    let org = sandbox();
    org.bind(5);
    let mut events = stream(&org.agent);
    assert_eq!(events.next(), Some(1));
    org.owner.post(&format!("/api/v1/agents/{}/revoke", org.agent_id), json!({}));
    // It may still hear of the revocation itself: the cancelled authorization and the agent.
    assert!(events.count() <= 2);
}

#[test]
fn events_are_listed_by_date_by_actor_and_by_their_own_id() {
    let org = sandbox();
    let hired = org.hire(json!({}));
    let bound = [&org, &hired, &org].map(|buyer| {
        org.advance(60);
        buyer.bind(1).id()
    });
    let found = |query: &str| org.owner.get(&format!("/api/v1/events?{query}")).is(200);
    let purchases = |query: &str| {
        let events = found(query)["data"].as_array().unwrap().clone();
        column(&events.iter().map(|event| event["data"].clone()).collect(), "authorization_id")
    };
    let (second, third) = ("2100-01-13T12:02:00Z", "2100-01-13T12:03:00Z");
    assert_eq!(purchases(&format!("since={second}")), bound[1..]);
    assert_eq!(purchases(&format!("since={second}&until={third}")), bound[1..2]);
    assert_eq!(purchases(&format!("until={third}&order=newest_first&limit=1")), bound[1..2]);

    let event = &found(&format!("subject={}", bound[1]))["data"][0];
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    assert_eq!(
        purchases(&format!("actor={}", text(&event["actor"]["credential_id"]))),
        bound[1..2]
    );
    assert_eq!(purchases(&format!("subject={}", text(&event["event_id"]))), bound[1..2]);
    org.owner.get("/api/v1/events?since=yesterday").invalid("since");
}
