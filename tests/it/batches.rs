//! Writes that share a commit also share the writer's cache. Each must see what those before it did.

#![cfg(target_os = "linux")]

use std::io::Read;

use crate::support::*;

struct Rig {
    machine: Machine,
    db: String,
    org: Org,
    _folder: Folder,
}

type Write = (Client, String, Value);

impl Rig {
    fn start(policy: Value) -> Self {
        let (machine, _folder) = (Machine::new(), Folder::new());
        let db = _folder.file("semel.db");
        let arguments = ["sandbox", "--db", &db, "--json", "--listen=127.0.0.1:0"];
        let server = Server::of(&mut machine.semel(&arguments));
        let ready = server.ready.clone();
        let org = Org::new(server, &ready).another(json!({"policy": policy}));
        org.owner.post("/_sandbox/clock", json!({"frozen": true})).is(200);
        Self { machine, db, org, _folder }
    }

    /// Queues the writes in this order while the writer waits for the disk, and gives their answers.
    fn together(&self, writes: &[Write]) -> Vec<Value> {
        self.machine.begin("stalling");
        let _first = self.org.admin.open("POST /admin/organizations", "{}");
        self.machine.wait_for_stall();
        let depth = || self.org.metric("queue_depth");
        let sent = Vec::from_iter(writes.iter().map(|(client, line, body)| {
            let before = depth();
            let connection = client.fresh().open(line, &body.to_string());
            eventually(|| (depth() > before).then_some(()));
            connection
        }));
        self.machine.end("stalling");
        let answer = |mut connection: std::net::TcpStream| {
            let mut text = String::new();
            connection.read_to_string(&mut text).unwrap();
            serde_json::from_str(text.split_once("\r\n\r\n").unwrap().1).unwrap()
        };
        sent.into_iter().map(answer).collect()
    }

    fn bind(&self, amount_minor: i64, terms: Value) -> Write {
        let body = with(purchase(amount_minor), terms);
        (self.org.agent.clone(), format!("POST {AUTHORIZE}"), body)
    }

    fn by_owner(&self, line: String, body: Value) -> Write {
        (self.org.owner.clone(), line, body)
    }
}

/// Its decision, or its error's code, or nothing.
fn result(answer: &Value) -> &str {
    answer["decision"].as_str().or(answer["error"]["code"].as_str()).unwrap_or_default()
}

#[test]
fn a_write_sees_the_totals_the_policy_and_the_keys_as_its_batch_has_left_them() {
    let rig = Rig::start(json!({"limits": [{"period": "day", "amount_minor": 100}]}));
    let (org, agent) = (&rig.org, format!("/api/v1/agents/{}", rig.org.agent_id));
    let open = org.bind(40);
    let overflowing = json!({"status": "succeeded", "amount_minor": (1_i64 << 53) - 1});
    let (writes, expected): (Vec<_>, Vec<_>) = [
        (rig.bind(60, json!({"ttl_seconds": 5})), "AUTHORIZED"),
        (rig.bind(1, json!({})), "DENIED"),
        (
            (org.agent.clone(), format!("POST {}", open.path("/outcome")), overflowing),
            "invalid_request",
        ),
        (rig.by_owner(format!("POST {}", open.path("/cancel")), json!({})), "AUTHORIZED"),
        (rig.bind(40, json!({})), "AUTHORIZED"),
        (rig.by_owner("POST /_sandbox/clock".into(), json!({"advance_seconds": 5})), ""),
        (rig.bind(61, json!({})), "DENIED"),
        (rig.bind(50, json!({})), "AUTHORIZED"),
        (rig.by_owner(format!("PATCH {agent}/policy"), json!({"max_amount_minor": 4})), ""),
        (rig.bind(5, json!({})), "DENIED"),
        (rig.bind(4, json!({})), "AUTHORIZED"),
        (rig.by_owner(format!("POST {agent}/revoke"), json!({})), ""),
        (rig.bind(1, json!({})), "unauthorized"),
    ]
    .into_iter()
    .unzip();
    assert_eq!(Vec::from_iter(rig.together(&writes).iter().map(result)), expected);
    assert_eq!(org.usage(), (0, 0));
    run(&["verify", "--db", &rig.db]).exits(0);
}

/// One organization gets each write alone, and the other gets them together.
#[test]
fn seeded_writes_have_the_same_results_in_one_batch_as_one_by_one() {
    let limits = json!([{"period": "total", "amount_minor": 3000}]);
    let policy =
        json!({"limits": limits, "approval_above_minor": 250, "on_split": "require_approval"});
    let [alone, batched] = [1, 15].map(|batch| {
        let (rig, mut random) = (Rig::start(policy.clone()), fastrand::Rng::with_seed(15));
        let writes = Vec::from_iter((0..90).map(|_| {
            let amount_minor = random.i64(1..120);
            let terms =
                json!({"merchant": random.u8(0..3).to_string(), "ttl_seconds": random.i64(1..9)});
            match random.u8(0..10) {
                0 => rig.by_owner("POST /_sandbox/clock".into(), json!({"advance_seconds": 2})),
                1 | 2 => {
                    let (agent, _, body) = rig.bind(amount_minor, terms);
                    (agent, "POST /api/v1/agent/transactions".into(), body)
                }
                _ => rig.bind(amount_minor, terms),
            }
        }));
        let answers = Vec::from_iter(writes.chunks(batch).flat_map(|some| rig.together(some)));
        run(&["verify", "--db", &rig.db]).exits(0);
        let results = answers
            .iter()
            .map(|answer| format!("{} {}", result(answer), answer["reasons"][0]["earlier_minor"]));
        let signals = rig.org.owner.get("/api/v1/signals")["data"].as_array().unwrap().clone();
        let members =
            signals.iter().map(|signal| signal["authorization_ids"].as_array().unwrap().len());
        (Vec::from_iter(results), Vec::from_iter(members), rig.org.usage())
    });
    assert_eq!(alone, batched);
    assert!(alone.1.len() == 3 && alone.2.1 > 0, "{alone:?}");
}

#[test]
fn a_write_behind_a_suspension_in_its_batch_is_refused() {
    let rig = Rig::start(json!({}));
    let suspend = format!("POST {}", rig.org.admin_path("/suspend"));
    let bind = || rig.bind(1, json!({}));
    let answers = rig.together(&[bind(), (rig.org.admin.clone(), suspend, json!({})), bind()]);
    assert_eq!(
        Vec::from_iter(answers.iter().map(result)),
        ["AUTHORIZED", "", "organization_suspended"]
    );
}
