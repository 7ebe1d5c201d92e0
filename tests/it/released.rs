//! The two promises: a released file opens whole and its keys replay, and a released route stays.
//! `tests/released/record.py` made what these tests read, with the released binary.

use rusqlite::Connection;
use rustix::process::Signal;

use crate::support::*;

const FORMATS: [u32; 2] = [1, 2];

fn recording(format: u32, name: &str) -> String {
    format!("{}/tests/released/format-{format}/{name}", env!("CARGO_MANIFEST_DIR"))
}

fn recorded(format: u32, name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(recording(format, name)).unwrap()).unwrap()
}

fn copy_in(format: u32, folder: &Folder) -> String {
    std::fs::copy(recording(format, "semel.db"), folder.file("semel.db")).unwrap();
    folder.file("semel.db")
}

/// One of the recorded organizations, in a server that has just upgraded the file.
fn upgraded(format: u32, folder: &Folder, name: &str) -> (String, Org) {
    let db = copy_in(format, folder);
    // Its one retry is due only if a test moves the clock, and must then go nowhere.
    Connection::open(&db).unwrap().execute("UPDATE webhook_retries SET due_at = 1e15", []).unwrap();
    let server = Server::start(&["sandbox", "--db", &db]);
    (db, Org::new(server, &recorded(format, "answers.json")["organizations"][name]))
}

fn repeat(org: &Org, request: &Value, body: &str) -> Answer {
    let text = |member: &str| request[member].as_str().unwrap();
    let client = org.server.client(text("api_key"));
    let client = request["key"].as_str().map_or(client.clone(), |key| client.key(key));
    client.send(text("method"), text("path"), body)
}

/// Everything in `old` is in `new`, which may have more members. `changes` may differ.
#[track_caller]
fn assert_kept(old: &Value, new: &Value, changes: &[&str], path: &str) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            for (name, old) in old.iter().filter(|(name, _)| !changes.contains(&name.as_str())) {
                let path = format!("{path}/{name}");
                assert_kept(old, new.get(name).unwrap_or_else(|| panic!("{path}")), changes, &path);
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            old.iter().zip(new).for_each(|(old, new)| assert_kept(old, new, changes, path));
        }
        _ => assert_eq!(old, new, "{path}"),
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_large_file_is_migrated_in_little_more_memory_than_a_small_one() {
    // Long merchants give the migration 40 MB to sort, in few rows.
    let enlarge = "
        WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT ?)
        INSERT INTO authorizations (id, organization_id, agent_id, policy_version, decision, status,
                                    created_at, charged, spent_minor, terms, reasons, missing, merchant)
        SELECT i, organization_id, id, 1, 'DENIED', 'denied', 0, 0, 0, '{}', '[]', '[]',
               hex(zeroblob(2000))
        FROM n, (SELECT * FROM agents LIMIT 1)";
    let [small, large] = [0, 10_000].map(|rows| {
        let folder = Folder::new();
        let db = copy_in(2, &folder);
        assert_eq!(Connection::open(&db).unwrap().execute(enlarge, [rows]), Ok(rows as usize));
        Server::start(&["sandbox", "--db", &db]).peak_mib()
    });
    assert!(large < small + 25, "{small} MiB, and then {large}");
}

#[test]
fn a_released_file_reads_back_whole_replays_every_key_and_is_sound() {
    for format in FORMATS {
        let folder = Folder::new();
        let (db, org) = upgraded(format, &folder, "usual");
        let answers = recorded(format, "answers.json");
        for read in answers["reads"].as_array().unwrap() {
            let old = serde_json::from_str(read["answer"].as_str().unwrap()).unwrap();
            assert_kept(
                &old,
                &repeat(&org, read, "").is(200).json,
                &["next_step"],
                &read.to_string()[..90],
            );
        }
        for write in answers["writes"].as_array().unwrap() {
            let replay = repeat(&org, write, write["body"].as_str().unwrap());
            assert_eq!(
                (json!(replay.status), json!(replay.text)),
                (write["status"].clone(), write["answer"].clone())
            );
            // The key of a task's revocation says nothing of who sent it, so it can only replay.
            let path = write["path"].as_str().unwrap();
            if !(path.contains("/tasks/") && path.ends_with("/revoke")) {
                let changed = repeat(&org, write, r#"{"purpose": "another"}"#);
                assert!(
                    changed.code().starts_with("idempotency_key_reuse"),
                    "{path}: {}",
                    changed.text
                );
            }
        }
        run(&["verify", "--db", &db]).exits(0);
    }
}

#[test]
fn each_recording_has_every_kind_of_row_and_upgrades_to_the_present_schema() {
    for format in FORMATS {
        let (old, new) = (Folder::new(), Folder::new());
        let lines = |db: &str, sql: &str| -> Vec<String> {
            let file = Connection::open(db).unwrap();
            let mut statement = file.prepare(sql).unwrap();
            statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
        };
        let db = copy_in(format, &old);
        for table in lines(&db, "SELECT name FROM sqlite_schema WHERE type = 'table'") {
            // These have rows only while something is under way.
            if ["probe", "revocations"].contains(&&*table) {
                continue;
            }
            assert_ne!(lines(&db, &format!("SELECT 'row' FROM {table}")).len(), 0, "{table}");
        }
        Server::start(&["sandbox", "--db", &db]).end(Signal::TERM);
        let schema = |db: &str| {
            let definitions =
                lines(db, "SELECT sql FROM sqlite_schema WHERE sql NOTNULL ORDER BY name");
            let code = |line: &str| line.split("--").next().unwrap().replace(' ', "");
            Vec::from_iter(definitions.iter().map(|sql| String::from_iter(sql.lines().map(code))))
        };
        assert_eq!(schema(&db), schema(&new.init().0));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_kill_while_the_upgrade_is_only_in_the_log_leaves_a_file_that_opens() {
    for format in FORMATS {
        let (machine, folder) = (Machine::new(), Folder::new());
        let db = copy_in(format, &folder);
        machine.begin("failing-writes");
        let arguments = ["sandbox", "--db", &db, "--json", "--listen=127.0.0.1:0"];
        Server::of(&mut machine.semel(&arguments)).end(Signal::KILL);
        run(&["verify", "--db", &db]).exits(0);
    }
}

#[test]
fn a_released_backup_is_verified_untouched_and_can_be_restored() {
    for format in FORMATS {
        let folder = Folder::new();
        let (backup, db) = (copy_in(format, &folder), folder.file("restored.db"));
        let before = std::fs::read(&backup).unwrap();
        run(&["verify", "--db", &backup]).exits(0);
        run(&["serve", "--db", &backup, "--listen=127.0.0.1:0"]).complains("sandbox's file");
        run(&["restore", &backup, "--db", &db]).exits(0);
        assert!(std::fs::read(&backup).unwrap() == before);
        let answers = recorded(format, "answers.json");
        let org =
            Org::new(Server::start(&["sandbox", "--db", &db]), &answers["organizations"]["usual"]);
        let write = &answers["writes"][0];
        assert_eq!(repeat(&org, write, write["body"].as_str().unwrap()).text, write["answer"]);
    }
}

#[test]
fn what_was_open_goes_on_after_the_upgrade() {
    for format in FORMATS {
        let folder = Folder::new();
        let (db, org) = upgraded(format, &folder, "usual");
        org.set_policy(json!({"on_split": "require_approval"})).is(200);
        org.bind_with(30_000, json!({"merchant": "Failing"})).authorized();
        let third = org
            .bind_with(1, json!({"merchant": "Split"}))
            .decided("APPROVAL_REQUIRED", &["split_amount"]);
        assert_eq!(third["reasons"][0]["earlier_minor"], 60_000);
        assert_eq!(org.bind_with(18, json!({"merchant": null})).authorized()["merchant"], "Acme");
        let listed = org.agent.get("/api/v1/authorizations?status=active");
        for id in listed.column("authorization_id") {
            org.agent
                .post(&format!("/authorizations/{id}/outcome"), json!({"status": "failed"}))
                .is(200);
        }
        // The one with a proof stays reserved until that expires.
        assert_eq!(org.usage(), (14, 1500 + 10 + 12 + 9));
        run(&["verify", "--db", &db]).exits(0);
    }
}

#[test]
fn a_format_2_file_keeps_its_policies_and_gains_late_reports_and_splits_without_approvals() {
    let folder = Folder::new();
    let (db, org) = upgraded(2, &folder, "team");
    let policy = &org.owner.get(&format!("/api/v1/agents/{}", org.agent_id))["policy"];
    assert_eq!(policy["on_expiry"], "release");
    let unreported = org.agent.get("/api/v1/authorizations?unreported=true");
    assert_eq!(unreported.column("idempotency_key"), ["cancelled-by-owner", "expired-unreported"]);
    let (reserved, spent) = org.usage();
    for id in unreported.column("authorization_id") {
        let late = json!({"status": "succeeded", "late": true});
        org.agent.post(&format!("/authorizations/{id}/outcome"), late).is(200);
    }
    assert_eq!(org.usage(), (reserved, spent + 24 + 21));
    org.bind_with(500, json!({"merchant": "Dell"})).authorized();
    run(&["verify", "--db", &db]).exits(0);
}

#[test]
fn rows_that_format_1_accepted_and_could_not_read_work_after_the_upgrade() {
    let folder = Folder::new();
    let (db, org) = upgraded(1, &folder, "odd_members");
    let odd = r#"{"$serde_json::private::RawValue":1}"#;
    let listed = org.owner.get("/api/v1/authorizations").is(200).text;
    assert_eq!(listed.matches(odd).count(), 2, "{listed}");
    assert!(
        listed.contains(r#""amount_minor":7,"currency":"USD","merchant":"Wrapped""#),
        "{listed}"
    );
    assert!(org.owner.get(ORDERS).is(200).text.contains(odd));
    org.owner.post(&format!("/api/v1/agents/{}/revoke", org.agent_id), json!({})).is(200);
    assert_eq!(org.usage(), (0, 0));
    run(&["verify", "--db", &db]).exits(0);
}

#[test]
fn what_format_1_spent_is_in_the_report_and_its_purchases_can_be_found_and_refunded() {
    let folder = Folder::new();
    let (db, org) = upgraded(1, &folder, "usual");
    let report = org.spending("from=2000-01-01");
    let entries = report["data"].as_array().unwrap().iter();
    let told = entries.map(|entry| {
        json!([entry["day"], entry["kind"], entry["amount_minor"], entry["agent_name"]])
    });
    assert_eq!(
        Value::from_iter(told),
        json!([
            ["2100-01-12", "expiry_charge", 12, "Büyer"],
            ["2100-01-13", "reconciliation", 10, "First agent"],
            ["2100-01-13", "outcome", 1500, "First agent"],
            ["2100-01-13", "outcome", 1, "Büyer"],
            ["2100-01-13", "outcome", 9, "First agent"],
        ])
    );

    let find = |query: &str| org.owner.get(&format!("/api/v1/authorizations?{query}"));
    let envelope = &org.owner.get("/api/v1/envelopes").column("envelope_id")[0];
    let in_envelope = find(&format!("envelope_id={envelope}"));
    assert_eq!(in_envelope.column("amount_minor"), ["16", "1999", "12"]);
    let at_dell = find("merchant=DELL");
    for (shown, action) in at_dell["data"].as_array().unwrap().iter().zip(["reject", "approve"]) {
        assert_eq!(column(&shown["rulings"], "action"), [action]);
        assert_eq!(column(&shown["held_reasons"], "code"), ["approval_threshold"]);
    }
    let writes = recorded(1, "answers.json")["writes"].clone();
    let sent_to_dell = |write: &&Value| write["body"].as_str().unwrap().contains("Dell");
    let keys = writes.as_array().unwrap().iter().rev().filter(sent_to_dell).cloned().collect();
    assert_eq!(at_dell.column("idempotency_key"), column(&keys, "key"));

    let paid = &in_envelope.column("authorization_id")[1];
    org.refund(&org.owner.get(&format!("/api/v1/authorizations/{paid}")), 1500).is(201);
    run(&["verify", "--db", &db]).exits(0);
}

#[test]
fn a_damaged_event_in_format_1_loses_no_money_from_the_entries() {
    let folder = Folder::new();
    let db = copy_in(1, &folder);
    let damage = "UPDATE events SET data = '{oops' WHERE type = 'authorization.consumed';
                  DELETE FROM webhook_retries";
    Connection::open(&db).unwrap().execute_batch(damage).unwrap();
    let usual = &recorded(1, "answers.json")["organizations"]["usual"];
    let org = Org::new(Server::start(&["sandbox", "--db", &db]), usual);
    let sums = org.spending("from=2000-01-01&group_by=agent");
    assert_eq!(sums.column("amount_minor"), ["1519", "13"]);
}

#[test]
fn totals_that_format_1_mixed_are_parted_by_currency() {
    let folder = Folder::new();
    let (db, org) = upgraded(1, &folder, "two_currencies");
    assert_eq!(org.usage(), (70, 0));
    org.set_policy(json!({})).is(200);
    let today = &org.agent.get("/api/v1/usage")["limits"][0];
    assert_eq!((org.usage(), &today["spent_minor"]), ((300, 9000), &json!(5000)));
    org.advance(900);
    assert_eq!(org.usage(), (0, 9000));
    run(&["verify", "--db", &db]).exits(0);
}

/// Every fact of an OpenAPI document that a program can depend on, each as a line. References are
/// followed, so that a member counts wherever it is declared.
fn facts(document: &Value, value: &Value, path: &str, found: &mut Vec<String>) {
    const PROSE: [&str; 6] =
        ["description", "summary", "example", "examples", "tags", "x-fixed-by"];
    let Some(members) = value.as_object() else { return found.push(format!("{path} = {value}")) };
    found.push(path.to_owned());
    for (name, member) in members {
        match (name.as_str(), member) {
            _ if path.ends_with("/properties") => {
                facts(document, member, &format!("{path}/{name}"), found)
            }
            (name, _) if PROSE.contains(&name) || name == "const" => {}
            ("$ref", Value::String(target)) => {
                facts(document, document.pointer(&target[1..]).unwrap(), path, found);
            }
            ("allOf", Value::Array(parts)) => {
                parts.iter().for_each(|part| facts(document, part, path, found))
            }
            (_, Value::Array(items)) => {
                for item in items {
                    let label = item["name"].as_str().unwrap_or_default();
                    facts(document, item, &format!("{path}/{name}/{label}"), found);
                }
            }
            _ => facts(document, member, &format!("{path}/{name}"), found),
        }
    }
}

/// What `CHANGELOG.md` says has gone, and bounds that are wider now, each as the end of a fact.
const WITHDRAWN: [&str; 6] = [
    "/status/oneOf//minimum = 429",
    "/status/oneOf//maximum = 504",
    r#"/on_expiry/default = "release""#,
    "/outcome/post/requestBody/content/application/json/schema/additionalProperties = true",
    r#"/code/enum/ = "amount_exceeds_authorization""#,
    r#"/code/enum/ = "storage_quota_reached""#,
];

#[test]
fn every_route_and_member_of_a_released_openapi_document_is_still_there() {
    let facts_in = |document: Value| {
        let mut found = Vec::new();
        facts(&document, &document["paths"], "", &mut found);
        std::collections::BTreeSet::from_iter(found)
    };
    let present = facts_in(run(&["openapi"]).json());
    for released in FORMATS.map(|format| facts_in(recorded(format, "openapi.json"))) {
        assert!(released.contains(r#"//api/v1/authorize/post/operationId = "authorize""#));
        let is_lost = |fact: &&String| !WITHDRAWN.iter().any(|end| fact.ends_with(end));
        assert_eq!(Vec::from_iter(released.difference(&present).filter(is_lost)), [""; 0]);
        let is_new_demand = |fact: &&String| {
            let demanded_of = fact.split_once("/required/").map(|(schema, _)| schema);
            fact.contains("/requestBody/") && demanded_of.is_some_and(|of| released.contains(of))
        };
        assert_eq!(Vec::from_iter(present.difference(&released).filter(is_new_demand)), [""; 0]);
    }
}
