//! The indexes for lists are filled some time after a write. No list may show that.

use rusqlite::Connection;

use crate::support::*;

const AUTHORIZATIONS: &str = "/api/v1/authorizations";
const EVENTS: &str = "/api/v1/events";

/// How many of the organization's events are not indexed yet.
fn tail(db: &str, org: &Org) -> i64 {
    let sql = "SELECT count(*) FROM tail_events WHERE printf('org_%016x', organization_id) = ?";
    Connection::open(db).unwrap().query_row(sql, [&org.id], |row| row.get(0)).unwrap()
}

/// A sandbox on a file, with a frozen clock.
fn frozen(folder: &Folder) -> (String, Org) {
    let db = folder.file("semel.db");
    let server = Server::start(&["sandbox", "--quiet", "--db", &db]);
    let ready = server.ready.clone();
    let org = Org::new(server, &ready).another(json!({"policy": {"limits": null}}));
    org.owner.post("/_sandbox/clock", json!({"frozen": true})).is(200);
    (db, org)
}

/// One field of every item of a list, which is read in short pages.
fn paged(client: &Client, list: &str, field: &str) -> Vec<String> {
    let mut found: Vec<String> = Vec::new();
    loop {
        let after = found.last().map(|last| format!("&after={last}")).unwrap_or_default();
        let page = client.get(&format!("{list}&limit=37{after}")).is(200);
        found.extend(page["data"].as_array().unwrap().iter().map(|item| text(&item[field])));
        if page["has_more"] == false {
            return found;
        }
    }
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Each filtered list has what reading its items one by one gives, which needs no such index.
fn assert_lists_are_whole(org: &Org, other: &Org, made: &[Answer]) {
    let now = Vec::from_iter(made.iter().rev().map(|it| org.owner.get(&it.path("")).json));
    let having = |wanted: &dyn Fn(&Value) -> bool| {
        Vec::from_iter(now.iter().filter(|it| wanted(it)).map(|it| text(&it["authorization_id"])))
    };
    let listed =
        |query: &str| paged(&org.owner, &format!("{AUTHORIZATIONS}?{query}"), "authorization_id");
    assert_eq!(listed(""), having(&|_| true));
    assert_eq!(listed("search=shop"), having(&|_| true));
    let statuses = ["active", "pending_approval", "denied", "consumed", "cancelled", "expired"];
    let filters = statuses.map(|status| ("status", status)).into_iter();
    for (field, value) in filters.chain([("merchant", "shop1"), ("agent_id", &other.agent_id)]) {
        let expected = having(&|it| it[field] == value);
        assert_eq!(listed(&format!("{field}={value}")), expected, "{field}={value}");
    }
    for moment in [&now[0], &now[now.len() / 2]].map(|it| text(&it["created_at"])) {
        let is_since = |it: &Value| text(&it["created_at"]) >= moment;
        assert_eq!(listed(&format!("since={moment}")), having(&is_since));
        assert_eq!(listed(&format!("until={moment}")), having(&|it| !is_since(it)));
    }

    let events = org.owner.get(&format!("{EVENTS}?limit=1000"))["data"].clone();
    let sequences = |wanted: &dyn Fn(&Value) -> bool| {
        let events = events.as_array().unwrap().iter().filter(|event| wanted(event));
        Vec::from_iter(events.map(|event| text(&event["sequence"])))
    };
    let mut consumed = sequences(&|event| event["type"] == "authorization.consumed");
    let by_type = format!("{EVENTS}?type=authorization.consumed");
    assert_eq!(paged(&org.owner, &by_type, "sequence"), consumed);
    consumed.reverse();
    assert_eq!(paged(&org.owner, &format!("{by_type}&order=newest_first"), "sequence"), consumed);
    let own = sequences(&|event| {
        event["type"] == "authorization.decided" && event["data"]["agent_id"] == *other.agent_id
    });
    assert_eq!(
        paged(&other.agent, &format!("{EVENTS}?type=authorization.decided"), "sequence"),
        own
    );
}

#[test]
fn every_list_shows_a_write_at_once_and_is_whole_wherever_the_tail_begins() {
    let folder = Folder::new();
    let (db, org) = frozen(&folder);
    let other = org.hire(json!({"limits": null}));
    let (mut random, mut made, mut tails) = (fastrand::Rng::with_seed(31), Vec::new(), Vec::new());
    for step in 1..=240 {
        let buyer = [&org, &other][random.usize(..2)];
        let merchant = format!("shop{}", random.u8(..3));
        let amount_minor = [5, 5, 5, 60_000, 200_000][random.usize(..5)];
        let terms = json!({"merchant": merchant, "ttl_seconds": random.i64(1..6)});
        let bound = buyer.bind_with(amount_minor, terms).is(200);
        for filter in [format!("merchant={merchant}"), format!("status={}", bound.str("status"))] {
            let newest = buyer.agent.get(&format!("{AUTHORIZATIONS}?limit=1&{filter}")).is(200);
            assert_eq!(newest.column("authorization_id"), [bound.id()]);
        }
        made.push(bound);
        // It may be in the tail or in the indexes, and may have ended already.
        let earlier = &made[random.usize(made.len().saturating_sub(40)..made.len())];
        match random.u8(..20) {
            0 => org.advance(1),
            1..4 => drop(org.owner.post(&earlier.path("/cancel"), json!({}))),
            4..7 => drop(org.rule("approve", earlier)),
            7..14 => drop(buyer.succeed(earlier)),
            _ => {}
        }
        tails.push(tail(&db, &org));
        if step % 40 == 0 {
            assert_lists_are_whole(&org, &other, &made);
            run(&["verify", "--db", &db]).exits(0);
        }
    }
    assert!((100..128).contains(tails.iter().max().unwrap()), "{tails:?}");
    assert!(tails.windows(2).filter(|pair| pair[1] < pair[0]).count() >= 2, "{tails:?}");
}

#[test]
fn a_quiet_organizations_tail_is_indexed_and_verify_finds_a_wrong_index() {
    let folder = Folder::new();
    let (db, org) = frozen(&folder);
    org.bind(5).authorized();
    assert!(tail(&db, &org) > 0);
    org.advance(10);
    eventually(|| (tail(&db, &org) == 0).then_some(()));
    assert_verify_finds(
        &db,
        &[
            ("DELETE FROM indexed_authorizations", "is missing from the indexes"),
            ("UPDATE indexed_authorizations SET expires_at = 0", "or is wrong there"),
            ("UPDATE indexed_authorizations SET status = 'denied'", "is wrongly in the indexes"),
            ("DELETE FROM indexed_events WHERE typeof(list) = 'integer'", "evt_"),
            ("UPDATE authorizations SET agent_id = 1", "has lost its agent"),
        ],
    );
}
