//! Revoking an agent that has very much below it.

use rustix::process::Signal;

use super::*;

const TASKS: i64 = 150;

struct Rig {
    machine: Machine,
    db: String,
    org: Org,
    /// Has a delegation from the agent that is revoked, and this open purchase under it.
    delegate: Org,
    delegated: Answer,
    _folder: Folder,
}

impl Rig {
    /// An agent with many tasks, and an open purchase in each.
    fn start() -> Self {
        let (machine, _folder) = (Machine::new(), Folder::new());
        let (db, ready) = _folder.init();
        let policy = json!({"on_expiry": "release"});
        let org = Org::new(machine.serve(&db), &ready).another(json!({"policy": policy}));
        let make = |kind: &str, more| {
            org.agent.post(kind, with(json!({"name": "n", "amount_minor": 9}), more)).is(201)
        };
        for _ in 0..TASKS {
            let task = make("/api/v1/tasks", json!({}));
            org.bind_with(1, json!({"task_id": task["task_id"]})).authorized();
        }
        let delegate = org.hire(policy);
        let made = make("/api/v1/delegations", json!({"agent_id": delegate.agent_id}));
        let term = json!({"delegated_authority_id": made["delegated_authority_id"]});
        let delegated = delegate.bind_with(1, term).authorized();
        Self { machine, db, org, delegate, delegated, _folder }
    }

    fn revoke(&self) -> std::net::TcpStream {
        self.org.owner.open(&format!("POST /api/v1/agents/{}/revoke", self.org.agent_id), "")
    }

    fn assert_all_ended_once_by_the_owner(&self) {
        let by_owner = "events JOIN credentials c ON c.id = credential_id AND role = 'owner'";
        let events = |kind| count(&self.db, &format!("{by_owner} WHERE type = '{kind}'"));
        let kinds = ["authorization.cancelled", "task.revoked", "delegation.revoked"];
        assert_eq!(kinds.map(events), [TASKS + 1, TASKS, 1]);
        assert_eq!(count(&self.db, "grants WHERE revoked_at IS NULL"), 0);
        assert_eq!([&self.org, &self.delegate].map(Org::usage), [(0, 0); 2]);
        run(&["verify", "--db", &self.db]).exits(0);
    }
}

#[test]
fn other_organizations_write_between_its_steps_and_its_own_writes_come_after_the_last() {
    let rig = Rig::start();
    let other = rig.org.another(json!({}));
    rig.machine.begin("stalling");
    let revoking = rig.revoke();
    rig.machine.wait_for_stall();
    let outcome = format!("POST {}", rig.delegated.path("/outcome"));
    let own = rig.delegate.agent.open(&outcome, r#"{"status": "succeeded"}"#);
    rig.org.wait_for_metric("queue_depth", 1);
    let others = other.agent.fresh().open("POST /api/v1/authorize", &purchase(1).to_string());
    rig.org.wait_for_metric("queue_depth", 2);
    rig.machine.end("stalling");

    assert!(head_of(&revoking).starts_with("HTTP/1.1 200"));
    rig.assert_all_ended_once_by_the_owner();
    assert!(head_of(&own).contains("authorization_not_active"));
    assert!(head_of(&others).contains("AUTHORIZED"));
    let before_it = "events WHERE type IN ('authorization.cancelled', 'task.revoked')
                     AND id < (SELECT max(id) FROM events WHERE type = 'authorization.decided')";
    assert!(count(&rig.db, before_it) <= 200, "it waited for more than two steps");
}

#[test]
fn a_revoking_that_cannot_go_on_holds_back_only_its_own_writes_and_is_finished_after_a_kill() {
    let rig = Rig::start();
    let change = |sql| Connection::open(&rig.db).unwrap().execute_batch(sql).unwrap();
    change(
        "CREATE TRIGGER broken BEFORE DELETE ON revocations BEGIN SELECT raise(FAIL, 'no'); END",
    );
    assert!(head_of(&rig.revoke()).starts_with("HTTP/1.1 503"));
    rig.delegate.bind(1).refused(503, "unavailable");
    rig.org.another(json!({})).bind(1).authorized();
    rig.org.server.end(Signal::KILL);
    assert!(count(&rig.db, "revocations") > 0);
    change("DROP TRIGGER broken");

    let org = rig.org.at(rig.machine.serve(&rig.db));
    org.agent.get("/api/v1/usage").is(401);
    let delegate = Org { agent_id: rig.delegate.agent_id.clone(), ..org.clone() };
    let rig = Rig { org, delegate, ..rig };
    eventually(|| (count(&rig.db, "revocations") == 0).then_some(()));
    rig.assert_all_ended_once_by_the_owner();
}

#[test]
fn revoking_an_agent_takes_as_many_steps_of_sqlite_for_each_thing_at_any_size() {
    let steps = |things: i64| {
        let org = super::lists::traced();
        for _ in 0..things {
            let key = json!({"role": "agent", "agent_id": org.agent_id});
            org.owner.post("/api/v1/credentials", key).is(201);
            org.agent.post("/api/v1/tasks", json!({"name": "n", "amount_minor": 9})).is(201);
            org.bind(1).authorized();
        }
        let revoke = format!("/api/v1/agents/{}/revoke", org.agent_id);
        let queries = super::lists::queries(
            &org,
            |thread| thread == "writer",
            || drop(org.owner.post(&revoke, json!({})).is(200)),
        );
        queries.iter().map(|query| query.steps).sum::<i64>()
    };
    let (few, many) = (steps(20), steps(160));
    assert!(few > 0 && many <= few * 8, "{few} and then {many}");
}
