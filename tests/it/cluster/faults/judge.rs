//! Compares what the clients heard with what the cluster has at the end.

use std::collections::{BTreeMap, BTreeSet};

use super::load::{AMOUNT, Heard, History, Kind, LIMIT, REFUND};
use crate::support::*;

/// None of the faults may stop the cluster, or make a file differ from the log.
pub fn assert_no_alarm_in(log: &str) {
    let is_alarm =
        |line: &&str| ["backwards", "does not fit", "panicked"].iter().any(|it| line.contains(it));
    assert_eq!(log.lines().find(is_alarm), None);
}

pub fn judge(history: &History, org: &Org) {
    let heard = history.heard.lock();
    let of = |kind| {
        Vec::from_iter(heard.iter().map(|heard| &**heard).filter(|heard| heard.kind == kind))
    };
    let events = all_events(org);
    events_have_no_gap_and_were_all_delivered(&events, history);
    no_read_goes_backwards(&of(Kind::Read), &of(Kind::Bind), &events);
    each_key_has_one_effect(&of(Kind::Bind), &events);
    no_limit_is_passed(&events);
    no_revoked_key_is_taken(&of(Kind::Revoke), &of(Kind::Bind), history);
    for kind in [Kind::Hire, Kind::Bind, Kind::Report, Kind::Refund, Kind::Revoke] {
        let done = Vec::from_iter(of(kind).into_iter().filter(|heard| heard.answer.status < 300));
        println!("{} answered: {kind:?}", done.len());
        assert!(!done.is_empty());
        each_is_there_and_replays(&done, &events, org);
    }
    println!("{} reads, and {} events", of(Kind::Read).len(), events.len());
}

fn all_events(org: &Org) -> Vec<Value> {
    let mut events = Vec::new();
    loop {
        let after = events.last().map_or(json!(0), |last: &Value| last["sequence"].clone());
        let page = org.owner.get(&format!("/api/v1/events?limit=1000&after={after}")).is(200);
        if page.count() == 0 {
            return events;
        }
        events.extend(page["data"].as_array().unwrap().clone());
    }
}

/// The events of one type, by a field of their data.
fn by<'a>(events: &'a [Value], kind: &str, field: &str) -> BTreeMap<&'a str, Vec<&'a Value>> {
    let mut found = BTreeMap::<_, Vec<_>>::new();
    for event in events.iter().filter(|event| event["type"] == kind) {
        found.entry(event["data"][field].as_str().unwrap()).or_default().push(event);
    }
    found
}

fn sequence(event: &Value) -> usize {
    event["sequence"].as_u64().unwrap() as usize
}

#[track_caller]
fn assert_is_in(events: &[Value], told: &Value) {
    let kept = events.get(sequence(told) - 1).map(|event| &event["event_id"]);
    assert_eq!(kept, Some(&told["event_id"]), "an event that was told is lost: {told}");
}

fn events_have_no_gap_and_were_all_delivered(events: &[Value], history: &History) {
    assert!(events.iter().map(sequence).eq(1..=events.len()), "the sequences have a gap");
    let first = sequence(events.iter().find(|event| event["type"] == "webhook.created").unwrap());
    eventually(|| {
        let delivered = BTreeSet::from_iter(history.delivered.lock().iter().map(sequence));
        (first + 1..=events.len()).all(|sequence| delivered.contains(&sequence)).then_some(())
    });
    let delivered = history.delivered.lock();
    let known = delivered.iter().filter(|event| sequence(event) <= events.len());
    known.for_each(|event| assert_is_in(events, event));
}

/// A read must have every event that anyone had heard of before it was sent.
fn no_read_goes_backwards(reads: &[&Heard], bindings: &[&Heard], events: &[Value]) {
    let decided = by(events, "authorization.decided", "authorization_id");
    let newest = |read: &Heard| read.answer["data"][0].clone();
    reads.iter().for_each(|read| assert_is_in(events, &newest(read)));
    let mut known =
        Vec::from_iter(reads.iter().map(|read| (read.heard_at, sequence(&newest(read)))));
    for bound in bindings {
        let event = bound.answer["authorization_id"].as_str().and_then(|id| decided.get(id));
        known.extend(event.map(|event| (bound.heard_at, sequence(event[0]))));
    }
    known.sort();
    (1..known.len()).for_each(|n| known[n].1 = known[n].1.max(known[n - 1].1));
    for read in reads {
        let earlier = &known[..known.partition_point(|(heard_at, _)| *heard_at < read.sent_at)];
        let (least, got) = (earlier.last().map_or(0, |(_, least)| *least), sequence(&newest(read)));
        assert!(got >= least, "a read went back to the event {got}, after {least} had been told");
    }
}

fn each_key_has_one_effect(bindings: &[&Heard], events: &[Value]) {
    let effects = by(events, "authorization.decided", "idempotency_key");
    assert_eq!(effects.values().find(|effects| effects.len() > 1), None, "a key has two effects");
    for bound in bindings.iter().filter(|bound| bound.answer.status == 200) {
        let kept = effects.get(&*bound.key).map(|effects| &effects[0]["data"]["authorization_id"]);
        assert_eq!(kept, Some(&bound.answer["authorization_id"]), "a binding is lost: {bound:?}");
    }
    for kind in ["authorization.consumed", "authorization.refunded"] {
        let twice = by(events, kind, "authorization_id").into_values().find(|all| all.len() > 1);
        assert_eq!(twice, None, "a write was done twice");
    }
}

fn no_limit_is_passed(events: &[Value]) {
    let (mut used, mut has_denied) = (BTreeMap::<_, i64>::new(), false);
    for event in events {
        let (data, kind) = (&event["data"], event["type"].as_str().unwrap());
        let used = used.entry(data["agent_id"].as_str()).or_default();
        match kind {
            "authorization.decided" if data["decision"] == "AUTHORIZED" => *used += AMOUNT,
            "authorization.decided" => has_denied = true,
            "authorization.cancelled" => *used -= AMOUNT,
            "authorization.refunded" => *used -= REFUND,
            _ => {}
        }
        assert!(*used <= LIMIT, "a limit is passed: {event}");
    }
    assert!(has_denied, "no limit was reached");
}

fn no_revoked_key_is_taken(revocations: &[&Heard], bindings: &[&Heard], history: &History) {
    for (api_key, id) in history.agents.lock().iter() {
        let revoked = revocations.iter().filter(|revoked| revoked.path.contains(id));
        let Some(revoked_at) = revoked.map(|revoked| revoked.heard_at).min() else { continue };
        for bound in bindings.iter().filter(|it| it.sent_at > revoked_at && it.api_key == *api_key)
        {
            assert_eq!(bound.answer.status, 401, "a revoked key was taken: {bound:?}");
        }
    }
}

/// The key of a revoked agent can send nothing again, so only the events can vouch for its writes.
fn each_is_there_and_replays(done: &[&Heard], events: &[Value], org: &Org) {
    let (kind, field) = match done[0].kind {
        Kind::Hire => ("agent.created", "agent_id"),
        Kind::Revoke => ("agent.revoked", "agent_id"),
        Kind::Report => ("authorization.consumed", "authorization_id"),
        Kind::Refund => ("authorization.refunded", "authorization_id"),
        Kind::Bind | Kind::Read => ("authorization.decided", "authorization_id"),
    };
    let kept = by(events, kind, field);
    for first in done {
        let id = first.answer.str(field);
        assert!(kept.contains_key(&*id), "an answered write is lost: {first:?}");
        let again = org.owner.holding(&first.api_key).key(&first.key);
        let again = again.send("POST", &first.path, first.body.clone());
        match first.kind {
            _ if again.status == 401 => {}
            Kind::Report => drop(again.refused(409, "outcome_already_recorded")),
            Kind::Revoke => drop(again.is(200)),
            _ => assert_eq!((again.str(field), &again["idempotent_replay"]), (id, &json!(true))),
        }
    }
}
