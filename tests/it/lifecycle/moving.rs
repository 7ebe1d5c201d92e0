//! `semel export` and `semel import`.

use std::fs;
use std::process::Stdio;

use rustix::process::Signal;

use super::*;

/// An organization with a little of everything, which is suspended and exported.
struct Move {
    folder: Folder,
    db: String,
    org: Org,
    export: String,
    proven: Answer,
}

impl Move {
    fn of(purchases: usize) -> Self {
        let folder = Folder::new();
        let (db, first) = served(&folder, &[]);
        let (org, export) = (first.another(json!({})), folder.file("team.semel"));
        fill(&org, "zqxjk", &first.another(json!({})), purchases);
        let proven = proven(&org);
        run(&["export", "--db", &db, &org.id, &export]).complains("suspend it first");
        suspend(&org);
        run(&["export", "--db", &db, &org.id, &export]).exits(0);
        Self { folder, db, org, export, proven }
    }

    /// The organization in the server of `host`, resumed, with all of its purchases.
    #[track_caller]
    fn arrived_at(&self, host: &Org, purchases: i64) -> Org {
        let keys = json!({"admin": host.admin.api_key, "owner": self.org.owner.api_key,
            "agent": self.org.agent.api_key, "merchant": self.org.merchant.api_key});
        let ready =
            json!({"keys": keys, "organization_id": self.org.id, "agent_id": self.org.agent_id});
        let org = Org::new(host.server.clone(), &ready);
        org.bind(1).refused(403, "organization_suspended");
        org.resume();
        assert_eq!(org.usage(), (1, purchases));
        org
    }
}

#[test]
fn a_moved_organization_has_its_keys_replays_proofs_and_events() {
    let (moved, there) = (Move::of(40), Folder::new());
    assert_eq!(copies_on_disk(&moved.export, "neighbour"), 0);
    let (db, host) = served(&there, &[]);
    host.bind(5).authorized();
    run(&["import", "--db", &db, &moved.export]).exits(0);
    run(&["import", "--db", &db, &moved.export]).complains("already has");
    let org = moved.arrived_at(&host, 40);

    moved.org.resume();
    for list in ["authorizations", "agents", "envelopes", "tasks", "services", "reports/spending"] {
        let [old, new] = [&moved.org, &org].map(|org| org.owner.get(&format!("/api/v1/{list}")));
        assert_eq!(old.is(200).json, new.json, "{list}");
    }
    assert_eq!(org.merchant.get(ORDERS).json, moved.org.merchant.get(ORDERS).json);
    assert_eq!(buy(&org, "zqxjk", 7).json, buy(&moved.org, "zqxjk", 7).json);
    assert!(verifies(&org, &moved.proven) && verifies(&org, &proven(&org)));
    let sequences = org.owner.get("/api/v1/events?limit=1000").column("sequence");
    assert_eq!(sequences, Vec::from_iter((1..=sequences.len()).map(|n| n.to_string())));
    assert_eq!(host.usage(), (5, 0));

    suspend(&moved.org);
    erase(&moved.org).is(200);
    for db in [&db, &moved.db] {
        run(&["verify", "--db", db]).exits(0);
    }
    // It can come back to where it was erased.
    let back = there.file("back.semel");
    suspend(&org);
    run(&["export", "--db", &db, &org.id, &back]).exits(0);
    run(&["import", "--db", &moved.db, &back]).exits(0);
    moved.org.resume();
    assert_eq!(moved.org.usage(), (2, 40));
}

#[test]
fn an_export_that_is_cut_short_or_altered_is_refused() {
    let (moved, there) = (Move::of(8), Folder::new());
    let (whole, (db, _)) = (fs::read(&moved.export).unwrap(), there.init());
    let (before, names, broken) = (fs::read(&db).unwrap(), there.names(), moved.folder.file("x"));
    let mut random = fastrand::Rng::with_seed(1);
    let places = [0, 30, whole.len() - 1].into_iter();
    for at in places.chain(std::iter::repeat_with(|| random.usize(..whole.len())).take(12)) {
        let mut altered = whole.clone();
        altered[at] ^= 1;
        for bytes in [&whole[..at], &altered, &[&whole[..], b"\n"].concat()] {
            fs::write(&broken, bytes).unwrap();
            run(&["import", "--db", &db, &broken]).complains("export");
        }
    }
    run(&["import", "--db", &db, &moved.db]).complains("export");
    assert!(fs::read(&db).unwrap() == before);
    assert!(there.names().iter().all(|name| names.contains(name) || !name.contains("import")));
}

#[test]
fn a_killed_export_leaves_a_whole_file_or_none() {
    let (moved, there) = (Move::of(300), Folder::new());
    for milliseconds in (0..).step_by(15) {
        let export = there.file("team.semel");
        let mut command = semel(&["export", "--db", &moved.db, &moved.org.id, &export]);
        let mut child = command.stdout(Stdio::null()).spawn().unwrap();
        std::thread::sleep(std::time::Duration::from_millis(milliseconds));
        child.kill().and_then(|()| child.wait()).unwrap();
        if fs::exists(&export).unwrap() {
            let (db, host) = served(&there, &[]);
            run(&["import", "--db", &db, &export]).exits(0);
            moved.arrived_at(&host, 300);
            break;
        }
    }
    moved.org.resume();
    assert_eq!(moved.org.usage(), (1, 300));
}

#[test]
fn an_import_that_is_killed_shows_no_part_and_can_be_run_again() {
    let moved = Move::of(600);
    for is_served in [true, false] {
        let there = Folder::new();
        let (db, host) = served(&there, &[]);
        if !is_served {
            host.server.end(Signal::TERM);
        }
        let mut command = semel(&["import", "--db", &db, &moved.export]);
        let mut child = command.stdout(Stdio::null()).spawn().unwrap();
        eventually(|| (number_in(&db, "SELECT count(*) FROM authorizations") > 0).then_some(()));
        child.kill().and_then(|()| child.wait()).unwrap();
        if is_served {
            host.server.end(Signal::KILL);
        }
        let sql = "SELECT count(*) FROM organizations WHERE stage = 'importing'";
        assert_eq!(number_in(&db, sql), 1, "the kill came too late to show anything");
        run(&["verify", "--db", &db]).exits(0);

        run(&["import", "--db", &db, &moved.export]).exits(0);
        run(&["verify", "--db", &db]).exits(0);
        let org = moved.arrived_at(&host.at(serve(&db)), 600);
        assert_eq!(buy(&org, "zqxjk", 599)["idempotent_replay"], true);
    }
}

#[test]
fn a_sandboxs_well_known_keys_never_reach_a_real_server() {
    let folder = Folder::new();
    let db = folder.file("sandbox.db");
    let server = Server::start(&["sandbox", "--db", &db]);
    let ready = server.ready.clone();
    let org = Org::new(server, &ready);
    suspend(&org);
    run(&["export", "--db", &db, &org.id, &folder.file("team.semel")]).complains("sandbox");
}
