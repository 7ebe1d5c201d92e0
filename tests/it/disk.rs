//! A disk that loses power or fails, and files that vanish while they are served.

#![cfg(target_os = "linux")]

use rustix::process::Signal;

use crate::support::*;

fn on(machine: &Machine, db: &str, ready: &Value) -> Org {
    Org::new(machine.serve(db), ready).another(json!({"policy": {"limits": null}}))
}

#[test]
fn every_acknowledged_write_survives_a_loss_of_power() {
    lose_power_after(20, purchase(5));
}

#[test]
fn so_does_every_write_from_before_and_after_the_log_started_again() {
    lose_power_after(50, with(purchase(5), json!({"attributes": {"text": "x".repeat(200_000)}})));
}

/// Eight clients each send up to so many bindings.
fn lose_power_after(bindings: usize, terms: Value) {
    let (machine, folder) = (Machine::new(), Folder::new());
    let (db, ready) = folder.init();
    let survivor = machine.keep_only_what_is_synced(&db);
    let org = on(&machine, &db, &ready);
    // The first client to finish cuts the power under the others.
    let acknowledged = at_once(8, |_| {
        let bind = |_| {
            let key = new_key();
            let answer = org.agent.key(&key).try_post(AUTHORIZE, &terms).ok()?;
            Some((key, answer.authorized().id()))
        };
        let acknowledged = Vec::from_iter((0..bindings).map_while(bind));
        org.server.signal(Signal::KILL);
        acknowledged
    });
    org.server.end(Signal::KILL);

    let org = org.at(Server::start(&["serve", "--db", &survivor]));
    assert!(acknowledged.concat().len() >= bindings);
    for (key, id) in acknowledged.concat() {
        assert_eq!(org.agent.key(&key).post(AUTHORIZE, terms.clone()).id(), id);
    }
    run(&["verify", "--db", &survivor]).exits(0);
}

#[test]
fn once_a_file_is_removed_or_replaced_writes_replays_and_readiness_get_503() {
    for (suffix, is_replaced) in
        [("", false), ("", true), ("-wal", false), ("-wal", true), ("-shm", false)]
    {
        let folder = Folder::new();
        let (db, org) = served(&folder, &[]);
        let agent = org.agent.fresh();
        agent.post(AUTHORIZE, purchase(5)).authorized();
        std::fs::remove_file(format!("{db}{suffix}")).unwrap();
        if is_replaced {
            std::fs::write(format!("{db}{suffix}"), "").unwrap();
        }
        org.bind(5).refused(503, "unavailable");
        agent.post(AUTHORIZE, purchase(5)).refused(503, "unavailable");
        org.agent.get("/readyz").refused(503, "unavailable");
        assert!(org.server.log().contains(&format!("semel.db{suffix} was removed or replaced")));
    }
}

#[test]
fn it_is_not_ready_while_checkpoints_fail_and_loses_nothing() {
    let (machine, folder) = (Machine::new(), Folder::new());
    let (db, ready) = folder.init();
    let org = on(&machine, &db, &ready);
    machine.begin("failing-writes");
    org.bind(5).authorized();
    org.wait_for_readiness(503);
    machine.end("failing-writes");
    org.wait_for_readiness(200);
    assert_eq!(org.usage(), (5, 0));
    run(&["verify", "--db", &db]).exits(0);
}

#[test]
fn a_failed_sync_of_the_database_ends_the_process_and_a_restart_has_every_write() {
    let (machine, folder) = (Machine::new(), Folder::new());
    let (db, ready) = folder.init();
    let org = on(&machine, &db, &ready);
    let agent = org.agent.fresh();
    org.bind(5).authorized();
    machine.begin("failing-syncs");
    // The process may end before this is answered.
    let _ = agent.try_post(AUTHORIZE, &purchase(5));
    assert_eq!(org.server.exit_status(), Some(1));
    assert!(org.server.log().contains("cannot sync the database, so semel stops"));
    machine.end("failing-syncs");

    let org = org.at(machine.serve(&db));
    org.agent.get("/readyz").is(200);
    assert!([(5, 0), (10, 0)].contains(&org.usage()));
    run(&["verify", "--db", &db]).exits(0);
}

#[test]
fn a_disk_with_room_for_one_page_but_not_for_a_write_is_not_ready() {
    let folder = Folder::new();
    let (db, org) = served(&folder, &[]);
    // A reader keeps the log from starting over, so the limit falls just past its end.
    let reader = rusqlite::Connection::open(&db).unwrap();
    reader.execute_batch("BEGIN; SELECT count(*) FROM events").unwrap();
    (0..10).for_each(|_| drop(org.bind(5).authorized()));
    let log_bytes = std::fs::metadata(format!("{db}-wal")).unwrap().len();
    org.server.limit_files_to(Some(log_bytes + 10_000));
    org.bind(5).refused(503, "unavailable");
    org.agent.get("/readyz").refused(503, "unavailable");
    org.server.limit_files_to(None);
    org.wait_for_readiness(200);
}
