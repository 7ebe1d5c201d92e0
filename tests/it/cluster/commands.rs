//! Making and ending a cluster, and what the commands on files do with a node's.

use super::*;

fn on_file(command: &str, db: &str, url: &str) -> Ran {
    run(&["cluster", command, "--db", db, "--cluster", url])
}

#[test]
fn no_file_is_served_outside_its_own_cluster() {
    let Some(postgres) = Postgres::start() else { return };
    let (cluster, other) =
        (Cluster::at(&postgres.url()), Cluster::at(&(postgres.url() + "?schema=other")));
    let (folder, db) = (Folder::new(), &*cluster.first_file);
    let (plain, _) = folder.init();
    let serve = |flags: &[&str]| run(&[&["serve", "--listen=127.0.0.1:0"], flags].concat());

    serve(&["--db", db]).complains("belongs to a cluster");
    run(&["admin-key", "--db", db]).complains("belongs to a cluster");
    run(&["restore", "--db", db, &plain]).complains("belongs to a cluster");
    serve(&["--db", db, "--cluster", &other.url]).complains("is not this node's");
    serve(&["--db", &plain, "--cluster", &cluster.url]).complains("is in no cluster");
    serve(&["--db", &folder.file("no/a.db"), "--cluster", &cluster.url]).complains("No such file");
    on_file("init", &plain, &cluster.url).complains("?schema=NAME");
    on_file("init", db, &(postgres.url() + "?schema=third")).complains("belongs to a cluster");
    on_file("leave", db, &other.url).complains("is not this node's");
    postgres.sql("UPDATE semel.head SET format = format + 1");
    serve(&["--db", db, "--cluster", &cluster.url]).complains("format");

    let sandbox = folder.file("sandbox.db");
    Server::start(&["sandbox", "--db", &sandbox]).end(Signal::TERM);
    on_file("init", &sandbox, &(postgres.url() + "?schema=third")).complains("sandbox");
    postgres.sql("CREATE TABLE public.log (theirs text)");
    on_file("init", &plain, &(postgres.url() + "?schema=public")).complains("already exists");
    Server::start(&["serve", "--db", &plain]);
}

#[test]
fn a_stale_file_leaves_with_every_write_once_the_nodes_are_stopped() {
    let Some(postgres) = Postgres::start() else { return };
    let cluster = Cluster::at(&postgres.url());
    let status = || run(&["cluster", "status", "--cluster", &cluster.url]);
    let node = cluster.join();
    assert!(status().exits(0).stdout.contains(&format!("Leader    {}\n", node.seat.url)));
    on_file("leave", &cluster.first_file, &cluster.url).complains("stop every node first");
    redact_a_purchase(&node, "A gift");
    let bound = bind(&node, "order-no-1").authorized();
    node.org.server.end(Signal::KILL);
    assert!(status().exits(1).stdout.contains("Leader    none\n"));

    on_file("leave", &cluster.first_file, &cluster.url).exits(0);
    let alone = node.org.at(Server::start(&["serve", "--db", &cluster.first_file]));
    assert_replays(&Node { org: alone, ..node.clone() }, "order-no-1", &bound);
    // A second copy would admit the same budgets again.
    on_file("leave", &node.seat.db, &cluster.url).complains("no running cluster");
    cluster.start(node.seat, &cluster.url).wait_for_problem("no_cluster");
}

#[test]
fn a_leave_that_was_cut_off_cannot_be_finished_with_a_stale_file() {
    let Some(postgres) = Postgres::start() else { return };
    let cluster = Cluster::at(&postgres.url());
    let node = cluster.join();
    bind(&node, "order-no-1").authorized();
    node.org.server.end(Signal::TERM);
    postgres.sql("UPDATE semel.head SET stage = 'leaving'");
    on_file("leave", &cluster.first_file, &cluster.url).complains("has ended it");
    on_file("leave", &node.seat.db, &cluster.url).exits(0);
}

#[test]
fn an_init_or_a_leave_that_is_killed_at_any_step_can_be_run_again() {
    let Some(postgres) = Postgres::start() else { return };
    let (folder, url) = (Folder::new(), postgres.url());
    let (db, _) = folder.init();
    let has_cluster = || postgres.sql("SELECT to_regclass('semel.head') IS NOT NULL") == "t";
    for step in 1.. {
        let mut were_whole = true;
        for (command, is_done) in [("init", "belongs to a cluster"), ("leave", "is in no cluster")]
        {
            let machine = Machine::new();
            machine.kill_at_step(step);
            let first =
                Ran::of(&mut machine.semel(&["cluster", command, "--db", &db, "--cluster", &url]));
            were_whole &= first.status == 0;
            let again = on_file(command, &db, &url);
            assert!(again.status == 0 || again.stderr.contains(is_done), "{step}: {again:?}");
        }
        if were_whole {
            assert!(step > 3 && !has_cluster());
            run(&["verify", "--db", &db]).exits(0);
            return;
        }
    }
}

#[test]
fn a_nodes_file_is_backed_up_and_an_organization_moves_between_clusters() {
    let Some(postgres) = Postgres::start() else { return };
    let (here, there) =
        (Cluster::at(&postgres.url()), Cluster::at(&(postgres.url() + "?schema=there")));
    let (old, leader, follower, folder) = (here.join(), there.join(), there.join(), Folder::new());
    let (export, backup, drill) =
        (folder.file("export"), folder.file("backup"), folder.file("drill"));
    let bound = bind(&old, "order-no-1").authorized();
    run(&["backup", "--db", &old.seat.db, &backup]).exits(0);
    assert!(run(&["restore", "--db", &drill, &backup]).exits(0).stdout.contains("suspended"));
    Server::start(&["serve", "--db", &drill]);

    old.org.admin.post(&old.org.admin_path("/suspend"), json!({})).is(200);
    run(&["export", "--db", &old.seat.db, &old.org.id, &export]).exits(0);
    run(&["import", "--db", &follower.seat.db, &export]).complains(&leader.seat.url);
    run(&["import", "--db", &there.first_file, &export]).complains("a stopped node's file");
    run(&["import", "--db", &leader.seat.db, &export]).exits(0);
    leader.org.admin.post(&old.org.admin_path("/resume"), json!({})).is(200);
    assert_files_agree(&[&leader.seat.db, &follower.seat.db]);
    leader.org.server.end(Signal::TERM);
    let agent = follower.org.agent.holding(&old.org.agent.api_key);
    assert_replays(&Node { org: Org { agent, ..follower.org }, ..follower }, "order-no-1", &bound);
}
