//! What a follower does with requests, with the log and with its own file.

use std::io::Read;

use super::*;

#[test]
fn a_follower_answers_as_the_leader_would() {
    let Some(postgres) = Postgres::start() else { return };
    let cluster = Cluster::at(&postgres.url());
    let (leader, follower) = (cluster.join(), cluster.join());
    let large = with(purchase(1), json!({"attributes": {"a": "é\0".repeat(300)}})).to_string();
    let large = large + &" ".repeat(200_000);
    let agent = follower.org.agent.header("x-request-id", "theirs");
    let bound = agent.key("order-no-1").send("POST", AUTHORIZE, large).authorized();
    assert_eq!(bound.header("x-request-id"), Some("theirs"));
    leader.org.server.wait_for_log(bound.header("request-id").unwrap());
    leader.org.server.wait_for_log("forwarded_for=127.");

    let too_large = " ".repeat(300_000);
    let requests = [
        ("GET", &*bound.path(""), ""),
        ("HEAD", "/console", ""),
        ("GET", "/console", ""),
        ("GET", "/api/v1/authorizations?limit=0", ""),
        ("GET", "/api/v1/reports/entries.csv", ""),
        ("GET", "/nothing?a=%22", ""),
        ("PUT", AUTHORIZE, ""),
        ("POST", "/api/v1/agents", "{"),
        ("POST", "/api/v1/agents", &too_large),
    ];
    for (method, path, body) in requests {
        let [direct, passed] = [&leader, &follower].map(|node| {
            let Ok(answer) = node.org.owner.attempt(method, path, body) else { return None };
            let text = answer.text.replace(answer.header("request-id").unwrap(), "");
            let names = ["content-type", "content-length", "allow", "content-security-policy"];
            Some((answer.status, text, names.map(|name| answer.header(name).map(str::to_owned))))
        });
        // A server may close the connection before a body that is too large has been sent.
        assert!(direct == passed || body == too_large && direct.and(passed).is_none(), "{path}");
    }
    follower.org.agent.holding("wrong").get("/metrics").is(401);
    follower.org.agent.get("/metrics").is(401);

    let mut stream = follower.org.agent.open("GET /api/v1/events/stream", "");
    let (later, mut heard) = (leader.org.bind(1).id(), String::new());
    while !heard.contains(&later) {
        heard += &head_of(&stream);
    }
    // A stream from a leader that has frozen must end, so that its client asks again.
    leader.org.server.signal(Signal::STOP);
    stream.read_to_string(&mut heard).unwrap();
    assert!(!heard.ends_with("\r\n0\r\n\r\n"));
}

#[test]
fn erased_text_leaves_the_log_the_snapshot_and_every_file() {
    let Some(postgres) = Postgres::start() else { return };
    let cluster = Cluster::at(&postgres.url());
    let (leader, follower) = (cluster.join(), cluster.join());
    let copies_in_postgres = || {
        let sql = "SELECT encode(changes, 'hex') FROM semel.log WHERE entry > 0
                   UNION ALL SELECT encode(bytes, 'hex') FROM semel.snapshot_parts";
        let inflate = |digits: &str| {
            let byte = |at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap();
            let (compressed, mut bytes) =
                (Vec::from_iter((0..digits.len()).step_by(2).map(byte)), Vec::new());
            flate2::read::ZlibDecoder::new(&compressed[..]).read_to_end(&mut bytes).unwrap();
            String::from_utf8_lossy(&bytes).matches("zqxjk").count()
        };
        postgres.sql(sql).lines().map(inflate).sum::<usize>()
    };
    let paid = leader.org.bind_with(1, json!({"purpose": "For zqxjk"})).authorized();
    leader.org.succeed(&paid).is(200);
    assert!(copies_in_postgres() > 0);
    redact_a_purchase(&leader, "Something else");
    assert!(copies_in_postgres() > 0, "the snapshot has it now");

    eventually(|| (follower.org.rule("redact", &paid).status == 200).then_some(()));
    assert_eq!(copies_in_postgres(), 0);
    for node in [&leader, &follower] {
        assert_eq!(copies_on_disk(&node.seat.db, "zqxjk"), 0);
    }
    assert_eq!(leader.org.metric("unwiped_erasures"), 0);
}

#[test]
fn a_file_that_is_stale_or_does_not_fit_the_log_is_replaced_from_the_snapshot() {
    let Some(postgres) = Postgres::start() else { return };
    let cluster = Cluster::at(&postgres.url());
    let (leader, follower) = (cluster.join(), cluster.join());
    follower.org.server.end(Signal::TERM);
    let bound = bind(&leader, "order-no-1").authorized();
    redact_a_purchase(&leader, "A gift");
    assert_eq!(postgres.sql("SELECT count(*) FROM semel.log WHERE entry <= 3"), "0");

    let follower = cluster.start(follower.seat, &cluster.url).once_ready();
    follower.org.server.wait_for_log("fetching the snapshot");
    assert_files_agree(&[&leader.seat.db, &follower.seat.db]);

    let file = rusqlite::Connection::open(&follower.seat.db).unwrap();
    file.execute_batch("PRAGMA foreign_keys = OFF; DELETE FROM authorizations").unwrap();
    drop(file);
    leader.org.agent.post(&bound.path("/cancel"), json!({})).is(200);
    follower.org.server.wait_for_log("does not fit the log");
    follower.org.wait_for_readiness(200);
    assert_files_agree(&[&leader.seat.db, &follower.seat.db]);
}

#[test]
fn the_leader_steps_in_for_a_follower_that_cannot_make_the_snapshot() {
    let Some(postgres) = Postgres::start() else { return };
    let cluster = Cluster::at(&postgres.url());
    let (leader, follower) = (cluster.join(), cluster.join());
    eventually(|| {
        (postgres.sql("SELECT count(*) FROM semel.nodes WHERE problem ISNULL") == "2").then_some(())
    });
    // Its log has room for a few small commits, but a copy of its file has none.
    let file_bytes = std::fs::metadata(&follower.seat.db).unwrap().len();
    follower.org.server.limit_files_to(Some(file_bytes * 3 / 4));
    postgres.sql("UPDATE semel.head SET written = written + (64 << 20)");
    follower.org.server.wait_for_log("cannot make a snapshot");
    bind(&leader, "order-no-1").authorized();
    postgres.sql("UPDATE semel.head SET written = written + (64 << 20)");
    leader.org.server.wait_for_log("made a snapshot");
}

#[test]
fn the_log_is_trimmed_once_it_has_outgrown_the_snapshot() {
    let Some(postgres) = Postgres::start() else { return };
    let cluster = Cluster::at(&postgres.url());
    let leader = cluster.join();
    // This stands in for 64 MiB of entries.
    postgres.sql("UPDATE semel.head SET written = written + (64 << 20)");
    let bound = bind(&leader, "order-no-1").authorized();
    eventually(|| {
        (postgres.sql("SELECT count(*) FROM semel.log WHERE entry <= 1") == "0").then_some(())
    });
    assert_eq!(postgres.sql("SELECT count(DISTINCT snapshot_id) FROM semel.snapshot_parts"), "1");
    leader.org.server.end(Signal::TERM);
    assert_replays(&cluster.join(), "order-no-1", &bound);
}
