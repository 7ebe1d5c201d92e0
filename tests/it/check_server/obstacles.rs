//! Whatever keeps the check from seeing makes it inconclusive, and never a pass or an accusation.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use rustix::process::{Pid, Signal, kill_process};

use super::{ORDER, check_server, findings, infer, shop};
use crate::support::*;

/// The only finding of an inconclusive check, and its message.
fn doubt(url: &str, options: &[&str]) -> (String, String) {
    let ran = check_server(url, &[&ORDER, options, &["--json", "--patience=0.2"]].concat());
    let ran = ran.exits(3);
    let last = ran.json()["runs"].as_array().unwrap().last().unwrap().clone();
    (findings(&ran).join(" "), last["findings"][0]["message"].as_str().unwrap().to_owned())
}

#[test]
fn a_server_that_is_down_or_refuses_the_first_request_is_inconclusive() {
    let (_socket, closed) = closed_port();
    let refusing = Mock::answering(|_| json_response(401, json!({})));
    let limited = Mock::answering(|_| json_response(429, json!({})));
    let silent = Mock::answering(|_| Vec::new());
    for (url, cause) in [
        (&closed, "cannot be reached: Connection refused"),
        (&refusing.url, "the server answered 401"),
        (&limited.url, "the server answered 429"),
        (&silent.url, "gave no answer within 1 s"),
    ] {
        let (found, message) = doubt(url, &["--timeout=1"]);
        assert_eq!(found, "first_requests:doubt:request_failed");
        assert!(message.contains(cause), "{message}");
    }
    assert_eq!(refusing.requests().len(), 1);
}

#[test]
fn an_app_that_does_not_start_shows_its_output() {
    let ran = check_server("/orders", &["--app", "echo oops; exit 7"]).exits(3);
    assert!(
        ran.stdout.contains("exited with status 7") && ran.stdout.contains("| oops"),
        "{ran:?}"
    );
}

#[test]
fn answers_that_cannot_tell_effects_apart_are_inconclusive() {
    let bodies: [fn(&Received) -> Value; 4] = [
        |_| json!({"ok": true}),
        |request| json!({"id": format!("order-{}", request.header("idempotency-key").unwrap())}),
        |_| json!({"meta": {"requestId": new_key()}, "created_at": fastrand::u64(..)}),
        |_| json!({"when": format!("2026-01-01T12:00:00.{}Z", fastrand::u32(..))}),
    ];
    for body in bodies {
        let mock = Mock::answering(move |request| json_response(200, body(request)));
        assert_eq!(doubt(&mock.url, &[]).0, "first_requests:doubt:effects_unknown");
    }
}

#[test]
fn a_count_that_does_not_follow_the_requests_is_inconclusive() {
    let mock = Mock::with_new_ids();
    let squares = r#"cd "$SEMEL_RUN_DIR"; echo >> n; n=$(wc -l < n); echo $((n * n))"#;
    for (count, cause) in [
        ("echo 5", "did not raise the count"),
        ("echo five", "must print one whole number"),
        ("echo 1; exit 4", "exited with status 4"),
        (squares, "raised the count by 3, and another by 5"),
        (&squares.replace("n * n", "100 - n"), "The count fell from 99 to 98"),
    ] {
        let (found, message) = doubt(&mock.url, &["--count", count]);
        assert_eq!(found, "first_requests:doubt:count_failed");
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_server_that_runs_out_of_stock_is_not_accused_of_a_stuck_key() {
    let sold = AtomicUsize::new(0);
    let mock = Mock::answering(move |_| match sold.fetch_add(1, SeqCst) {
        id @ ..7 => json_response(201, json!({"id": id})),
        _ => json_response(409, json!({})),
    });
    assert_eq!(doubt(&mock.url, &["--only=hang_up"]).0, "hang_up:doubt:request_failed");
}

#[test]
fn another_caller_who_is_refused_anyway_proves_nothing() {
    let mock = Mock::answering(|request| match request.header("authorization") {
        Some("A") => json_response(201, json!({"id": new_key()})),
        _ => json_response(401, json!({})),
    });
    let (found, message) =
        doubt(&mock.url, &["--only=other_caller", "--other-caller=Authorization: B"]);
    assert_eq!(found, "other_caller:doubt:request_failed");
    assert!(message.contains("from the other caller failed"), "{message}");
}

#[test]
fn a_changed_body_that_is_invalid_anyway_is_not_tested() {
    let options = ["--json", "--only=repeat,changed_body", "--changed={}"];
    let report = infer("compares_nothing", &options).exits(3).json();
    assert_eq!(column(&report["runs"], "scenario"), ["repeat"]);
    assert!(report["not_tested"][1]["reason"].to_string().contains("no second body"), "{report}");
}

#[test]
fn an_effect_that_comes_after_its_answer_is_waited_for() {
    let folder = Folder::new();
    let file = folder.file("effects");
    let effects = std::sync::Arc::new(std::fs::File::create(&file).unwrap());
    let mock = Mock::answering(move |_| {
        let effects = effects.clone();
        std::thread::spawn(move || {
            std::thread::sleep(std::time::Duration::from_millis(150));
            std::io::Write::write_all(&mut &*effects, b"\n").unwrap();
        });
        json_response(202, json!({}))
    });
    let options = ["--json", "--only=repeat", "--count", &format!("wc -l < '{file}'")];
    let ran = check_server(&mock.url, &options).exits(1);
    assert_eq!(findings(&ran), ["repeat:error:duplicate_effect"]);
}

#[test]
fn a_count_that_stops_rising_is_no_pass() {
    let mock = Mock::answering(|_| json_response(200, json!({})));
    let stops = r#"cd "$SEMEL_RUN_DIR"; echo >> n; head -n 4 n | wc -l"#;
    let found = doubt(&mock.url, &["--only=repeat", "--count", stops]).0;
    assert_eq!(found, "repeat:doubt:request_failed");
}

#[test]
fn an_interrupt_ends_the_wait_for_an_answer() {
    let mock = Mock::answering(|_| Vec::new());
    let mut check = semel(&["check-server", &mock.url, "--timeout=3600"]).spawn().unwrap();
    eventually(|| mock.requests().pop());
    kill_process(Pid::from_child(&check), Signal::INT).unwrap();
    assert_eq!(eventually(|| check.try_wait().unwrap()).code(), Some(130));
}

#[test]
fn a_rate_limit_is_waited_out_and_not_taken_for_an_answer() {
    let options = ["--strict", "--only=repeat,changed_body,long_keys"];
    infer("limits_every_other_request", &options).exits(0);
}

#[test]
fn an_effect_that_no_request_explains_is_no_pass() {
    let mock = Mock::with_new_ids();
    let jumps = r#"cd "$SEMEL_RUN_DIR"; echo >> n; n=$(wc -l < n); echo $((n > 4 ? n * 2 : n))"#;
    let found = doubt(&mock.url, &["--only=changed_body", "--count", jumps]).0;
    assert_eq!(found, "changed_body:doubt:count_failed");
}

#[test]
fn a_crash_whose_kill_missed_the_server_is_not_tested() {
    struct Shop(std::process::Child);
    impl Drop for Shop {
        fn drop(&mut self) {
            self.0.kill().and_then(|()| self.0.wait()).unwrap();
        }
    }
    let folder = Folder::new();
    let data = folder.file("");
    let count = format!("SEMEL_RUN_DIR='{data}'; {}", shop::COUNT);
    let elsewhere = Elsewhere::new(move |port| {
        let mut shell = std::process::Command::new("sh");
        shell.args([
            "-c",
            &format!("exec env {} >/dev/null", shop::in_shell("keeps_keys_in_memory")),
        ]);
        Shop(shell.env("PORT", port.to_string()).env("SEMEL_RUN_DIR", &data).spawn().unwrap())
    });
    let options = ["--only=crash", "--app", &elsewhere.app, "--count", &count];
    let ran = check_server("/orders", &[&ORDER[..], &options].concat()).exits(3);
    assert!(ran.stdout.contains("the kill missed the server"), "{ran:?}");
}
