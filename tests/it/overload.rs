//! More than the server can take: it refuses quickly, in bounded memory, and goes on. Each test
//! fails if the one guard that it names is taken out.

#![cfg(target_os = "linux")]

use std::io::Write;
use std::net::TcpStream;
use std::process::Command;

use crate::support::*;

/// A served organization. Its process starts with room for 1024 descriptors, as on most systems,
/// and dies if it maps more than 256 MiB of data.
fn capped(folder: &Folder) -> Org {
    allow_many_connections();
    let (db, ready) = folder.init();
    let script = r#"ulimit -Sn 1024; ulimit -d 262144
        exec "$0" serve -q --json --workers 2 --listen 127.0.0.1:0 --db "$1""#;
    let server =
        Server::of(Command::new("sh").args(["-c", script, env!("CARGO_BIN_EXE_semel"), &db]));
    Org::new(server, &ready).another(json!({}))
}

#[test]
fn the_limit_on_descriptors_is_raised_for_thousands_of_open_connections() {
    let folder = Folder::new();
    let org = capped(&folder);
    let is_served = |mut connection: &TcpStream| {
        let _ = connection.write_all(b"GET /livez HTTP/1.1\r\nhost: test\r\n\r\n");
        assert!(head_of(connection).starts_with("HTTP/1.1 200"));
    };
    let open = Vec::from_iter((0..2000).map(|_| org.agent.connect()).inspect(is_served));
    org.bind(5).authorized();
    open.iter().for_each(is_served);
}

#[test]
fn deadlines_drop_a_connection_that_sends_no_head_half_a_head_or_half_a_body() {
    let folder = Folder::new();
    let org = capped(&folder);
    let [silent, mut half_a_head] = [(); 2].map(|()| org.agent.connect());
    half_a_head.write_all(b"POST /api/v1/authorize HTTP/1.1\r\nhost").unwrap();
    let half_a_body = org.agent.begin("content-length: 2", "{");
    org.bind(5).authorized();
    for connection in [silent, half_a_head, half_a_body] {
        assert!(head_of(&connection).starts_with("HTTP/1.1 408"));
    }
}

#[test]
fn the_size_limit_refuses_a_body_before_it_is_sent_or_as_it_grows() {
    let folder = Folder::new();
    let org = capped(&folder);
    let endless = format!("{:x}\r\n{}", 1 << 30, " ".repeat((256 << 10) + 1));
    for (length, body) in
        [("content-length: 9000000000", ""), ("transfer-encoding: chunked", &endless)]
    {
        assert!(head_of(&org.agent.begin(length, body)).starts_with("HTTP/1.1 413"), "{length}");
    }
}

#[test]
fn the_depth_limit_takes_64_levels_and_refuses_more() {
    let folder = Folder::new();
    let org = capped(&folder);
    let send = |depth: usize| {
        let (open, close) = ("[".repeat(depth - 1), "]".repeat(depth - 1));
        org.agent.send("POST", AUTHORIZE, format!(r#"{{"mode": "dry_run", "a": {open}{close}}}"#))
    };
    send(64).is(200);
    for depth in [65, 100_000] {
        assert!(send(depth).refused(400, "invalid_json").message().contains("deeper than 64"));
    }
}

#[test]
fn the_budget_for_large_bodies_admits_one_wide_body_at_a_time_and_small_ones_always() {
    let folder = Folder::new();
    let org = capped(&folder);
    // Parsed, this takes more than half of the budget. Its last byte is never sent.
    let wide = format!(r#"{{"a": [{}0]"#, "[],".repeat(80_000));
    let length = format!("content-length: {}", wide.len() + 1);
    let stalled = [(); 4].map(|()| org.agent.begin(&length, &wide));
    org.bind(5).authorized();
    let admitted = stalled.iter().filter(|stalled| head_of(stalled).starts_with("HTTP/1.1 408"));
    assert!(admitted.count() <= 1);
    assert!(org.server.log().contains("too many large bodies"));
}

#[test]
fn the_write_queue_takes_1024_of_one_organization_and_refuses_the_rest_at_once_with_retry_after() {
    allow_many_connections();
    let (machine, folder) = (Machine::new(), Folder::new());
    let (db, ready) = folder.init();
    let org = Org::new(machine.serve(&db), &ready).another(json!({}));
    let other = org.another(json!({}));
    let send = |_| org.agent.fresh().open("POST /api/v1/authorize", &purchase(1).to_string());
    machine.begin("stalling");
    let mut sent = vec![send(0)];
    machine.wait_for_stall();
    sent.extend((0..1024 + 100).map(send));
    eventually(|| {
        (org.server.log().matches("the write queue is full").count() == 100).then_some(())
    });
    let others = other.agent.fresh().open("POST /api/v1/authorize", &purchase(1).to_string());
    org.wait_for_metric("queue_depth", 1025);
    machine.end("stalling");
    let heads = Vec::from_iter(sent.iter().map(head_of));
    let is_refused =
        |head: &&String| head.starts_with("HTTP/1.1 503") && head.contains("retry-after: 1");
    assert_eq!((heads.iter().filter(is_refused).count(), org.usage()), (100, (1025, 0)));

    // The other organization's write came last, and did not wait for all of those.
    assert!(head_of(&others).starts_with("HTTP/1.1 200"));
    let oldest = |of: &Org| of.owner.get("/api/v1/events?limit=4").column("event_id").pop();
    assert!(oldest(&other) < oldest(&org));
}
