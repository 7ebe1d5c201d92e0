//! What a node says when it cannot do its part: in its log, at `/readyz` and in its metrics.

use super::*;
use crate::support::postgres::PASSWORD;

/// A node needs a file to check the key for its metrics in.
fn start_with_a_file(cluster: &Cluster, url: &str) -> Node {
    let seat = Seat::new();
    std::fs::copy(&cluster.first_file, &seat.db).unwrap();
    cluster.start(seat, url)
}

#[test]
fn a_malformed_url_is_refused_at_once_and_is_not_repeated() {
    let (folder, missing) =
        (Folder::new(), "postgres://u:hunter2@db.test/db?sslrootcert=/no/such.pem");
    let cases = [
        ("mysql://u:hunter2@db.test/db", "must look like postgres://"),
        ("postgres://u:hunter2/x@db.test/db?x", "must look like postgres://"),
        ("postgres://u:p@hunter2@db.test/db", "must look like postgres://"),
        ("postgres://u:hunter2?x@db.test/db", "must look like postgres://"),
        ("postgres://u:hunter2/db", "must look like postgres://"),
        ("postgres://", "must look like postgres://"),
        ("postgres://u:p@db.test/db?hunter2=1", "a parameter that semel does not know"),
        ("postgres://u:hunter2@db.test/db?sslmode=prefer", "sslmode=verify-full or disable"),
        ("postgres://u:hunter2@db.test/db?schema=a%22b", "a schema of a-z"),
        (missing, "/no/such.pem"),
    ];
    for (url, complaint) in cases {
        let ran = run(&["serve", "--db", &folder.file("a.db"), "--cluster", url]);
        assert!(!ran.stderr.contains("hunter2"), "{ran:?}");
        ran.complains(complaint);
    }
    for command in [&["serve"][..], &["cluster", "status"]] {
        let help = Ran::of(semel(command).arg("--help").env("SEMEL_CLUSTER", missing)).exits(0);
        assert!(help.stdout.contains("SEMEL_CLUSTER") && !help.stdout.contains("hunter2"));
    }
    assert_eq!(folder.names(), [""; 0]);
}

#[test]
fn a_wrong_host_database_schema_or_password_is_named_and_the_password_is_not() {
    let Some(postgres) = Postgres::start() else { return };
    let cluster = Cluster::at(&postgres.url());
    let cases = [
        (cluster.url.replace(":5432", ":5431"), "unreachable", "Connection refused"),
        (cluster.url.clone() + "_x", "login", "\"postgres_x\" does not exist"),
        (cluster.url.clone() + "?schema=other", "no_cluster", "other.head"),
        (
            cluster.url.replace(PASSWORD, "wrong-pa55word"),
            "login",
            "password authentication failed",
        ),
        (
            url_of(&postgres.address()).replace(&format!(":{PASSWORD}"), ""),
            "login",
            "password missing",
        ),
    ];
    for (url, cause, detail) in cases {
        let node = start_with_a_file(&cluster, &url);
        node.wait_for_problem(cause);
        bind(&node, "order-no-1").refused(503, "unavailable");
        node.org.agent.get("/livez").is(200);
        let (log, status) = (node.org.server.log(), run(&["cluster", "status", "--cluster", &url]));
        assert_eq!(log.matches(detail).count(), 1, "{log}");
        assert!(!log.contains("pa55word") && !status.stderr.contains("pa55word"));
        status.complains(detail);
    }
}

#[test]
fn tls_is_verified_whichever_mode_asks_for_it() {
    let Some(postgres) = Postgres::start() else { return };
    let (cluster, folders) = (Cluster::at(&postgres.url()), [Folder::new(), Folder::new()]);
    let with_tls = |parameters: &str| format!("{}?{parameters}", cluster.url);
    let refuses = |parameters: &str, detail: &str| {
        let node = start_with_a_file(&cluster, &with_tls(parameters));
        node.wait_for_problem("certificate");
        node.org.server.wait_for_log(detail);
    };
    refuses("sslmode=require", "does not support TLS");

    let serve = |folder, host: &str| {
        let [authority, chain, key] = certificates_for(folder, host);
        for (setting, file) in [("ssl_cert_file", chain), ("ssl_key_file", key)] {
            postgres.set(setting, &postgres.file(setting, &std::fs::read_to_string(file).unwrap()));
        }
        postgres.set("ssl", "on");
        format!("sslrootcert={authority}")
    };
    let for_another_host = serve(&folders[0], "db.test");
    refuses(&for_another_host, "not valid for name");
    let trusted = serve(&folders[1], &postgres.host);
    refuses("sslmode=require", "UnknownIssuer");

    let node = cluster.start(Seat::new(), &with_tls(&trusted)).once_ready();
    bind(&node, "order-no-1").authorized();
    let sql = "SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
               WHERE application_name = 'semel'";
    assert_eq!(postgres.sql(sql), "t");
}

/// A trigger stands in for the disk, with the error that PostgreSQL gives when that is full.
#[test]
fn a_full_postgres_refuses_writes_while_reads_go_on_and_is_noticed_to_have_room_again() {
    let Some(postgres) = Postgres::start() else { return };
    let cluster = Cluster::at(&postgres.url());
    let (leader, follower) = (cluster.join(), cluster.join());
    let first = bind(&follower, "order-no-1").authorized();
    postgres.sql(
        "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql
         AS 'BEGIN RAISE disk_full USING MESSAGE = ''No space left on device''; END';
         CREATE TRIGGER no_room BEFORE INSERT ON semel.log FOR EACH ROW EXECUTE FUNCTION no_room()",
    );
    bind(&follower, "order-no-2").refused(503, "unavailable");
    leader.wait_for_problem("full");
    leader.org.server.wait_for_log("No space left on device");
    assert!(follower.org.agent.get("/readyz").is(503).message().contains("no room"));
    assert_replays(&follower, "order-no-1", &first);
    assert_eq!(follower.org.usage(), (100, 0));

    postgres.sql("DROP TRIGGER no_room ON semel.log");
    follower.org.wait_for_readiness(200);
    assert!(bind(&follower, "order-no-2").authorized()["idempotent_replay"].is_null());
    assert_files_agree(&[&leader.seat.db, &follower.seat.db]);
}

#[test]
fn a_follower_that_is_behind_says_so_and_still_passes_requests_on() {
    let Some(postgres) = Postgres::start() else { return };
    let cluster = Cluster::at(&postgres.url());
    let (leader, follower) = (cluster.join(), cluster.join());
    follower.seat.machine.begin("stalling");
    bind(&leader, "order-no-1").authorized();
    follower.wait_for_problem("behind");
    follower.org.server.wait_for_log("entries behind");
    assert!(follower.org.metric("cluster_entries_behind") > 0);
    bind(&follower, "order-no-2").authorized();
    let status = || run(&["cluster", "status", "--cluster", &cluster.url]).exits(0).stdout;
    eventually(|| {
        status().contains(&format!("{} is not ready: this", follower.seat.url)).then_some(())
    });

    follower.seat.machine.end("stalling");
    follower.org.wait_for_readiness(200);
    follower.org.wait_for_metric("cluster_entries_behind", 0);
}

#[test]
fn with_no_postgres_nothing_is_answered_and_the_same_key_works_afterwards() {
    let Some(mut postgres) = Postgres::start() else { return };
    let cluster = Cluster::at(&postgres.url());
    let nodes = [cluster.join(), cluster.join()];
    let first = bind(&nodes[0], "order-no-1").authorized();
    postgres.crash();
    bind(&nodes[0], "order-no-2").refused(503, "unavailable");
    for node in &nodes {
        node.wait_for_problem("unreachable");
        bind(node, "order-no-1").refused(503, "unavailable");
    }
    postgres.resume();
    assert_replays(&nodes[1], "order-no-1", &first);
    bind_patiently(&nodes[1], "order-no-2");
    assert_eq!(nodes[0].clone().once_ready().org.usage(), (200, 0));
}

#[test]
fn a_follower_that_cannot_reach_the_leader_is_not_ready_and_logs_the_address() {
    let Some(postgres) = Postgres::start() else { return };
    let (cluster, nowhere) = (Cluster::at(&postgres.url()), Seat::new());
    let serve = ["serve", "--db", &cluster.first_file, "--cluster", &cluster.url];
    let leader = Server::start(&[&serve[..], &["--advertise", &nowhere.url]].concat());
    leader.wait_for_log("leading the cluster");
    let follower = cluster.start(Seat::new(), &cluster.url);
    eventually(|| {
        follower.org.agent.get("/readyz").is(503).message().contains("did not answer").then_some(())
    });
    bind(&follower, "order-no-1").refused(503, "unavailable");
    follower.org.server.wait_for_log(&format!("{}, cannot be reached", nowhere.url));

    let same =
        ["serve", "--db", &nowhere.db, "--cluster", &cluster.url, "--advertise", &nowhere.url];
    Server::start(&same).wait_for_log("give each its own --advertise");
}
