//! Nobody hears of a write until it is durable, though the server goes on while it is synced.

#![cfg(target_os = "linux")]

use std::io::Read;
use std::net::TcpStream;
use std::time::Duration;

use rustix::process::Signal;

use crate::support::*;

/// How long an output is given to come, where none should.
const SILENCE: Duration = Duration::from_secs(2);

/// A purchase whose execution is committed but not synced, and everyone who could hear of that.
struct Rig {
    machine: Machine,
    db: String,
    /// What a loss of power would leave of `db`.
    survivor: String,
    org: Org,
    bound: Answer,
    listeners: Vec<(&'static str, TcpStream)>,
    receiver: Receiver,
    folder: Folder,
}

fn hear(name: &str, connection: &TcpStream, text: &str) {
    let mut heard = String::new();
    while !heard.contains(text) {
        let more = head_of(connection);
        assert!(!more.is_empty(), "{name}: {heard}");
        heard += &more;
    }
}

impl Rig {
    fn start() -> Self {
        let (machine, folder, receiver) = (Machine::new(), Folder::new(), Receiver::start());
        let (db, ready) = folder.init();
        let survivor = machine.keep_only_what_is_synced(&db);
        let serve = ["serve", "-q", "--json", "--listen=127.0.0.1:0", "--allow-private-webhooks"];
        let server = Server::of(machine.semel(&serve).args(["--db", &db]));
        let org = Org::new(server, &ready).another(json!({}));
        let bound = org.agent.key("binding-1").post(AUTHORIZE, purchase(4242)).authorized();
        let webhook = json!({"url": receiver.url, "types": ["authorization.consumed"]});
        let latest = org.owner.get("/api/v1/events").count();
        let stream = org.agent.open(&format!("GET /api/v1/events/stream?after={latest}"), "");
        hear("a stream", &stream, ": open\n\n\r\n");
        org.owner.post("/api/v1/webhooks", webhook).is(201);
        org.agent.get("/readyz").is(200);

        machine.begin("stalling-syncs");
        let execution = json!({"authorization_id": bound.id()}).to_string();
        let execute = |key| org.agent.key(key).open("POST /api/v1/agent/transactions", &execution);
        let answer = execute("execution-1");
        let file = rusqlite::Connection::open(&db).unwrap();
        eventually(|| file.query_row("SELECT 1 FROM outcomes", [], |_| Ok(())).ok());

        let get = |path: &str| org.owner.open(&format!("GET {path}"), "");
        let binding = (format!("POST {AUTHORIZE}"), purchase(4242).to_string());
        let resume = format!("POST /api/v1/agents/{}/resume", org.agent_id);
        let listeners = vec![
            ("the answer", answer),
            ("a stream", stream),
            ("a replay", execute("execution-1")),
            ("the binding's replay", org.agent.key("binding-1").open(&binding.0, &binding.1)),
            ("a refusal", execute("execution-2")),
            ("a write that changes nothing", org.owner.open(&resume, "")),
            ("a read", get(&bound.path(""))),
            ("a list", get("/api/v1/authorizations?status=consumed")),
            ("a list of events", get("/api/v1/events")),
            ("a report", get("/api/v1/reports/spending?format=csv")),
            ("readiness", get("/readyz")),
        ];
        Self { machine, db, survivor, org, bound, listeners, receiver, folder }
    }

    /// Those who have been told anything, by the time that the server has ended.
    fn told(&self) -> Vec<&'static str> {
        let has_heard = |mut connection: &TcpStream| connection.read(&mut [0]).is_ok_and(|n| n > 0);
        let told = self.listeners.iter().filter(|(_, connection)| has_heard(connection));
        let webhook = self.receiver.was_called().then_some("a webhook");
        told.map(|(name, _)| *name).chain(webhook).collect()
    }

    fn status_after_a_loss_of_power(&self) -> String {
        self.org.at(Server::start(&["serve", "--db", &self.survivor])).status_of(&self.bound)
    }
}

#[test]
fn nothing_tells_of_a_write_that_a_loss_of_power_then_takes_back() {
    let rig = Rig::start();
    let copy = rig.folder.file("backup.db");
    let mut backup = rig.machine.semel(&["backup", "--db", &rig.db, &copy]).spawn().unwrap();
    std::thread::sleep(SILENCE);
    rig.org.agent.get("/livez").is(200);
    rig.org.admin.get("/metrics").is(200);
    rig.org.server.end(Signal::KILL);
    backup.kill().and_then(|()| backup.wait()).unwrap();

    assert_eq!(rig.status_after_a_loss_of_power(), "active");
    assert_eq!(rig.told(), [""; 0]);
    assert!(!std::fs::exists(copy).unwrap(), "a backup has it");
}

#[test]
fn everyone_hears_of_it_once_it_is_synced() {
    let rig = Rig::start();
    rig.machine.end("stalling-syncs");
    for (name, connection) in &rig.listeners {
        let telling = match *name {
            "a report" => "42.42",
            "readiness" | "a write that changes nothing" => "200 OK",
            _ => "consumed",
        };
        hear(name, connection, telling);
    }
    assert_eq!(rig.receiver.next().answer("204")["type"], "authorization.consumed");
    rig.org.server.end(Signal::KILL);
    assert_eq!(rig.status_after_a_loss_of_power(), "consumed");
}

#[test]
fn a_failed_sync_ends_the_process_with_nothing_told_and_what_a_restart_tells_is_durable() {
    let rig = Rig::start();
    rig.machine.begin("failing-syncs-of-log");
    rig.machine.end("stalling-syncs");
    assert_eq!(rig.org.server.exit_status(), Some(1));
    assert!(rig.org.server.log().contains("cannot sync the database, so semel stops"));
    assert_eq!(rig.told(), [""; 0]);

    // The system still has the commit in its memory, so the next process finds it.
    let serve = ["serve", "--json", "--listen=127.0.0.1:0", "--db", &rig.db];
    let refused = Ran::of(&mut rig.machine.semel(&serve));
    assert!(refused.stdout.is_empty() && refused.stderr.contains("Input/output error"));
    rig.machine.end("failing-syncs-of-log");
    let org = rig.org.at(rig.machine.serve(&rig.db));
    assert_eq!(org.status_of(&rig.bound), "consumed");
    org.server.end(Signal::KILL);
    assert_eq!(rig.status_after_a_loss_of_power(), "consumed");
}

#[test]
fn the_writer_goes_on_during_a_sync_and_a_full_queue_is_still_refused() {
    allow_many_connections();
    let rig = Rig::start();
    let bind = |_| rig.org.agent.fresh().open("POST /api/v1/authorize", &purchase(1).to_string());
    // One batch and the queue hold 1,024 writes each, at most.
    let sent = Vec::from_iter((0..2100).map(bind));
    rig.org.wait_for_metric("queue_depth", 1024);
    rig.org.bind(1).refused(503, "unavailable");
    rig.machine.end("stalling-syncs");
    let taken = sent.iter().map(head_of).filter(|head| head.contains("AUTHORIZED")).count();
    assert!(taken > 1024, "{taken}");
    assert_eq!(rig.org.usage(), (taken as i64, 4242));
}
