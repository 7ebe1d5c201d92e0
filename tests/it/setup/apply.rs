//! `semel apply`, against a server for real use.

use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;

use super::*;

fn in_oslo(org: &Org) -> Org {
    org.another(json!({"time_zone": "Europe/Oslo"}))
}

fn apply(org: &Org, arguments: &[&str]) -> Command {
    let mut command = semel(&[&["apply"], arguments].concat());
    command.env("SEMEL_URL", &org.server.url).env("SEMEL_OWNER_KEY", &org.owner.api_key);
    command
}

fn applied(org: &Org, arguments: &[&str]) -> String {
    Ran::of(&mut apply(org, arguments)).exits(0).stdout
}

fn events(org: &Org) -> Vec<String> {
    org.owner.get("/api/v1/events?limit=1000").column("type")
}

fn shown_key(said: &str, table: &str) -> String {
    let start = format!("{table}: its key, shown only now: ");
    said.lines().find_map(|line| line.strip_prefix(&start)).expect(said).to_owned()
}

#[test]
fn it_brings_a_server_to_the_files_rules_and_a_second_run_changes_nothing() {
    let folder = Folder::new();
    let (org, file) = (in_oslo(&served(&folder, &[]).1), saved(&folder, TEAM));
    let before = events(&org);
    assert!(applied(&org, &[&file, "--dry-run"]).contains("envelopes.office: make"));
    assert_eq!(events(&org), before);

    let said = applied(&org, &[&file]);
    let [buyer, scout, finance] = ["agents.buyer", "agents.scout", "approvers.finance"]
        .map(|table| org.agent.holding(&shown_key(&said, table)));
    assert_has_the_teams_rules(&buyer, &scout);
    finance.get("/api/v1/authorizations").is(200);
    org.agent.holding("buyer-test-key").get("/api/v1/usage").refused(401, "unauthorized");
    assert!(said.contains(r#"left alone: the agent "First agent""#), "{said}");
    org.bind(1).authorized();
    assert!(!said.contains("limits only"));
    let loose =
        saved(&folder, format!("{TEAM}[envelopes.travel]\namount_minor = 5\nagents = ['scout']"));
    let said = applied(&org, &[&loose, "--dry-run"]);
    assert!(
        said.contains("envelopes.travel: no agent's policy names it, so it limits only"),
        "{said}"
    );
    saved(&folder, TEAM);

    let (before, again) = (events(&org), applied(&org, &[&file]));
    assert!(again.contains("already agrees") && !again.contains(&buyer.api_key), "{again}");
    assert_eq!(events(&org), before);
}

#[test]
fn a_change_is_applied_each_time_however_often_it_is_made_and_undone() {
    let folder = Folder::new();
    let org = in_oslo(&served(&folder, &["--allow-private-webhooks"]).1);
    let hook = "[webhooks.w]\nurl = 'http://127.0.0.1:9/'\ntypes = ['agent.paused']";
    let first = format!("{TEAM}{hook}");
    let second = (first.replace("25000", "9").replace("20000", "19999").replace("250\n", "8\n"))
        .replace(r#"["buyer"]"#, r#"["buyer", "scout"]"#)
        .replace("agent.paused", "agent.revoked");
    let as_first = json!([25_000, 1, 20_000, 250, ["agent.paused"]]);
    let as_second = json!([9, 2, 19_999, 8, ["agent.revoked"]]);
    for (text, wanted) in [(&first, &as_first), (&second, &as_second)].repeat(2) {
        applied(&org, &[&saved(&folder, text)]);
        let [envelopes, agents, services, webhooks] =
            ["envelopes", "agents", "services", "webhooks"]
                .map(|list| org.owner.get(&format!("/api/v1/{list}"))["data"].clone());
        let found = json!([
            envelopes[0]["amount_minor"],
            envelopes[0]["agent_ids"].as_array().unwrap().len(),
            agents[1]["policy"]["max_amount_minor"],
            services[0]["amount_minor"],
            webhooks[0]["types"]
        ]);
        assert_eq!(found, *wanted);
    }
}

#[test]
fn what_cannot_be_changed_stops_it_before_any_change() {
    let folder = Folder::new();
    let org = in_oslo(&served(&folder, &[]).1);
    applied(&org, &[&saved(&folder, TEAM)]);
    let before = events(&org);
    for (old, new, line) in [("Europe/Oslo", "Asia/Tokyo", "line 3"), ("month", "week", "line 7")] {
        let file = saved(&folder, TEAM.replace(old, new) + "[agents.new]");
        Ran::of(&mut apply(&org, &[&file])).complains(line);
    }
    assert_eq!(events(&org), before);
}

/// Runs `apply` through a relay that kills it at a request, before or after the server has had
/// that. Says whether it came that far.
fn was_killed_at(org: &Org, file: &str, last: usize, is_sent_on: bool) -> bool {
    let (child, seen) = (Arc::new(Mutex::new(None::<Child>)), AtomicUsize::new(0));
    let (owner, victim) = (org.owner.clone(), child.clone());
    let relay = Mock::answering(move |request| {
        let is_last = seen.fetch_add(1, Ordering::Relaxed) == last;
        let mut client = owner.clone();
        for name in ["idempotency-key", "if-match"] {
            client =
                request.header(name).map_or(client.clone(), |value| client.header(name, value));
        }
        let (method, path) = request.line.split_once(' ').unwrap();
        let answer = (!is_last || is_sent_on).then(|| client.send(method, path, request.text()));
        if is_last {
            victim.lock().as_mut().unwrap().kill().unwrap();
        }
        answer.map_or(Vec::new(), |answer| json_response(answer.status, answer.json))
    });
    let mut command = apply(org, &[file]);
    child.lock().get_or_insert_with(|| {
        command.env("SEMEL_URL", &relay.url).stdout(Stdio::null()).spawn().unwrap()
    });
    !eventually(|| child.lock().as_mut().unwrap().try_wait().unwrap()).success()
}

#[test]
fn killed_at_each_request_and_run_again_it_makes_nothing_twice() {
    let folder = Folder::new();
    let server = served(&folder, &["--allow-private-webhooks"]).1;
    let hook = "[webhooks.w]\nurl = 'http://127.0.0.1:9/'\ntypes = ['agent.paused']";
    let (file, undisturbed) = (saved(&folder, format!("{TEAM}{hook}")), in_oslo(&server));
    applied(&undisturbed, &[&file]);
    let mut kills = 0;
    for (last, is_sent_on) in (0..).flat_map(|last| [(last, false), (last, true)]) {
        let org = in_oslo(&server);
        if !was_killed_at(&org, &file, last, is_sent_on) {
            break;
        }
        applied(&org, &[&file]);
        // Every change is an event.
        assert_eq!(events(&org), events(&undisturbed), "killed at request {last}");
        assert!(applied(&org, &[&file]).contains("already agrees"));
        kills += 1;
    }
    assert_eq!(kills, 2 * (9 + 7), "it has 9 reads and 7 writes");
}

#[test]
fn two_runs_at_once_make_nothing_twice() {
    let folder = Folder::new();
    let (server, file) = (served(&folder, &[]).1, saved(&folder, TEAM));
    let (org, undisturbed) = (in_oslo(&server), in_oslo(&server));
    applied(&undisturbed, &[&file]);
    at_once(4, |_| Ran::of(&mut apply(&org, &[&file])));
    applied(&org, &[&file]);
    assert_eq!(events(&org), events(&undisturbed));
}

#[test]
fn a_check_shows_that_it_makes_nothing_twice() {
    let folder = Folder::new();
    let (server, file) = (served(&folder, &[]).1, saved(&folder, TEAM));
    // Each run takes an organization that no other has had.
    let unused = folder.file("keys");
    std::fs::create_dir(&unused).unwrap();
    (0..30).for_each(|_| {
        std::fs::write(format!("{unused}/{}", in_oslo(&server).owner.api_key), "").unwrap()
    });
    let take = format!("mv {unused}/$(ls {unused} | head -1) $SEMEL_RUN_DIR");
    let program = r#"SEMEL_OWNER_KEY=$(basename $SEMEL_RUN_DIR/org_*) exec "$0" apply "$1""#;
    let upstream = format!("--upstream=SEMEL_URL={}", server.server.url);
    let only = "--only=restart,killed_early,run_again";
    let semel = env!("CARGO_BIN_EXE_semel");
    let ran = run(&[
        "check", &upstream, only, "--json", "--before", &take, "--", "sh", "-c", program, semel,
        &file,
    ]);
    assert_eq!(column(&ran.exits(0).json()["runs"], "result"), ["passed"; 2 * 6 + 1]);
}
