//! What keeps the check from real money, and secrets from its reports.

use super::{FEW, assert_doubts, charge, check};
use crate::check::script::{self, step};
use crate::support::*;

#[test]
fn a_live_credential_stops_the_check_before_anything_is_sent_on() {
    let mock = Mock::with_new_ids();
    let live = charge("order-1001").header("authorization", "Bearer sk_live_abc123");
    let ran = check(&mock.url, &[live], &[]);
    assert!(!ran.stdout.contains("abc123") && ran.json()["runs"].as_array().unwrap().len() == 1);
    assert_doubts(ran, "live_credential", "It was not sent on.");
    assert_eq!(mock.connections(), 0);
}

#[test]
fn an_upstream_off_loopback_is_refused_before_any_connection_unless_it_is_allowed() {
    let mock = Mock::with_new_ids();
    let steps = [charge("order-1001")];
    check(&mock.url_off_loopback(), &steps, &FEW).exits(2).complains("needs --allow-remote");
    assert_eq!(mock.connections(), 0);
    check(&mock.url_off_loopback(), &steps, &["--only=restart", "--allow-remote"]).exits(0);
}

#[test]
fn no_secret_reaches_any_report_or_saved_history() {
    let folder = Folder::new();
    let mock = Mock::answering(|_| json_response(200, json!({"id": "pi_1_secret_SECRET1"})));
    let body =
        json!({"card": {"number": "4242424242424242"}, "password": "SECRET2", "n": "{attempt}"});
    let pay = step("POST /pay/SECRET3-cookie?token=SECRET4", body).key("SECRET5-key-{attempt}");
    let steps = [pay.header("cookie", "a=SECRET3-cookie").header("x-api-key", "SECRET5-key")];
    // The script is in the environment, so this prints every secret, and fails the second time.
    let verify = format!(
        "mkdir {} 2>/dev/null || ! echo $SCRIPT $SEMEL_OWNER_KEY # password=SECRET6",
        folder.file("$SEMEL_JSON")
    );
    let upstream = format!("PAY={}", mock.url);
    let junit = folder.file("junit.xml");
    let save = format!("--save-histories={}", folder.file(""));
    let only = "--only=lost_response";
    let options = ["--upstream", &upstream, only, "--verify", &verify, "--junit", &junit, &save];
    for json in ["true", "false"] {
        let ran = Ran::of(script::command(&steps, &options).env("SEMEL_JSON", json)).exits(1);
        let files = ["junit.xml", "clean.jsonl", "lost_response@1.jsonl"];
        let files = files.map(|name| std::fs::read_to_string(folder.file(name)).unwrap());
        let shown = ran.stdout + &ran.stderr + &files.concat();
        assert!(shown.contains("duplicate_effect") && shown.contains("x-api-key"), "{shown}");
        for secret in ["SECRET", "4242424242424242", "semel_test_", "_sk_"] {
            assert!(!shown.contains(secret), "{secret} is in {shown}");
        }
    }
}
