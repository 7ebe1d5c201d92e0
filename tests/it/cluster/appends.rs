//! What becomes of an append when the network or PostgreSQL fails in the middle of it.

use super::*;

#[test]
fn a_leader_finds_out_whether_an_append_with_a_lost_answer_went_through() {
    let Some(postgres) = Postgres::start() else { return };
    let (cluster, wire) = (Cluster::at(&postgres.url()), Wire::to(&[postgres.address()]));
    let (leader, follower) = (cluster.start(Seat::new(), &wire.url).once_ready(), cluster.join());
    for at in [Cut::BeforeStatement, Cut::BeforeCommit, Cut::AfterCommit] {
        wire.drop_next_append(at);
        let bound = bind(&leader, &format!("dropped-{at:?}")).authorized();
        assert!(!wire.is_armed() && bound["idempotent_replay"].is_null());
    }
    assert_eq!(leader.org.usage(), (300, 0));
    assert_files_agree(&[&leader.seat.db, &follower.seat.db]);
}

/// The old leader's append reaches PostgreSQL only after the new leader has spent the same money.
#[test]
fn an_append_that_comes_late_is_fenced_out_and_holds_up_no_takeover() {
    let Some(postgres) = Postgres::start() else { return };
    for at in [Cut::BeforeStatement, Cut::BeforeCommit, Cut::AfterCommit] {
        let schema = format!("?schema={at:?}").to_lowercase();
        let (cluster, wire) =
            (Cluster::at(&(postgres.url() + &schema)), Wire::to(&[postgres.address()]));
        let old = cluster.start(Seat::new(), &(wire.url.clone() + &schema)).once_ready();
        let new = cluster.join();
        old.org.set_policy(json!({"limits": [{"period": "total", "amount_minor": 100}]})).is(200);
        wire.cut_next_append(at);
        let (of_old, of_new) = std::thread::scope(|threads| {
            let of_old = threads.spawn(|| bind(&old, "order-no-1"));
            wait_until_it_leads(&new);
            let of_new = bind(&new, "order-no-2");
            wire.mend();
            (of_old.join().unwrap(), of_new)
        });
        if at == Cut::AfterCommit {
            assert_eq!(of_new["decision"], "DENIED");
            assert_replays(&new, "order-no-1", &of_old.authorized());
        } else {
            of_new.authorized();
            of_old.refused(503, "unavailable");
        }
        assert_eq!(old.clone().once_ready().org.usage(), (100, 0));
        assert_files_agree(&[&old.seat.db, &new.seat.db]);
    }
}

#[test]
fn a_commit_whose_wait_for_the_standby_was_cancelled_is_neither_answered_nor_followed() {
    let Some(mut primary) = Postgres::start() else { return };
    let mut standby = primary.standby_at(postgres::own_host());
    primary.set("synchronous_standby_names", "*");
    primary.set("client_min_messages", "error");
    let cluster = Cluster::at(&url_of(&[standby.address(), primary.address()].join(",")));
    let (leader, follower) = (cluster.join(), cluster.join());
    let first = bind(&leader, "order-no-1").authorized();

    std::thread::scope(|threads| {
        // Its request is in the writer's hands before the lease can run out.
        leader.org.server.signal(Signal::STOP);
        standby.crash();
        let unsafe_write = threads.spawn(|| bind(&leader, "order-no-2"));
        leader.org.server.signal(Signal::CONT);
        let mut cancelled = 0;
        while !unsafe_write.is_finished() {
            cancelled += primary.cancel_waits();
        }
        unsafe_write.join().unwrap().refused(503, "unavailable");
        assert!(cancelled > 0);
    });
    assert_eq!(primary.sql("SELECT entry - confirmed FROM semel.head"), "1");
    primary.crash();
    standby.resume();
    standby.promote();
    standby.set("synchronous_standby_names", "");

    assert_replays(&follower, "order-no-1", &first);
    assert!(bind_patiently(&follower, "order-no-2")["idempotent_replay"].is_null());
    assert_files_agree(&[&leader.seat.db, &follower.seat.db]);
}

#[test]
fn a_log_that_has_gone_backwards_stops_the_cluster_and_the_lost_writes_can_be_kept() {
    let Some(mut primary) = Postgres::start() else { return };
    let standby_host = postgres::own_host();
    let cluster = Cluster::at(&url_of(&format!("{},{standby_host}", primary.address())));
    let (leader, follower) = (cluster.join(), cluster.join());
    let mut standby = primary.standby_at(standby_host);
    standby.crash();
    follower.org.server.signal(Signal::STOP);
    let lost = bind(&leader, "order-no-1").authorized();
    primary.crash();
    standby.resume();
    follower.org.server.signal(Signal::CONT);
    follower.wait_for_problem("unreachable");
    standby.promote();

    leader.wait_for_problem("backwards");
    leader.org.server.wait_for_log("asynchronous standby");
    follower.wait_for_problem("backwards");
    // Its file fits the shorter log, so it would bind the same key again.
    assert!(!follower.org.server.log().contains("leading"));
    assert_eq!(standby.sql("SELECT leader FROM semel.head"), leader.seat.url, "it was released");
    for node in [&leader, &follower] {
        assert!(
            bind(node, "order-no-1").refused(503, "unavailable").message().contains("backwards")
        );
        node.org.server.end(Signal::TERM);
    }
    run(&["cluster", "status", "--cluster", &cluster.url]).complains(&leader.seat.url);

    let leave =
        |node: &Node| run(&["cluster", "leave", "--db", &node.seat.db, "--cluster", &cluster.url]);
    leave(&follower).complains(&leader.seat.url);
    leave(&leader).exits(0);
    run(&["cluster", "init", "--db", &leader.seat.db, "--cluster", &cluster.url]).exits(0);
    assert_replays(&cluster.join(), "order-no-1", &lost);
}

#[test]
fn a_cluster_fails_over_through_a_pooler_that_gives_each_transaction_another_session() {
    use std::process::{Command, Stdio};
    let Some(postgres) = Postgres::start() else { return };
    let is_installed = Command::new("pgbouncer").arg("--version").output().is_ok();
    if !postgres::has_program("PgBouncer", is_installed) {
        return;
    }
    let (host, users) = (postgres::own_host(), format!("\"semel\" \"{}\"", postgres::PASSWORD));
    let settings = format!(
        "[databases]\npostgres = host={} port=5432\n[pgbouncer]\nlisten_addr = {host}\n\
         unix_socket_dir =\nauth_type = scram-sha-256\nauth_file = {}\npool_mode = transaction\n\
         server_round_robin = 1\nserver_reset_query_always = 1\n",
        postgres.host,
        postgres.file("users", &users),
    );
    let mut pooler = postgres::as_postgres_user(Command::new("pgbouncer"));
    pooler.arg(postgres.file("pgbouncer.ini", &settings)).stderr(Stdio::null());
    let _pooler = Killed(pooler.spawn().unwrap());
    eventually(|| std::net::TcpStream::connect((&*host, 6432)).ok());

    let cluster = Cluster::at(&url_of(&format!("{host}:6432")));
    let (first, second) = (cluster.join(), cluster.join());
    let bound = bind(&second, "order-no-1").authorized();
    redact_a_purchase(&second, "A gift");
    first.org.server.end(Signal::KILL);
    assert_replays(&second, "order-no-1", &bound);
    assert_files_agree(&[&second.seat.db, &cluster.join().seat.db]);
}

struct Killed(std::process::Child);

impl Drop for Killed {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
