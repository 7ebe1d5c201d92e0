//! Receivers that are slow, or that hang.

use std::collections::HashMap;

use super::*;

fn subscribe(org: &Org, url: &str) -> Answer {
    let types = ["authorization.decided", "authorization.consumed"];
    org.owner.post("/api/v1/webhooks", json!({"url": url, "types": types})).is(201)
}

/// A receiver that has taken one event, while two more for each of 40 purchases came to wait.
fn fallen_behind() -> (Org, Receiver) {
    let (org, receiver) = (sandbox(), Receiver::start());
    subscribe(&org, &receiver.url);
    org.bind(1);
    let first = receiver.next();
    (0..40).for_each(|_| drop(org.succeed(&org.bind(1)).is(200)));
    first.answer("200 OK");
    (org, receiver)
}

#[test]
fn a_receiver_that_has_fallen_behind_gets_sixteen_at_once_and_each_records_events_in_order() {
    let (_org, receiver) = fallen_behind();
    let mut open = Vec::from_iter((0..16).map(|_| receiver.next()));
    assert!(!receiver.was_called());
    let mut heard: HashMap<String, Vec<Value>> = HashMap::new();
    for _ in 0..80 {
        let event = open.pop().unwrap_or_else(|| receiver.next()).answer("200 OK");
        let subject = event["data"]["authorization_id"].to_string();
        heard.entry(subject).or_default().push(event["type"].clone());
    }
    assert!(
        heard.values().all(|kinds| *kinds == ["authorization.decided", "authorization.consumed"])
    );
}

#[test]
fn after_one_of_them_asks_for_a_wait_no_more_are_begun_and_none_is_lost() {
    let (org, receiver) = fallen_behind();
    let open = Vec::from_iter((0..16).map(|_| receiver.next()));
    open.into_iter().for_each(|busy| drop(busy.answer("429 Wait\r\nretry-after: 600")));
    let webhook = org.owner.get("/api/v1/webhooks").column("webhook_id").remove(0);
    let attempts = format!("/api/v1/webhooks/{webhook}/attempts");
    eventually(|| (org.owner.get(&attempts).count() == 17).then_some(()));
    assert!(!receiver.was_called());

    org.advance(600);
    let mut heard =
        Vec::from_iter((0..80).map(|_| receiver.next().answer("200 OK")["sequence"].as_i64()));
    heard.sort();
    assert_eq!(heard, Vec::from_iter((3..83).map(Some)));
}

#[test]
fn hundreds_of_hanging_receivers_delay_only_themselves() {
    allow_many_connections();
    let (org, hanging, prompt) = (sandbox(), Receiver::start(), Receiver::start());
    let mut unanswered = Vec::new();
    for _ in 0..20 {
        let other = org.another(json!({}));
        (0..16).for_each(|_| drop(subscribe(&other, &hanging.url)));
        other.bind(1);
        unanswered.extend((0..16).map(|_| hanging.next()));
    }
    subscribe(&org, &prompt.url);
    org.bind(1);
    prompt.next().answer("200 OK");
    // None of the others has been given up yet.
    eventually(|| (org.metric("webhook_backlog") >= 320).then_some(()));
    assert!(unanswered.iter().all(|delivery| delivery.is_awaited()));
}
