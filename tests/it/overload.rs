//! More than the server can take: it refuses quickly, in bounded memory, and goes on.

#![cfg(target_os = "linux")]

use std::io::{Read, Write};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::support::*;

/// A served organization whose process dies if it maps more than 256 MiB of data.
fn capped(folder: &Folder) -> (String, Org) {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
    let (db, ready) = folder.init();
    let server = Server::start(&["serve", "--quiet", "--workers", "2", "--db", &db]);
    server.limit(Resource::Data, Some(256 << 20));
    (db, Org::new(server, &ready).another(json!({})))
}

fn head_of(mut connection: impl Read) -> String {
    let mut head = [0; 400];
    let length = connection.read(&mut head).unwrap();
    String::from_utf8_lossy(&head[..length]).into_owned()
}

#[test]
fn thousands_of_idle_and_slow_connections_starve_nobody_and_are_dropped() {
    let folder = Folder::new();
    let (_, org) = capped(&folder);
    let idle = Vec::from_iter((0..3000).map(|n| {
        let mut connection = org.agent.connect();
        connection.write_all(&b"POST /api/v1/authorize HTTP/1.1\r\nhost"[..n % 2 * 36]).unwrap();
        connection
    }));
    org.bind(5).authorized();
    for connection in idle {
        assert!(head_of(connection).starts_with("HTTP/1.1 408"));
    }
}

#[test]
fn huge_deep_and_wide_bodies_are_refused_and_service_goes_on() {
    let folder = Folder::new();
    let (_, org) = capped(&folder);
    let mut huge = org.agent.connect();
    let key = &org.agent.api_key;
    let headers = format!("authorization: Bearer {key}\r\ncontent-length: 9000000000");
    write!(huge, "POST {AUTHORIZE} HTTP/1.1\r\nhost: test\r\n{headers}\r\n\r\n").unwrap();
    assert!(head_of(huge).starts_with("HTTP/1.1 413"));
    let wide =
        format!(r#"{{"mode": "dry_run", "attributes": {{"a": [{}0]}}}}"#, "[],".repeat(80_000));
    at_once(48, |n| match n % 2 {
        0 => assert!(
            [400, 503].contains(&org.agent.send("POST", AUTHORIZE, "[".repeat(100_000)).status)
        ),
        _ => assert!([200, 503].contains(&org.agent.send("POST", AUTHORIZE, wide.clone()).status)),
    });
    Client::new(&org.server.url, key).fresh().post(AUTHORIZE, purchase(5)).authorized();
}

#[test]
fn a_full_write_queue_answers_503_with_retry_after() {
    let folder = Folder::new();
    let (db, org) = capped(&folder);
    let other = rusqlite::Connection::open(db).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    let body = purchase(1).to_string();
    let waiting =
        Vec::from_iter((0..2500).map(|_| org.agent.fresh().open("POST /api/v1/authorize", &body)));
    for connection in waiting {
        let head = head_of(connection);
        assert!(head.starts_with("HTTP/1.1 503") && head.contains("retry-after: 1"), "{head}");
    }
    drop(other);
    org.bind(5).authorized();
    assert_eq!(org.usage(), (5, 0));
}
