//! One caller cannot slow or swell the server for the others. These tests count, and time nothing.

#![cfg(target_os = "linux")]

mod lists;
mod memory;
mod revoking;
mod storage;
mod waiters;
mod webhooks;

use rusqlite::Connection;

use crate::support::*;

/// An organization with no rate limit, in a server for real use, and that server's file.
fn unlimited(folder: &Folder, flags: &[&str]) -> (String, Org) {
    allow_many_connections();
    let (db, first) = served(folder, &[&["--quiet", "--workers=2"], flags].concat());
    (db, first.another(json!({})))
}

/// Terms of about this many bytes.
fn bulky(bytes: usize) -> Value {
    json!({"attributes": {"text": "x".repeat(bytes)}})
}

fn count(db: &str, rows: &str) -> i64 {
    let sql = format!("SELECT count(*) FROM {rows}");
    Connection::open(db).unwrap().query_row(&sql, [], |row| row.get(0)).unwrap()
}

#[test]
fn the_cap_on_organizations_holds_for_those_made_in_one_batch() {
    let (machine, folder) = (Machine::new(), Folder::new());
    let (db, ready) = folder.init();
    let all_but_three = "WITH RECURSIVE n (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n LIMIT 99996)
        INSERT INTO organizations (id, name, time_zone, clock_floor) SELECT id, '', 'UTC', 0 FROM n";
    Connection::open(&db).unwrap().execute(all_but_three, []).unwrap();
    let org = Org::new(machine.serve(&db), &ready);
    let make = |_| org.admin.open("POST /admin/organizations", "{}");
    machine.begin("stalling");
    let mut sent = vec![make(0)];
    machine.wait_for_stall();
    sent.extend((0..10).map(make));
    org.wait_for_metric("queue_depth", 10);
    machine.end("stalling");
    let made = sent.iter().map(head_of).filter(|head| head.starts_with("HTTP/1.1 201"));
    assert_eq!((made.count(), count(&db, "organizations")), (3, 100_000));
}
