//! Long polls and streams.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;

use super::*;

fn poll(org: &Org, held: &Answer) -> TcpStream {
    org.agent.open(&format!("GET {}?wait=60", held.path("")), "")
}

#[test]
fn an_event_wakes_only_the_polls_and_streams_that_it_concerns() {
    let folder = Folder::new();
    let (_, busy) = unlimited(&folder, &[]);
    let quiet = busy.hire(json!({}));
    let [first, second] = [(); 2].map(|()| quiet.bind(60_000));
    let polls = [&first, &second].map(|held| Vec::from_iter((0..20).map(|_| poll(&quiet, held))));
    let stream = |client: &Client| client.open("GET /api/v1/events/stream?after=5", "");
    let streams = [stream(&quiet.agent), stream(&quiet.merchant)];
    busy.wait_for_metric("waiters", 42);

    (0..50).for_each(|_| drop(busy.bind(1).authorized()));
    assert_eq!(busy.metric("waiter_wakeups_total"), 0);

    busy.rule("approve", &first).is(200);
    polls[0].iter().for_each(|poll| assert!(head_of(poll).contains(r#""status":"active""#)));
    let mut lines = BufReader::new(&streams[0]).lines().map(Result::unwrap);
    assert_eq!(
        lines.find(|line| line.starts_with("event:")).unwrap(),
        "event: authorization.approved"
    );
    assert!(busy.metric("waiter_wakeups_total") <= 21);
    busy.wait_for_metric("waiters", 22);
}

#[test]
fn an_organization_has_half_of_the_places_and_gets_back_those_whose_clients_hang_up() {
    let folder = Folder::new();
    let (_, org) = unlimited(&folder, &[]);
    let other = org.another(json!({}));
    let [held, others] = [&org, &other].map(|own| own.bind(60_000));
    let mut waiting = Vec::new();
    for _ in 0..16 {
        waiting.extend((0..255).map(|_| poll(&org, &held)));
        waiting.push(org.agent.open("GET /api/v1/events/stream", ""));
        org.wait_for_metric("waiters", waiting.len() as i64);
    }
    org.agent.get(&held.path("?wait=1")).refused(503, "unavailable");
    other.agent.get(&others.path("?wait=1")).is(200);

    drop(waiting);
    // Their own wait would end them too, but only after this one has given up.
    let deadline = std::time::Instant::now() + std::time::Duration::from_secs(30);
    org.wait_for_metric("waiters", 0);
    assert!(std::time::Instant::now() < deadline, "the places were kept");
    org.agent.get(&held.path("?wait=1")).is(200);
}
