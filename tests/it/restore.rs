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
    run(&["restore", &backup, "--db", &db]).exits(0);
    assert_eq!(org.at(serve(&db)).usage(), (5, 0));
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
