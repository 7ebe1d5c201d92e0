//! The owner erases the personal data of one authorization or order.

use super::*;

const NAME: &str = "zqxjk";

fn redact(org: &Org, path: &str) -> Answer {
    org.owner.post(&format!("{path}/redact"), json!({}))
}

/// The name is in every member that takes free text.
fn personal(amount_minor: i64) -> Value {
    let terms = json!({
        "purpose": format!("A gift for {NAME}"),
        "attributes": {"to": NAME, "card": format!("{NAME} ").repeat(900)},
        "fulfillment": {"country": "NO", "address": format!("{NAME} street 1")},
        "task": {"description": NAME},
        "subactions": [{"amount_minor": amount_minor, "purpose": NAME}],
    });
    with(purchase(amount_minor), terms)
}

#[test]
fn a_purchases_text_leaves_the_disk_and_its_money_and_keys_stay() {
    let folder = Folder::new();
    let (db, first) = served(&folder, &[]);
    let org = first.another(json!({"policy": {"approval_above_minor": 100}}));
    let ask = || org.agent.key("order-1001").post(AUTHORIZE, personal(500));
    org.agent.fresh().post(AUTHORIZE, with(personal(500), json!({"mode": "dry_run"}))).is(200);
    let paid = ask();
    (0..200).for_each(|n| drop(buy(&org, "neighbour", n).authorized()));
    org.owner.fresh().post(&paid.path("/approve"), json!({"note": NAME})).is(200);
    redact(&org, &paid.path("")).refused(409, "not_ended");
    org.report(&paid, json!({"status": "succeeded", "reference": "ch_1"})).is(200);
    let refund = || {
        let body = json!({"amount_minor": 50, "reason": NAME});
        org.owner.key("refund-1001").post(&paid.path("/refunds"), body)
    };
    refund().is(201);
    let reconciled = json!({"amount_minor": 400, "note": NAME});
    org.owner.fresh().post(&paid.path("/reconcile"), reconciled).is(200);
    let rejected = org.agent.fresh().post(AUTHORIZE, personal(600));
    org.owner.fresh().post(&rejected.path("/reject"), json!({"reason": NAME})).is(200);
    let before = (org.usage(), org.spending("group_by=merchant").json);

    org.agent.post(&paid.path("/redact"), json!({})).refused(403, "forbidden");
    for ended in [&paid, &rejected, &paid] {
        assert!(redact(&org, &ended.path("")).is(200)["redacted_at"].is_string());
    }
    assert_eq!(copies_on_disk(&db, NAME), 0);
    let replay = ask();
    assert_eq!((replay.id(), &replay["idempotent_replay"]), (paid.id(), &json!(true)));
    assert_eq!((&replay["purpose"], &replay["amount_minor"]), (&json!(""), &json!(500)));
    assert!(!refund().is(201).text.contains(NAME));
    assert_eq!((org.usage(), org.spending("group_by=merchant").json), before);
    assert!(buy(&org, "neighbour", 7).str("purpose").contains("neighbour"));
    let story = org.owner.get(&format!("/api/v1/events?subject={}", paid.id())).column("type");
    assert_eq!(story.iter().filter(|kind| *kind == "authorization.redacted").count(), 1);
    run(&["verify", "--db", &db]).exits(0);
}

#[test]
fn an_orders_addresses_leave_the_disk_with_those_of_its_quote() {
    let folder = Folder::new();
    let (db, org) = served(&folder, &[]);
    let places = json!({"pickup": {"address": NAME}, "dropoff": {"name": NAME, "phone": NAME}});
    let quote = org.merchant.fresh().post(QUOTES, places.clone()).is(201);
    let rest = json!({"quoteId": quote["quoteId"], "externalRef": "SO-1", "notes": NAME});
    let (merchant, order) = (org.merchant.fresh(), with(places, rest));
    let made = merchant.post(ORDERS, order.clone()).is(201);
    let path = format!("{ORDERS}/{}", made.str("orderId"));
    redact(&org, &path).refused(409, "not_ended");
    org.merchant.fresh().post(&format!("{path}/cancel"), json!({"reason": NAME})).is(200);

    redact(&org, &path).is(200);
    assert_eq!(copies_on_disk(&db, NAME), 0);
    let replay = merchant.post(ORDERS, order).is(201);
    assert_eq!((&replay["orderId"], &replay["externalRef"]), (&made["orderId"], &json!("SO-1")));
    run(&["verify", "--db", &db]).exits(0);
}

#[test]
fn a_reader_of_the_file_delays_the_wipe_and_the_answer_says_so() {
    let folder = Folder::new();
    let (db, org) = served(&folder, &[]);
    let paid = buy(&org, NAME, 1);
    org.succeed(&paid).is(200);
    let reader = rusqlite::Connection::open(&db).unwrap();
    reader.execute_batch("BEGIN; SELECT count(*) FROM events").unwrap();
    assert_eq!(redact(&org, &paid.path("")).is(202)["purpose"], "");
    assert!(org.metric("unwiped_erasures") > 0);
    org.bind(1).authorized();
    drop(reader);
    org.wait_for_metric("unwiped_erasures", 0);
    assert_eq!(copies_on_disk(&db, NAME), 0);
}

/// When rows grow, SQLite moves them to other pages, and leaves old copies in the unused space.
#[test]
fn copies_that_sqlite_left_behind_in_its_pages_go_too() {
    let folder = Folder::new();
    let (db, first) = served(&folder, &[]);
    let org = first.another(json!({}));
    let mut random = fastrand::Rng::with_seed(1);
    let mut bound = Vec::from_iter((0..400).map(|n| {
        let word = if n % 2 == 0 { NAME } else { "neighbour" };
        org.bind_with(1, json!({"purpose": format!("{word} ").repeat(random.usize(1..20))}))
    }));
    random.shuffle(&mut bound);
    for paid in &bound {
        org.succeed(paid).is(200);
        let note = "n".repeat(random.usize(1..900));
        org.owner.post(&paid.path("/reconcile"), json!({"amount_minor": 2, "note": note})).is(200);
    }
    bound.retain(|paid| paid.str("purpose").contains(NAME));
    at_once(25, |n| {
        bound.iter().skip(n).step_by(25).for_each(|paid| drop(redact(&org, &paid.path("")).is(200)))
    });
    assert_eq!(copies_on_disk(&db, NAME), 0);
    run(&["verify", "--db", &db]).exits(0);
}
