//! `--app` and `--worker`.

use super::{check, client, failures, results};
use crate::support::*;

const FEW: [&str; 3] = ["--settle=0.5", "--only", "lost_response,restart,two_copies,run_again"];

fn check_with(flag: &str, service: &str, trigger: &str, options: &[&str]) -> Ran {
    check(trigger, &[&[flag, &client::in_shell(service)], options].concat())
}

#[test]
fn an_app_is_killed_and_copied_with_its_trigger() {
    check_with("--app", "serve", "click", &FEW).exits(0);
    let failed = ["restart:duplicate_effect", "two_copies:duplicate_effect"];
    assert_eq!(failures(&check_with("--app", "serve:keeps_keys_in_memory", "click", &FEW)), failed);
}

#[test]
fn a_worker_is_waited_for_though_it_starts_later_than_the_traffic_settles() {
    let worker = |role| format!("sleep 1; {}", client::in_shell(role));
    let options = ["--settle=0.5", "--only=restart,run_again"];
    let check = |role| check("enqueue", &[&options[..], &["--worker", &worker(role)]].concat());
    check("work").exits(0);
    let failed = ["restart:duplicate_effect", "run_again:duplicate_effect"];
    assert_eq!(failures(&check("work:forgets_its_key")), failed);
}

#[test]
fn a_worker_whose_retry_may_still_come_has_neither_passed_nor_lost_its_work() {
    for (worker, scenario) in [
        ("work:waits_a_minute", "lost_response"),
        ("work:waits_a_minute", "unavailable"),
        ("work:waits_a_minute_later", "lost_always"),
    ] {
        let ran = check_with("--worker", worker, "enqueue", &["--settle=0.5", "--only", scenario]);
        assert!(results(&ran) == ["left_open"] && ran.stdout.contains("raise --settle"), "{ran:?}");
        ran.exits(3);
    }
}

#[test]
fn a_trigger_that_stops_waiting_has_not_shown_that_the_work_was_given_up() {
    // Each run of the trigger has its job taken by a new thread of the worker, or of the app.
    let job = r#""$SEMEL_RUN_DIR/job""#;
    let worker = client::in_shell("bind:waits_a_minute");
    let worker = format!(
        "while :; do rm {job} 2>/dev/null && ({worker} && touch {job}-done &); sleep 0.05; done"
    );
    let app = format!("({worker}) & {}", client::in_shell("serve"));
    // The trigger's own timeout ends long after the fault, or as soon after it as a give-up would.
    for (flag, service, tenths, settle) in [
        ("--worker", &worker, 50, "--settle=0.3"),
        ("--worker", &worker, 20, "--settle=3"),
        ("--app", &app, 20, "--settle=3"),
    ] {
        let trigger = format!(
            "touch {job}; for _ in $(seq {tenths}); do [ -e {job}-done ] && exit; sleep 0.1; done; \
             false"
        );
        let check = ["check", "--json", "--allow-give-up", "--only=unavailable,lost_response"];
        let rest = ["--jobs=2", settle, flag, service, "--", "sh", "-c", &trigger];
        let ran = run(&[&check[..], &rest].concat());
        assert_eq!(results(&ran), ["left_open"; 2], "{flag} {tenths}");
        assert!(ran.stdout.contains("may only have stopped waiting"), "{ran:?}");
    }
}

#[test]
fn the_pause_covers_both_copies_and_a_triggers_timeout_that_ran_while_a_write_was_held() {
    // Both triggers ask for one job, and only the worker that started last takes it. Its write is
    // held for a second one that never comes, until it times out and waits a minute to retry.
    let pay = client::in_shell("bind:waits_a_minute");
    let worker = format!(
        r#"cd "$SEMEL_RUN_DIR"; echo $$ >last
        while sleep 0.2; do
            [ -e job ] && [ $(cat last) = $$ ] && sleep 2.5 && rm job && ({pay} && touch done &)
        done"#
    );
    let trigger = r#"cd "$SEMEL_RUN_DIR"; touch job
        for _ in $(seq 14); do [ -e done ] && exit; sleep 0.5; done; false"#;
    let check = ["check", "--json", "--allow-give-up", "--faults=two_copies@1", "--settle=3"];
    let ran = run(&[&check[..], &["--worker", &worker, "--", "sh", "-c", trigger]].concat());
    assert_eq!(results(&ran), ["left_open"], "{ran:?}");
}

#[test]
fn an_app_that_dies_of_a_failure_is_started_again_for_the_second_click() {
    let options = ["--settle=0.3", "--only=committed_503", "--allow-give-up"];
    let ran = check_with("--app", "serve:gives_up_on_503", "click", &options).exits(0);
    assert_eq!(results(&ran), ["gave_up_safely"]);
}

#[test]
fn a_kill_after_which_the_port_still_answers_has_tested_nothing() {
    let elsewhere =
        Elsewhere::new(|port| std::net::TcpListener::bind(("127.0.0.1", port)).unwrap());
    let options = ["--settle=0.1", "--only=lost_response,restart", "--app", &elsewhere.app];
    let ran = check("bind", &options).exits(3);
    assert_eq!(results(&ran), ["passed", "not_tested"]);
    assert!(ran.stdout.contains("the kill missed the server"), "{ran:?}");
}

#[test]
fn a_webhook_is_delivered_twice_and_comes_again_after_its_handler_is_killed() {
    let subscribe = client::in_shell("subscribe");
    let options = ["--settle=0.5", "--only=killed_early,webhook_twice", "--before", &subscribe];
    let report = check_with("--app", "serve", "ship", &options).exits(0).json();
    assert_eq!(
        column(&report["runs"], "scenario"),
        ["killed_early", "killed_early", "webhook_twice"]
    );
    let ran = check_with("--app", "serve:forgets_its_key", "ship", &options);
    assert_eq!(failures(&ran), ["webhook_twice:duplicate_effect"]);
}

#[test]
fn each_app_has_its_own_port_and_still_runs_during_verify() {
    let app = client::in_shell("serve");
    let verify = format!("SEMEL_APP_URL=$SEMEL_APP_URL_2 {}", client::in_shell("click"));
    let options = ["--settle=0.1", "--only=unavailable", "--app", &app, "--verify", &verify];
    check_with("--app", "serve", "click", &options).exits(0);
}

#[test]
fn an_app_or_a_worker_that_does_not_start_is_inconclusive_and_shows_its_output() {
    for (flag, command, code, message) in [
        ("--app", "echo oops; exit 7", "app_failed", "--app command exited with status 7"),
        ("--app", "echo oops", "app_failed", "--app command exited with status 0"),
        ("--app", "echo oops; sleep 600", "app_failed", "not listening on its PORT after 2 s"),
        ("--worker", "echo oops; exit 7", "clean_run_failed", "--worker command exited with"),
    ] {
        let report =
            check("enqueue", &[flag, command, "--timeout=2", "--settle=0.1"]).exits(3).json();
        let run = &report["runs"][0];
        assert_eq!(run["findings"][0]["code"], code);
        assert!(run.to_string().contains(message) && run.to_string().contains("\\noops"), "{run}");
    }
}

#[test]
fn a_webhook_that_nobody_answers_twice_is_not_tested() {
    let (_socket, url) = closed_port();
    let subscribe = format!("SEMEL_APP_URL={url} {}", client::in_shell("subscribe"));
    let options = ["--only=webhook_twice", "--settle=0.1", "--before", &subscribe];
    let report = check("ship", &options).exits(3).json();
    assert_eq!(column(&report["runs"][0]["findings"], "code"), ["not_tested"]);
}
