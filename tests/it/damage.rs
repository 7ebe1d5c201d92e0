//! Whatever was accepted can be read, and a row that is damaged stops nothing else.

use fastrand::Rng;
use rusqlite::Connection;

use crate::support::*;

/// Member names that mean something to serde_json, to SQLite's JSON paths or to semel.
const NAMES: [&str; 9] = [
    "$serde_json::private::RawValue",
    "$serde_json::private::Number",
    "",
    "a.b",
    "\"'\\",
    "\0",
    "💥",
    "idempotent_replay",
    "amount_minor",
];

fn any_object(random: &mut Rng, depth: u32) -> Value {
    let members = (0..random.usize(..4))
        .map(|_| (random.choice(NAMES).unwrap().to_owned(), any_value(random, depth + 1)));
    Value::Object(members.collect())
}

fn any_value(random: &mut Rng, depth: u32) -> Value {
    match random.u8(..if depth < 5 { 9 } else { 5 }) {
        0 => random.choice([json!(null), json!(true), json!("1"), json!("{}")]).unwrap(),
        1 => json!(random.i64(1 - (1 << 53)..1 << 53)),
        // A small whole number comes back without its fraction.
        2 => json!(
            Some(f64::from_bits(random.u64(..))).filter(|n| n.fract() != 0.0 || n.abs() > 1e16)
        ),
        3 | 4 => json!(String::from_iter((0..random.usize(..6)).map(|_| random.char(..)))),
        5 => Value::from_iter((0..random.usize(..4)).map(|_| any_value(random, depth + 1))),
        _ => any_object(random, depth),
    }
}

#[test]
fn any_json_that_is_sent_as_free_form_members_reads_back_the_same_everywhere() {
    let folder = Folder::new();
    let (db, first) = served(&folder, &["--quiet"]);
    let org = first.another(json!({"policy": {"limits": null, "required_terms": ["attributes"]}}));
    let mut random = Rng::with_seed(1);
    for round in 0..60 {
        let sent = any_object(&mut random, 0);
        // The text is compared, because the tests' own reader is serde_json too.
        let holds_it = |answer: Answer| {
            let is_shown = answer.text.contains(&format!(r#""attributes":{sent}"#));
            assert!(is_shown, "round {round}: {sent} is not in {}", answer.text);
        };
        let member = json!({"attributes": sent});
        let asked = org.bind(round + 1);
        org.owner.post(&asked.path("/answer"), json!({"terms": member})).is(200);
        holds_it(org.bind(round + 1));
        holds_it(org.bind_with(60_000, member.clone()));
        holds_it(org.owner.get("/api/v1/authorizations?limit=1&status=pending_approval"));
        let events = org.owner.get(&format!("/api/v1/events?after={}&limit=1", round * 6 + 3));
        holds_it(events);
        let quote = org.merchant.post(QUOTES, json!({"dropoff": member})).text;
        let quote_id = quote.split('"').nth(3).unwrap();
        holds_it(org.merchant.fresh().post(ORDERS, json!({"quoteId": quote_id})));
        holds_it(org.merchant.get(&format!("{ORDERS}?limit=1")));
    }
    org.owner.post(&format!("/api/v1/agents/{}/revoke", org.agent_id), json!({})).is(200);
    run(&["verify", "--db", &db]).exits(0);
}

#[test]
fn the_deepest_body_that_is_accepted_reads_back() {
    let folder = Folder::new();
    let (db, org) = served(&folder, &["--quiet"]);
    let attributes = (1..63).fold(json!({}), |inner, _| json!({"a": inner}));
    org.bind_with(5, json!({"attributes": {"a": attributes}})).refused(400, "invalid_json");
    let bound = org.bind_with(5, json!({"attributes": attributes})).authorized();
    let events = org.owner.get(&format!("/api/v1/events?subject={}", bound.id()));
    assert_eq!(events["data"][0]["data"]["attributes"], attributes);
    run(&["verify", "--db", &db]).exits(0);
}

#[test]
fn an_object_never_passes_for_the_value_inside_it() {
    let org = sandbox();
    for (term, inside) in
        [("amount_minor", "5"), ("merchant", r#""Amazon""#), ("mode", r#""binding""#)]
    {
        org.bind_with(5, json!({term: {NAMES[0]: inside}})).invalid(term);
    }
}

fn sandbox_on_file(folder: &Folder) -> (String, Org, Connection) {
    let db = folder.file("semel.db");
    let server = Server::start(&["sandbox", "--db", &db]);
    let ready = server.ready.clone();
    let org = Org::new(server, &ready).another(json!({}));
    org.owner.post("/_sandbox/clock", json!({"frozen": true})).is(200);
    let file = Connection::open(&db).unwrap();
    (db, org, file)
}

fn damage(file: &Connection, table: &str, column: &str, id: &str) {
    let key = if table == "policies" { "agent_id" } else { "id" };
    let number = id.split_once('_').unwrap().1;
    let sql = format!("UPDATE {table} SET {column} = '{{oops' WHERE {key} = 0x{number}");
    assert_eq!(file.execute(&sql, []), Ok(1));
}

#[test]
fn stored_terms_are_not_judged_again_as_a_request() {
    let folder = Folder::new();
    let (db, org, file) = sandbox_on_file(&folder);
    let bound = org.bind(5);
    let sql =
        "UPDATE authorizations SET terms = json_set(terms, '$.ttl_seconds', 0, '$.task.new', 1)";
    file.execute(sql, []).unwrap();
    assert_eq!(org.succeed(&bound).is(200)["task"], json!({"new": 1}));
    run(&["verify", "--db", &db]).exits(0);
}

#[test]
fn a_damaged_authorization_stops_no_list_sweep_or_revoke_and_verify_names_it() {
    for column in ["terms", "reasons", "other_budgets"] {
        let folder = Folder::new();
        let (db, org, file) = sandbox_on_file(&folder);
        let [expiring, expiring_too] = [1, 2].map(|amount| org.bind(amount));
        let [open, open_too] =
            [4, 8].map(|amount| org.bind_with(amount, json!({"ttl_seconds": 9000})));
        for damaged in [&expiring, &open] {
            damage(&file, "authorizations", column, &damaged.id());
        }
        let listed = org.owner.get("/api/v1/authorizations").is(200);
        assert_eq!((listed.count(), &listed["unreadable_rows"]), (2, &json!(2)));

        org.advance(900);
        let story = org.owner.get(&format!("/api/v1/events?subject={}", expiring_too.id()));
        assert_eq!(story.column("type"), ["authorization.decided", "authorization.expired"]);
        org.owner.post(&format!("/api/v1/agents/{}/revoke", org.agent_id), json!({})).is(200);
        assert_eq!(org.status_of(&open_too), "cancelled");
        let active = "SELECT count(*) FROM authorizations WHERE status = 'active'";
        assert_eq!(file.query_row(active, [], |row| row.get(0)), Ok(0));

        let report = run(&["verify", "--db", &db]).exits(1).stdout;
        let is_named = |bound: &Answer| report.contains(&format!("{} cannot be read", bound.id()));
        assert_eq!([&expiring, &open, &open_too].map(is_named), [true, true, false], "{report}");
    }
}

#[test]
fn damaged_events_budgets_policies_and_orders_stop_no_webhook_or_revoke_and_verify_names_them() {
    let (folder, receiver) = (Folder::new(), Receiver::start());
    let (db, org, file) = sandbox_on_file(&folder);
    let budget = json!({"name": "Paper", "amount_minor": 100});
    let [task, other_task] =
        [(); 2].map(|()| org.agent.post("/api/v1/tasks", budget.clone()).str("task_id"));
    let order = org.merchant.fresh().post(ORDERS, json!({"externalRef": "r"})).str("orderId");
    org.owner.post("/api/v1/webhooks", json!({"url": receiver.url})).is(201);
    // The receiver keeps the first event waiting, so the second is damaged before its turn.
    let bound = [1, 2, 3].map(|amount| org.bind(amount));
    let first = receiver.next();
    let event = org
        .owner
        .get(&format!("/api/v1/events?subject={}", bound[1].id()))
        .column("event_id")
        .remove(0);
    let damaged = [
        ("events", "data", &event),
        ("grants", "bounds", &task),
        ("grants", "holders", &other_task),
        ("policies", "policy", &org.agent_id),
        ("orders", "members", &order),
    ];
    for (table, column, id) in damaged {
        damage(&file, table, column, id);
    }
    first.answer("200 OK");
    assert_eq!(receiver.next().answer("200 OK")["data"]["authorization_id"], bound[2].id());
    org.owner.post(&format!("/api/v1/tasks/{task}/revoke"), json!({})).is(200);
    org.owner.post(&format!("/api/v1/agents/{}/revoke", org.agent_id), json!({})).is(200);
    assert_eq!(org.status_of(&bound[0]), "cancelled");
    let report = run(&["verify", "--db", &db]).exits(1).stdout;
    for (_, _, id) in damaged {
        assert!(report.contains(&format!("{id} cannot be read")), "{id}: {report}");
    }
}

#[test]
fn a_write_that_would_store_impossible_books_fails_and_changes_nothing() {
    for (tampering, broken) in [
        ("UPDATE ledgers SET day_spent = 1", "impossible totals"),
        ("DELETE FROM reservations", "lacks a reservation"),
        ("UPDATE authorizations SET spent_minor = 99", "but its outcome is succeeded with 5"),
    ] {
        let folder = Folder::new();
        let (_, org, file) = sandbox_on_file(&folder);
        let bound = org.bind(5);
        file.execute(tampering, []).unwrap();
        org.succeed(&bound).refused(500, "internal_error");
        assert!(org.server.log().contains(broken), "{}", org.server.log());
        assert_eq!((org.status_of(&bound), org.usage()), ("active".into(), (5, 0)));
    }
}

#[test]
fn verify_finds_lost_keys_lists_dates_and_policies() {
    let (folder, keys) = (Folder::new(), "DELETE FROM idempotency_keys WHERE key =");
    let (db, org) = served(&folder, &["--quiet"]);
    let task = org.agent.post("/api/v1/tasks", json!({"name": "t", "amount_minor": 100}));
    let in_task = with(purchase(100), json!({"task_id": task["task_id"]}));
    let bound = org.agent.key("binding-1").post(AUTHORIZE, in_task);
    let execution = json!({"authorization_id": bound.id()});
    org.agent.key("execution-1").post("/api/v1/agent/transactions", execution).is(200);
    org.owner.key("refund-1").post(&bound.path("/refunds"), json!({"amount_minor": 1})).is(201);
    run(&["verify", "--db", &db]).exits(0);
    assert_verify_finds(
        &db,
        &[
            (&*format!("{keys} 'binding-1'"), "has lost the idempotency key that bound it"),
            (&format!("{keys} 'execution-1'"), "has lost its idempotency key"),
            (&format!("{keys} 'refund-1'"), "has lost the idempotency key of a refund"),
            ("DELETE FROM budget_authorizations", "is missing from the list of budget"),
            ("UPDATE budget_authorizations SET status = 'active'", "is wrongly in the list"),
            ("UPDATE entries SET dated_at = 0", "is dated before its purchase"),
            ("UPDATE entries SET dated_at = dated_at * 2", "or in the future"),
            ("UPDATE agents SET policy_version = 2", "has lost its policy"),
        ],
    );
}
