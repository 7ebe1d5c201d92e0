//! Running it for real: backup, verify, the admin key, probes, metrics, TLS, CORS, logs and sweeps.

use rusqlite::Connection;
use rustix::process::Signal;

use crate::support::*;

#[test]
fn a_backup_of_a_running_server_can_be_served_and_replays() {
    let folder = Folder::new();
    let ((db, org), copy) = (served(&folder, &[]), folder.file("copy.db"));
    let bound = org.agent.key("order-1001").post(AUTHORIZE, purchase(5));
    run(&["backup", "--db", &db, &copy]).exits(0);
    run(&["backup", "--db", &db, &copy]).complains("already exists");
    run(&["backup", "--db", &db, &folder.file("no/folder.db")]).complains("no/folder.db");
    let restored = org.at(Server::start(&["serve", "--db", &copy]));
    assert_eq!(restored.agent.key("order-1001").post(AUTHORIZE, purchase(5)).id(), bound.id());
}

#[test]
fn a_backup_that_runs_out_of_room_leaves_no_file() {
    let folder = Folder::new();
    let (db, _) = folder.init();
    let script = r#"ulimit -f 16; exec "$0" backup --db "$1" "$1.copy""#;
    let mut limited = std::process::Command::new("sh");
    Ran::of(limited.args(["-c", script, env!("CARGO_BIN_EXE_semel"), &db]))
        .complains("semel.db.copy");
    assert_eq!(std::fs::read_dir(folder.file("")).unwrap().count(), 1);
}

#[test]
fn verify_finds_each_kind_of_tampering() {
    let folder = Folder::new();
    let (db, org) = served(&folder, &[]);
    org.succeed(&org.bind(70));
    org.bind(5);
    org.merchant.fresh().post(ORDERS, json!({"externalRef": "r"}));
    run(&["verify", "--db", &db]).exits(0);
    assert_verify_finds(
        &db,
        &[
            ("UPDATE ledgers SET day_spent = 1", "its day is stored as 5 reserved and 1 spent"),
            ("UPDATE reservations SET amount_minor = 0", "its reservations make 0"),
            ("UPDATE outcomes SET amount_minor = 1", "its outcome is succeeded with 1"),
            ("UPDATE part_sums SET amount_minor = 1", "its parts make 75"),
            ("UPDATE idempotency_keys SET body = '{' WHERE body NOTNULL", "cannot be read"),
            ("DELETE FROM outcomes", "its outcome is missing"),
            ("DELETE FROM orders", "has no effect behind it"),
            ("DELETE FROM events WHERE sequence = 2", "lacks 1 of its events"),
            ("PRAGMA foreign_keys = OFF; DELETE FROM agents", "a missing row of agents"),
        ],
    );
    org.server.end(Signal::TERM);
    let mut bytes = std::fs::read(&db).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle..middle + 8192].fill(0xAB);
    std::fs::write(&db, bytes).unwrap();
    run(&["verify", "--db", &db]).exits(1);
}

#[test]
fn a_lost_admin_key_is_replaced_with_the_server_stopped() {
    let folder = Folder::new();
    let (db, org) = served(&folder, &[]);
    run(&["admin-key", "--db", &db]).complains("in use");
    org.server.end(Signal::TERM);
    let new = run(&["admin-key", "--db", &db]).exits(0).stdout;
    let org = org.at(Server::start(&["serve", "--db", &db]));
    org.admin.get("/metrics").is(401);
    org.admin.holding(new.trim()).get("/metrics").is(200);
}

#[test]
fn a_probe_passes_only_while_the_server_is_ready() {
    let server = Server::start(&["sandbox"]);
    run(&["probe", &server.url]).exits(0);
    run(&["probe", &format!("{}/nothing", server.url)]).complains("404");
}

#[test]
fn metrics_count_by_route_template_and_name_no_key_or_id() {
    let org = sandbox();
    let agent = org.agent.key("order-1001");
    let [bound, _, _] = [5, 5, 6].map(|amount| agent.post(AUTHORIZE, purchase(amount)));
    org.agent.get(&bound.path(""));
    org.agent.get("/order-1001");
    let text = org.admin.get("/metrics").is(200).text;
    for line in [
        r#"semel_requests_total{method="GET",route="/api/v1/authorizations/{id}",status="200"} 1"#,
        r#"semel_request_duration_seconds_count{method="POST",route="/api/v1/authorize"} 3"#,
        r#"semel_key_results_total{result="replay"} 1"#,
        r#"semel_decisions_total{decision="AUTHORIZED"} 1"#,
        "semel_commit_duration_seconds_count ",
        "semel_batch_size_count ",
        "semel_queue_depth ",
        "semel_database_size_bytes ",
        "semel_wal_size_bytes ",
        "semel_webhook_backlog 0",
    ] {
        assert!(text.contains(line), "{line} is not in:\n{text}");
    }
    assert!(!text.contains("order-1001") && !text.contains("auth_") && !text.contains("org_"));
}

#[test]
fn it_serves_https_with_a_certificate_as_an_editor_saves_it() {
    use ureq::tls::{Certificate, RootCerts, TlsConfig};
    let (folder, made) =
        (Folder::new(), rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap());
    let (cert, key) = (folder.file("cert.pem"), folder.file("key.pem"));
    std::fs::write(&cert, format!("\u{feff}{}", made.cert.pem().replace('\n', "\r\n"))).unwrap();
    std::fs::write(&key, made.signing_key.serialize_pem()).unwrap();
    run(&["sandbox", "--tls-cert", &key, "--tls-key", &cert]).complains("no PEM certificate");
    let (_, org) = served(&folder, &["--tls-cert", &cert, "--tls-key", &key]);

    let roots = RootCerts::new_with_certs(&[Certificate::from_der(made.cert.der()).to_owned()]);
    let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(crypto()).root_certs(roots);
    let agent = ureq::Agent::from(
        ureq::Agent::config_builder().proxy(None).tls_config(tls.build()).build(),
    );
    assert!(org.server.url.starts_with("https://"));
    agent.get(format!("{}/readyz", org.server.url)).call().unwrap();
    run(&["probe", &org.server.url]).exits(0);

    // As in a container, whose health check has the server's variables and no argument.
    let listen = org.server.url.replace("https://127.0.0.1", "0.0.0.0");
    Ran::of(semel(&["probe"]).env("SEMEL_LISTEN", &listen).env("SEMEL_TLS_CERT", &cert)).exits(0);
    Ran::of(semel(&["probe"]).env("SEMEL_LISTEN", &listen)).complains("http://127.0.0.1:");
}

#[test]
fn cors_is_off_until_an_origin_is_named() {
    let (folder, origin) = (Folder::new(), "https://app.example.com");
    let allowed = |org: &Org, origin| {
        let answer =
            org.agent.header("origin", origin).fresh().post(AUTHORIZE, purchase(5)).is(200);
        answer
            .header("access-control-allow-origin")
            .map(|_| answer.header("access-control-expose-headers").unwrap().to_owned())
    };
    assert_eq!(allowed(&sandbox(), origin), None);
    let (_, org) = served(&folder, &["--cors-origin", origin]);
    assert_eq!(allowed(&org, "https://other.example.com"), None);
    let exposed = allowed(&org, origin).unwrap();
    assert!(
        ["idempotent-replayed", "retry-after", "x-should-retry", "authorization-status"]
            .iter()
            .all(|name| exposed.contains(name))
    );
    let asking = org
        .server
        .client("")
        .header("origin", origin)
        .header("access-control-request-method", "POST");
    let preflight = asking
        .header("access-control-request-headers", "idempotency-key")
        .send("OPTIONS", AUTHORIZE, "");
    assert!(
        preflight
            .is(200)
            .header("access-control-allow-headers")
            .unwrap()
            .contains("idempotency-key")
    );
    run(&["sandbox", "--cors-origin", "app.example.com"]).exits(2);
}

#[test]
fn a_json_log_has_one_object_a_line_with_the_request_id() {
    let folder = Folder::new();
    let (_, org) = served(&folder, &["--log-format", "json"]);
    let answer = org.bind(5);
    let line: Value = serde_json::from_str(&org.server.log()).unwrap();
    let expected = json!({"request_id": answer.header("request-id"), "status": 200, "result": "fresh", "level": "info"});
    assert_eq!(with(line.clone(), expected), line);
}

#[test]
fn what_time_has_ended_is_swept_in_small_steps() {
    let folder = Folder::new();
    let server = Server::start(&["sandbox", "--quiet", "--db", &folder.file("s.db")]);
    let ready = server.ready.clone();
    let org = Org::new(server, &ready).another(json!({}));
    at_once(25, |_| {
        for _ in 0..10 {
            org.merchant.post(QUOTES, json!({})).is(201);
            org.merchant.fresh().post(ORDERS, json!({"dropoff": {}})).is(201);
            (0..5).for_each(|_| drop(org.bind(1).authorized()));
        }
    });
    let file = Connection::open(folder.file("s.db")).unwrap();
    let count = |rows: &str| -> i64 {
        file.query_row(&format!("SELECT count(*) FROM {rows}"), [], |row| row.get(0)).unwrap()
    };
    org.advance(2 * 86_400);
    assert_eq!(org.usage(), (0, 0));
    for swept in
        ["quotes", "idempotency_keys WHERE dialect = 'd'", "authorizations WHERE status = 'active'"]
    {
        eventually(|| (count(swept) == 0).then_some(()));
    }
    assert_eq!(
        [
            count("orders"),
            count("idempotency_keys"),
            count("events WHERE type = 'authorization.expired'")
        ],
        [250, 1250, 1250]
    );
    run(&["verify", "--db", &folder.file("s.db")]).exits(0);
}

#[test]
fn the_log_of_writes_stays_bounded_under_load() {
    let folder = Folder::new();
    let (db, first) = served(&folder, &["--quiet"]);
    let org = first.another(json!({}));
    let bulky = json!({"attributes": {"text": "x".repeat(200_000)}});
    at_once(4, |_| (0..120).for_each(|_| drop(org.bind_with(1, bulky.clone()).is(200))));
    let size = |file: &str| std::fs::metadata(file).unwrap().len() >> 20;
    assert!(
        size(&db) > 80 && size(&format!("{db}-wal")) <= 64,
        "{} MiB",
        size(&format!("{db}-wal"))
    );
}
