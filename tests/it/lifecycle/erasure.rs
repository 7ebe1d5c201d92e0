//! The admin erases an organization.

use rustix::process::Signal;

use super::*;

#[test]
fn no_byte_of_its_text_is_left_and_its_neighbour_is_whole() {
    let folder = Folder::new();
    let (db, neighbour) = served(&folder, &[]);
    let (org, neighbour) =
        (neighbour.another(json!({"name": "zqxjk"})), neighbour.another(json!({})));
    fill(&org, "zqxjk", &neighbour, 600);
    erase(&org).refused(409, "organization_not_suspended");
    assert!(copies_on_disk(&db, "zqxjk") > 600);

    suspend(&org);
    let writing = std::thread::scope(|threads| {
        let erasure = threads.spawn(|| erase(&org).is(200));
        std::iter::from_fn(|| (!erasure.is_finished()).then(|| neighbour.bind(1).authorized()))
            .count()
    });
    assert_eq!(copies_on_disk(&db, "zqxjk"), 0);
    assert_eq!(erase(&org).is(200)["finished"], true);
    org.owner.get("/api/v1/agents").refused(401, "unauthorized");
    assert!(!org.admin.get("/admin/organizations").text.contains(&org.id));

    assert_eq!(neighbour.usage(), (600 + writing as i64, 0));
    assert_eq!(buy(&neighbour, "neighbour", 7)["idempotent_replay"], true);
    org.server.end(Signal::KILL);
    run(&["verify", "--db", &db]).exits(0);
}

#[test]
fn an_erasure_that_is_killed_again_and_again_still_ends() {
    let folder = Folder::new();
    let (db, neighbour) = served(&folder, &[]);
    let (mut org, neighbour) = (neighbour.another(json!({})), neighbour.another(json!({})));
    fill(&org, "zqxjk", &neighbour, 600);
    suspend(&org);
    let rows = || {
        let sql = "SELECT (SELECT count(*) FROM events) + (SELECT count(*) FROM authorizations)
                        + (SELECT count(*) FROM idempotency_keys)";
        number_in(&db, sql)
    };
    let _asking = org.admin.open(&format!("DELETE {}", org.admin_path("")), "");
    for _ in 0..3 {
        let (before, sql) = (rows(), "SELECT wiped_erasures FROM installation");
        eventually(|| (rows() < before || number_in(&db, sql) > 0).then_some(()));
        org.server.end(Signal::KILL);
        run(&["verify", "--db", &db]).exits(0);
        org = org.at(serve(&db));
        org.owner.get("/api/v1/agents").refused(401, "unauthorized");
    }
    erase(&org).is(200);
    assert_eq!(copies_on_disk(&db, "zqxjk"), 0);
    assert_eq!(neighbour.at(serve_again(&org, &db)).usage(), (600, 0));
}

fn serve_again(org: &Org, db: &str) -> Server {
    org.server.end(Signal::TERM);
    serve(db)
}

#[test]
fn a_restore_does_not_bring_back_what_was_erased_or_redacted() {
    let folder = Folder::new();
    let (db, kept) = served(&folder, &[]);
    let (org, backup) = (kept.another(json!({})), folder.file("backup.db"));
    buy(&org, "zqxjk", 1).authorized();
    let paid = buy(&kept, "vwpfg", 1);
    kept.succeed(&paid).is(200);
    run(&["backup", "--db", &db, &backup]).exits(0);
    suspend(&org);
    erase(&org).is(200);
    kept.owner.post(&paid.path("/redact"), json!({})).is(200);
    org.server.end(Signal::TERM);

    run(&["restore", &backup, "--db", &db]).exits(0);
    let org = org.at(serve(&db));
    org.owner.get("/api/v1/agents").refused(401, "unauthorized");
    eventually(|| (copies_on_disk(&db, "zqxjk") + copies_on_disk(&db, "vwpfg") == 0).then_some(()));
}
