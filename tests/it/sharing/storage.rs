//! What an organization stores: each body once, within its quota, and no signal rows for ever.

use rustix::process::Signal;

use super::*;

fn used_bytes(org: &Org) -> i64 {
    org.owner.get("/api/v1/organization")["storage_used_bytes"].as_i64().unwrap()
}

fn file_bytes(db: &str) -> i64 {
    let sql = "SELECT (page_count - freelist_count) * page_size
               FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
    Connection::open(db).unwrap().query_row(sql, [], |row| row.get(0)).unwrap()
}

fn set_quota(org: &Org, bytes: Value) -> Answer {
    org.admin.patch(&org.admin_path(""), json!({"storage_quota_bytes": bytes}))
}

#[test]
fn a_large_body_is_stored_once_whatever_becomes_of_it_and_reads_back_whole() {
    let folder = Folder::new();
    let (db, org) = unlimited(&folder, &[]);
    let text = "é\u{1}\"💥".repeat(15_000);
    let terms =
        json!({"purpose": "Før", "merchant": "Ünï", "attributes": {"text": text}, "unknown": 1});
    for amount_minor in [200_000, 60_000, 5] {
        let (before, client) = (file_bytes(&db), org.agent.fresh());
        let body = with(with(json!({"purpose": 0}), purchase(amount_minor)), terms.clone());
        let first = client.post(AUTHORIZE, body.clone()).is(200);
        org.owner.fresh().post(&first.path("/approve"), json!({}));
        org.succeed(&first);
        let stored = file_bytes(&db) - before;
        assert!((200_000..250_000).contains(&stored), "{}: {stored}", first["decision"]);

        let replay = client.post(AUTHORIZE, body).text;
        assert_eq!(replay.replace(r#","idempotent_replay":true"#, ""), first.text);
        let events = org.agent.get(&format!("/api/v1/events?subject={}", first.id()));
        for event in events["data"].as_array().unwrap() {
            assert_eq!(event["data"]["attributes"]["text"], text);
        }
        assert_eq!(
            events.count(),
            [1, 4, 2][(amount_minor < 200_000) as usize + (amount_minor < 9) as usize]
        );
    }
    run(&["verify", "--db", &db]).exits(0);
}

#[test]
fn each_organization_is_charged_the_pages_that_its_own_writes_took() {
    let folder = Folder::new();
    let (db, org) = unlimited(&folder, &[]);
    let (other, before) = (org.another(json!({})), file_bytes(&db));
    at_once(8, |n| match n {
        0 => drop(other.bind_with(1, bulky(100_000)).authorized()),
        _ => (0..5).for_each(|_| drop(org.bind_with(1, bulky(100_000)).authorized())),
    });
    assert_eq!(used_bytes(&org) + used_bytes(&other), file_bytes(&db) - before);
    assert!((90_000..130_000).contains(&used_bytes(&other)), "{}", used_bytes(&other));
    let listed = org.admin.get("/admin/organizations").column("storage_used_bytes");
    assert_eq!(listed[1], used_bytes(&org).to_string());
}

#[test]
fn past_its_quota_an_organization_adds_nothing_and_can_still_replay_and_end_things() {
    let folder = Folder::new();
    let (db, org) = unlimited(&folder, &[]);
    assert!(org.owner.get("/api/v1/organization")["storage_quota_bytes"].is_null());
    set_quota(&org, json!(-1)).invalid("storage_quota_bytes");
    assert_eq!(set_quota(&org, json!(150_000)).is(200)["storage_quota_bytes"], 150_000);
    let (keyed, held) = (org.agent.fresh(), org.bind(60_000));
    let [paid, open] = [keyed.post(AUTHORIZE, purchase(5)), org.bind(6)];
    (0..2).for_each(|_| drop(org.bind_with(200_000, bulky(100_000)).is(200)));

    org.server.end(Signal::KILL);
    let org = org.at(Server::start(&["serve", "--db", &db]));
    let refused = org.agent.fresh();
    for answer in [
        refused.post(AUTHORIZE, purchase(7)),
        org.merchant.fresh().post(ORDERS, json!({"dropoff": {}})),
        org.set_policy(json!({})),
    ] {
        let details = &answer.refused(409, "storage_quota_reached")["error"]["details"];
        assert!(details["storage_used_bytes"].as_i64() > Some(200_000), "{details}");
    }
    let keyed = org.agent.key(&paid.str("idempotency_key"));
    assert_eq!(keyed.post(AUTHORIZE, purchase(5))["idempotent_replay"], true);
    org.succeed(&paid).is(200);
    org.rule("cancel", &open).is(200);
    org.rule("reject", &held).is(200);
    org.another(json!({})).bind(7).authorized();
    org.another(json!({"storage_quota_bytes": 0})).bind(7).refused(409, "storage_quota_reached");

    set_quota(&org, Value::Null).is(200);
    refused.post(AUTHORIZE, purchase(7)).authorized();
}

#[test]
fn at_its_quota_an_owner_can_still_make_things_safer_and_correct_the_books() {
    let folder = Folder::new();
    let (_, org) = unlimited(&folder, &[]);
    let paid = org.succeed(&org.bind(100));
    let task = org.agent.post("/api/v1/tasks", json!({"name": "t", "amount_minor": 100}));
    let task = format!("/api/v1/tasks/{}", task.str("task_id"));
    let policy = format!("/api/v1/agents/{}/policy", org.agent_id);
    set_quota(&org, json!(0)).is(200);
    for (path, change, status) in [
        (&task, json!({"amount_minor": 50}), 200),
        (&task, json!({"merchants": ["Dell"]}), 200),
        (&task, json!({"amount_minor": 51}), 409),
        (&task, json!({"amount_minor": 40, "merchants": null}), 409),
        (&policy, json!({"max_amount_minor": 50}), 200),
        (&policy, json!({"blocked_merchants": ["Acme"]}), 200),
        (&policy, json!({"on_expiry": "release"}), 409),
        (&policy, json!({"max_amount_minor": 40, "limits": null}), 409),
    ] {
        org.owner.fresh().patch(path, change).is(status);
    }
    org.agent.patch(&task, json!({"amount_minor": 49})).refused(409, "storage_quota_reached");
    org.refund(&paid, 30).is(201);
    org.owner.post(&paid.path("/reconcile"), json!({"amount_minor": 90})).is(200);
    org.staff("owner", "In the place of a leaked key");
}

#[test]
fn ending_what_has_ended_stores_nothing_under_any_number_of_keys() {
    let folder = Folder::new();
    let (db, org) = unlimited(&folder, &[]);
    let merchants = Vec::from_iter((0..100).map(|n| format!("{n:0200}")));
    let task = json!({"name": "t", "amount_minor": 1, "merchants": merchants});
    let task = org.agent.post("/api/v1/tasks", task).is(201).str("task_id");
    let revoke = || org.agent.fresh().post(&format!("/api/v1/tasks/{task}/revoke"), json!({}));
    let pause =
        || org.owner.fresh().post(&format!("/api/v1/agents/{}/pause", org.agent_id), json!({}));
    revoke().is(200);
    pause().is(200);
    let keys = count(&db, "idempotency_keys");
    (0..3).for_each(|_| assert_eq!(revoke().is(200)["status"], "revoked"));
    set_quota(&org, json!(0)).is(200);
    (0..3).for_each(|_| drop(pause().is(200)));
    assert_eq!(count(&db, "idempotency_keys"), keys);
}

#[test]
fn the_rows_behind_signals_go_once_they_can_raise_none() {
    let folder = Folder::new();
    let db = folder.file("semel.db");
    let server = Server::start(&["sandbox", "--db", &db]);
    let ready = server.ready.clone();
    let org = Org::new(server, &ready).another(json!({"policy": {"on_split": "require_approval"}}));
    org.owner.post("/_sandbox/clock", json!({"frozen": true})).is(200);
    let rows = || ["parts", "part_sums", "denials"].map(|table| count(&db, table));
    for merchant in ["Once", "Amazon"] {
        org.succeed(&org.bind_with(30_000, json!({"merchant": merchant}))).is(200);
        org.bind_with(200_000, json!({"merchant": merchant}));
    }
    assert_eq!(rows(), [2, 2, 2]);
    org.advance(36 * 3600);
    org.succeed(&org.bind(30_000).authorized()).is(200);
    org.bind(200_001);
    org.advance(13 * 3600);
    eventually(|| (rows() == [1, 1, 1]).then_some(()));
    org.bind(30_000).decided("APPROVAL_REQUIRED", &["split_amount"]);
    run(&["verify", "--db", &db]).exits(0);
    org.advance(48 * 3600);
    eventually(|| (rows() == [0, 0, 0]).then_some(()));
}
