//! A sandbox and a check that start from a setup.

use rustix::process::Signal;

use super::*;

fn started(file: &str, flags: &[&str]) -> Org {
    let server = Server::start(&[&["sandbox", "--setup", file], flags].concat());
    let ready = server.ready.clone();
    Org::new(server, &ready)
}

fn ids_and_keys(org: &Org) -> Value {
    with(org.server.ready.clone(), json!({"url": null, "console_url": null}))
}

#[test]
fn every_start_has_the_same_ids_keys_and_rules_however_the_file_is_saved() {
    let folder = Folder::new();
    let first = started(&saved(&folder, TEAM), &[]);
    assert_eq!(first.agent.api_key, "buyer-test-key");
    // A change of these would break every compose file that names them.
    assert_eq!(first.server.ready["ids"]["envelopes.office"], "env_00b2a5e8d271c858");
    assert_eq!(first.server.ready["keys"]["agents.scout"], "semel_test_agent_scout");

    let from_windows = format!("\u{feff}{}", TEAM.replace('\n', "\r\n"));
    for text in [TEAM, &from_windows] {
        let org = started(&saved(&folder, text), &[]);
        assert_eq!(ids_and_keys(&org), ids_and_keys(&first));
        assert_has_the_teams_rules(&org.agent, &org.agent.holding("semel_test_agent_scout"));
    }
    let grown =
        started(&saved(&folder, format!("[envelopes.first]\namount_minor = 1\n{TEAM}")), &[]);
    assert_eq!(grown.server.ready["ids"]["envelopes.office"], "env_00b2a5e8d271c858");
}

#[test]
fn a_reset_goes_back_to_the_setup_with_its_clock_and_its_faults() {
    let folder = Folder::new();
    let rest = r#"
        [clock]
        start = 2100-01-13T12:00:00Z
        frozen = true
        [faults.first_read]
        when = "before"
        do = "error"
        status = 401
        method = "GET"
        path = "/api/v1/usage"
    "#;
    let org = started(&saved(&folder, format!("{TEAM}{rest}")), &[]);
    let scout = org.agent.holding("semel_test_agent_scout");
    for _ in 0..2 {
        assert_eq!(org.owner.get("/_sandbox/clock")["now"], "2100-01-13T12:00:00.000Z");
        assert_eq!([(); 2].map(|()| org.agent.get("/api/v1/usage").status), [401, 200]);
        assert_has_the_teams_rules(&org.agent, &scout);
        assert_eq!(org.owner.get("/api/v1/agents").count(), 2);

        org.advance(3600);
        org.set_policy(json!({})).is(200);
        let stranger = org.hire(json!({}));
        let scout_id = org.server.ready["ids"]["agents.scout"].as_str().unwrap();
        org.owner.post(&format!("/api/v1/agents/{scout_id}/revoke"), json!({})).is(200);
        org.owner.post("/_sandbox/reset", json!({})).is(200);
        stranger.bind(1).refused(401, "unauthorized");
    }
}

#[test]
fn a_kept_file_goes_on_under_its_own_setup_and_refuses_another() {
    let folder = Folder::new();
    let (file, db) = (saved(&folder, TEAM), folder.file("sandbox.db"));
    let org = started(&file, &["--db", &db]);
    org.bind(5).authorized();
    org.server.end(Signal::TERM);
    let org = started(&file, &["--db", &db]);
    assert_eq!(org.usage(), (5, 0));
    org.server.end(Signal::TERM);
    saved(&folder, TEAM.replace("25000", "26000"));
    run(&["sandbox", "--setup", &file, "--db", &db, "--listen=127.0.0.1:0"]).complains("setup");
}

#[test]
fn a_webhook_has_the_files_secret_and_one_off_loopback_is_left_out() {
    let (folder, receiver) = (Folder::new(), Receiver::start());
    let secret = format!("whsec_{}", "A".repeat(32));
    let text = format!(
        "[webhooks.local]\nurl = '{}'\nsecret = '{secret}'\n\
         [webhooks.real]\nurl = 'https://books.example.test/hook'\n",
        receiver.url
    );
    let org = started(&saved(&folder, text), &[]);
    assert_eq!(org.owner.get("/api/v1/webhooks").column("url"), [receiver.url.as_str()]);
    org.bind(5).authorized();
    assert!(receiver.next().is_signed_with(&secret));
}

#[test]
fn each_run_of_a_check_starts_from_the_setup() {
    let folder = Folder::new();
    let ready = started(&saved(&folder, TEAM), &[]).server.ready.clone();
    // The envelope has room for two of these, so a third run in one organization would be denied.
    let program = format!(
        r#"curl -sf --retry 3 --retry-all-errors --retry-delay 0 "$SEMEL_URL/api/v1/authorize" \
             -H 'Authorization: Bearer buyer-test-key' -H 'Idempotency-Key: order-1001' \
             --json '{{"mode": "binding", "amount_minor": 10000, "merchant": "M",
                      "envelope_id": {}}}' |
           grep '"decision":"AUTHORIZED"' | grep -q {}"#,
        ready["ids"]["envelopes.office"], ready["agent_id"]
    );
    let only = "--only=unavailable,gateway_error,lost_response,restart";
    let setup = format!("--setup={}", folder.file("setup.toml"));
    let ran = run(&["check", &setup, only, "--json", "--jobs=2", "--", "sh", "-c", &program]);
    let report = ran.exits(0).json();
    assert_eq!(column(&report["runs"], "result"), ["passed"; 4]);
    assert_eq!(column(&report["clean_run_effects"], "count"), ["1"], "the envelope is no effect");
}

#[test]
fn the_library_starts_from_the_same_file() {
    let folder = Folder::new();
    let file = saved(&folder, TEAM);
    let sandbox = semel::Sandbox::with_setup(&file).unwrap();
    assert_eq!(sandbox.id_of("envelopes.office"), Some("env_00b2a5e8d271c858"));
    let client = |table| Client::new(sandbox.url(), sandbox.key_of(table).unwrap());
    assert_has_the_teams_rules(&client("agents.buyer"), &client("agents.scout"));
}
