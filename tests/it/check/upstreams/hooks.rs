//! `--before` and `--verify`.

use super::{assert_doubts, charge, check};
use crate::check::{failures, script};
use crate::support::*;

#[test]
fn before_and_verify_run_around_each_run_with_its_variables() {
    let folder = Folder::new();
    let log = folder.file("log");
    let before = format!(r#"echo "before $PAY $SEMEL_RUN_ID" >> {log}"#);
    let verify = format!(r#"echo "verify $PAY $SEMEL_RUN_ID" >> {log}"#);
    let options = ["--only", "restart", "--before", &before, "--verify", &verify];
    check("stub", &[charge("order-1001")], &options).exits(0);
    let log = std::fs::read_to_string(log).unwrap();
    let (words, values): (Vec<_>, Vec<_>) = log.lines().map(|l| l.split_once(' ').unwrap()).unzip();
    assert_eq!(words, ["before", "verify", "before", "verify"]);
    assert!(values[0].starts_with("http://127.0.0.1:") && values[0].contains(" run_"), "{log}");
    assert!(values[0] == values[1] && values[1] != values[2] && values[2] == values[3], "{log}");
}

#[test]
fn what_before_and_verify_send_meets_no_fault_and_is_not_counted() {
    let hook = format!("SCRIPT='{}' {}", json!([charge("{attempt}")]), script::in_shell());
    let mock = Mock::with_new_ids();
    let options = ["--only", "lost_response", "--before", &hook, "--verify", &hook];
    let report = check(&mock.url, &[charge("order-1001")], &options).exits(0).json();
    assert_eq!((report["runs"].as_array().unwrap().len(), mock.requests().len()), (1, 6));
}

#[test]
fn a_failing_verify_fails_the_run_with_its_output_and_a_failing_before_shows_nothing() {
    let folder = Folder::new();
    let verify = format!("mkdir {} 2>/dev/null || ! echo two rows", folder.file("first"));
    let ran = check("stub", &[charge("order-1001")], &["--only=lost_always", "--verify", &verify]);
    assert_eq!(failures(&ran), ["lost_always:verify_failed"]);
    assert!(ran.exits(1).json()["runs"][0]["output"].as_str().unwrap().ends_with("two rows"));

    let mock = Mock::with_new_ids();
    let ran = check(&mock.url, &[charge("order-1001")], &["--before", "exit 7"]);
    assert_doubts(ran, "before_failed", "7");
    assert_eq!(mock.connections(), 0);
}
