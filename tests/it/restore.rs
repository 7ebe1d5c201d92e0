//! Putting a backup in a database's place.

use std::fs;
use std::io::{BufRead, BufReader};

use rustix::process::Signal;

use crate::support::*;

fn serve(db: &str) -> Server {
    Server::start(&["serve", "--db", db])
}

/// A server that was killed with one binding before its backup and three after.
fn crashed(folder: &Folder) -> (String, String, Org) {
    let (db, org) = served(folder, &[]);
    let backup = folder.file("backup.db");
    org.agent.key("order-1001").post(AUTHORIZE, purchase(5)).authorized();
    run(&["backup", "--db", &db, &backup]).exits(0);
    (0..3).for_each(|_| drop(org.bind(10).authorized()));
    run(&["restore", &backup, "--db", &db]).complains("in use");
    org.server.end(Signal::KILL);
    (db, backup, org)
}

/// Serves a file whose restore has said that it is suspended, and has printed a new admin key.
fn suspended(org: &Org, db: &str, said: &str) -> Org {
    let admin_key = said.split_once("only now:").unwrap().1.split_whitespace().next().unwrap();
    let org = org.at(Server::start(&["serve", "--db", db, "--allow-private-webhooks"]));
    org.bind(1).refused(403, "organization_suspended");
    Org { admin: org.admin.holding(admin_key), ..org }
}

fn contents(db: &str) -> [Vec<u8>; 2] {
    ["", "-wal"].map(|suffix| fs::read(format!("{db}{suffix}")).unwrap())
}

#[test]
fn a_restore_puts_the_backup_in_place_and_keeps_the_old_files_whole() {
    let folder = Folder::new();
    let (db, backup, org) = crashed(&folder);
    let said = run(&["restore", &backup, "--db", &db]).exits(0).stdout;
    let restored = org.at(serve(&db));
    assert_eq!(
        restored.agent.key("order-1001").post(AUTHORIZE, purchase(5))["idempotent_replay"],
        true
    );
    assert_eq!(restored.usage(), (5, 0));
    run(&["verify", "--db", &db]).exits(0);
    let aside = said.rsplit_once(" are in ").unwrap().1.trim_end_matches(".\n");
    assert_eq!(org.at(serve(&format!("{aside}/semel.db"))).usage(), (35, 0));
}

#[test]
fn a_backup_that_is_damaged_missing_or_foreign_changes_nothing() {
    let folder = Folder::new();
    let (db, backup, _) = crashed(&folder);
    let before = contents(&db);
    let tampered = rusqlite::Connection::open(&backup).unwrap();
    tampered.execute("UPDATE ledgers SET total_spent = 1", []).unwrap();
    run(&["restore", &backup, "--db", &db]).complains("the backup is damaged");
    fs::write(&backup, "notes, and no database at all").unwrap();
    run(&["restore", &backup, "--db", &db]).complains("not a semel database");
    run(&["restore", &folder.file("lost.db"), "--db", &db]).complains("does not exist");
    assert!(contents(&db) == before);
}

#[test]
fn any_copy_beside_a_log_that_is_not_its_own_is_refused_untouched() {
    let folder = Folder::new();
    let (db, backup, org) = crashed(&folder);
    let [stopped, served_backup] = ["stopped.db", "served.db"].map(|name| folder.file(name));
    fs::copy(&backup, &served_backup).unwrap();
    serve(&served_backup).end(Signal::TERM);
    // A plain copy of the file, from a clean stop that is older than the log.
    serve(&db).end(Signal::TERM);
    fs::copy(&db, &stopped).unwrap();
    for signal in [Signal::TERM, Signal::KILL] {
        let org = org.at(serve(&db));
        org.bind(1).authorized();
        org.server.end(signal);
    }
    for copy in [&backup, &served_backup, &stopped] {
        fs::copy(copy, &db).unwrap();
        let before = contents(&db);
        for command in [
            &["verify"][..],
            &["backup", &folder.file("new.db")],
            &["admin-key"],
            &["serve", "--listen=127.0.0.1:0"],
        ] {
            run(&[command, &["--db", &db]].concat()).complains("not its own");
        }
        assert!(contents(&db) == before, "{copy}");
    }
    let restored = suspended(&org, &db, &run(&["restore", &backup, "--db", &db]).exits(0).stdout);
    restored.resume();
    assert_eq!(restored.usage(), (5, 0));
}

#[test]
fn what_was_stopped_after_the_backup_stays_stopped() {
    let (folder, receiver) = (Folder::new(), Receiver::start());
    let (db, org) = served(&folder, &["--allow-private-webhooks"]);
    let backup = folder.file("backup.db");
    let (revoked, paused, other) =
        (org.hire(json!({})), org.hire(json!({})), org.another(json!({})));
    let task = org.agent.post("/api/v1/tasks", json!({"name": "t", "amount_minor": 9}));
    let in_task = json!({"task_id": task["task_id"]});
    let open = org.bind_with(1, in_task.clone()).authorized();
    let webhook = json!({"url": receiver.url, "types": ["organization.restored"]});
    let webhook = org.owner.post("/api/v1/webhooks", webhook).is(201).str("webhook_id");
    let leaked = org.owner.get("/api/v1/organization")["caller"]["credential_id"].clone();
    run(&["backup", "--db", &db, &backup]).exits(0);

    let owner = org.staff("owner", "New");
    for (method, path) in [
        ("DELETE", format!("credentials/{}", leaked.as_str().unwrap())),
        ("DELETE", format!("webhooks/{webhook}")),
        ("POST", format!("agents/{}/revoke", revoked.agent_id)),
        ("POST", format!("agents/{}/pause", paused.agent_id)),
        ("POST", format!("tasks/{}/revoke", task.str("task_id"))),
        ("PATCH", format!("agents/{}/policy", org.agent_id)),
    ] {
        owner.send(method, &format!("/api/v1/{path}"), "{}").is(200);
    }
    org.admin.post(&other.admin_path("/suspend"), json!({})).is(200);
    org.server.end(Signal::KILL);
    let admin_key = run(&["admin-key", "--db", &db]).exits(0).stdout;
    let said = run(&["restore", &backup, "--db", &db]).exits(0).stdout;
    assert!(said.contains(&format!("Review:\n  the policy of {}", org.agent_id)), "{said}");

    let restored = org.at(serve(&db));
    let holding = |old: &Client| restored.owner.holding(&old.api_key);
    for stopped in [&org.owner, &revoked.agent, &org.admin] {
        holding(stopped).get("/api/v1/organization").refused(401, "unauthorized");
    }
    holding(&other.owner).get("/api/v1/agents").refused(403, "organization_suspended");
    holding(&paused.agent)
        .fresh()
        .post(AUTHORIZE, purchase(1))
        .decided("DENIED", &["agent_paused"]);
    restored.bind_with(1, in_task).decided("DENIED", &["grant_inactive"]);
    assert_eq!(holding(&owner).get(&open.path(""))["status"], "cancelled");
    assert_eq!(holding(&owner).get("/api/v1/webhooks").count(), 0);
    restored.admin.holding(admin_key.trim()).get("/admin/organizations").is(200);
    restored.bind(1).authorized();
    run(&["verify", "--db", &db]).exits(0);
}

#[test]
fn with_no_later_file_to_read_it_comes_up_suspended_under_a_new_admin_key_and_sends_nothing() {
    let (folder, receiver) = (Folder::new(), Receiver::start());
    let (db, org) = served(&folder, &["--allow-private-webhooks"]);
    let [older, backup] = ["older.db", "backup.db"].map(|name| folder.file(name));
    run(&["backup", "--db", &db, &older]).exits(0);
    org.owner.post("/api/v1/webhooks", json!({"url": receiver.url})).is(201);
    run(&["backup", "--db", &db, &backup]).exits(0);
    let [missing, garbage, new, copied] = ["a", "b", "c", "d"].map(|name| folder.file(name));
    fs::write(&garbage, "what a failed disk has left").unwrap();
    run(&["init", "--db", &new]).exits(0);
    fs::copy(&backup, &copied).unwrap();

    for replaced in [missing, garbage, new, copied, older] {
        let said = run(&["restore", &backup, "--db", &replaced]).exits(0).stdout;
        assert!(said.contains(&org.id) && said.contains("/resume"), "{replaced}: {said}");
        let restored = suspended(&org, &replaced, &said);
        restored.admin.holding(&org.admin.api_key).get("/admin/organizations").is(401);
        // Another organization's delivery shows that the server has had its turn to send.
        let (other, witness) = (restored.another(json!({})), Receiver::start());
        other.owner.post("/api/v1/webhooks", json!({"url": witness.url})).is(201);
        other.bind(1);
        witness.next();
        assert!(!receiver.was_called(), "{replaced}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_restore_that_is_killed_at_any_step_never_parts_the_old_file_from_its_log() {
    let kill_at = |step: usize| {
        let (machine, folder) = (Machine::new(), Folder::new());
        let (db, backup, _) = crashed(&folder);
        let old = contents(&db);
        machine.kill_at_step(step);
        let status = Ran::of(&mut machine.semel(&["restore", &backup, "--db", &db])).status;
        let aside = folder.names().into_iter().map(|name| folder.file(&format!("{name}/semel.db")));
        let is_old = |file: &String| fs::read(file).is_ok_and(|bytes| bytes == old[0]);
        let places = Vec::from_iter(aside.chain([db]).filter(is_old));
        let has_log = |file| fs::read(format!("{file}-wal")).is_ok_and(|bytes| bytes == old[1]);
        assert!(!places.is_empty() && places.iter().all(has_log), "{step}: {places:?}");
        status != 0
    };
    assert!((1..).take_while(|step| kill_at(*step)).count() > 3);
}

#[cfg(target_os = "linux")]
#[test]
fn the_draft_of_a_backup_that_was_killed_is_gone_after_the_next() {
    let (machine, folder, copies) = (Machine::new(), Folder::new(), Folder::new());
    let (db, _) = folder.init();
    machine.kill_at_step(1);
    Ran::of(&mut machine.semel(&["backup", "--db", &db, &copies.file("monday.db")])).exits(-1);
    assert!(!copies.names().is_empty());
    run(&["backup", "--db", &db, &copies.file("tuesday.db")]).exits(0);
    assert_eq!(copies.names(), ["tuesday.db"]);
}

#[test]
fn a_listener_that_heard_lost_events_is_told_of_the_restore_and_misses_nothing_after_it() {
    let folder = Folder::new();
    let (db, backup, org) = crashed(&folder);
    run(&["restore", &backup, "--db", &db]).exits(0);
    let org = org.at(serve(&db));
    (0..5).for_each(|_| drop(org.bind(1)));
    let expected = [vec!["organization.restored"], vec!["authorization.decided"; 5]].concat();
    for client in [&org.owner, &org.agent] {
        let stream = client.header("last-event-id", "4").open("GET /api/v1/events/stream", "");
        let lines = BufReader::new(stream).lines().map(Result::unwrap);
        let types = lines.filter_map(|line| line.strip_prefix("event: ").map(str::to_owned));
        assert_eq!(Vec::from_iter(types.take(6)), expected);
        let listed = client.get("/api/v1/events?after=4");
        assert_eq!(listed.column("type"), expected);
        assert_eq!(listed["data"][0]["data"]["last_kept_sequence"], 1);
    }
}

#[test]
fn a_stream_from_an_event_that_the_log_has_not_reached_is_refused() {
    let folder = Folder::new();
    let (_, backup, org) = crashed(&folder);
    let org = org.at(serve(&backup));
    let stream = org.agent.header("last-event-id", "4").open("GET /api/v1/events/stream", "");
    let mut lines = BufReader::new(stream).lines().map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "HTTP/1.1 409 Conflict");
    let body = lines.last().unwrap();
    assert!(body.contains("event_not_in_log") && body.contains(r#""latest_sequence":1"#), "{body}");
}
