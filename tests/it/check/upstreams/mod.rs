//! `semel check` in front of other APIs.

mod counting;
mod giving_up;
mod hooks;
mod safety;

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use super::script::{self, Step, step};
use super::{failures, results};
use crate::support::*;

const FEW: [&str; 2] = ["--only", "lost_response,restart"];

fn charge(key: &str) -> Step {
    step("POST /v1/charges", json!({"amount": 1999})).key(key)
}

/// Checks the steps with `PAY` at `url`, and reports as JSON.
fn check(url: &str, steps: &[Step], options: &[&str]) -> Ran {
    let upstream = format!("PAY={url}");
    Ran::of(&mut script::command(steps, &[&["--json", "--upstream", &upstream], options].concat()))
}

/// The findings of all its runs.
fn findings(ran: &Ran) -> Value {
    let report = ran.json();
    let runs = report["runs"].as_array().unwrap();
    runs.iter().flat_map(|run| run["findings"].as_array().unwrap().clone()).collect()
}

/// It was inconclusive for this one reason, and held nothing against the program.
#[track_caller]
fn assert_doubts(ran: Ran, code: &str, cause: &str) {
    let findings = findings(&ran.exits(3));
    let grave = findings.as_array().unwrap().iter().filter(|found| found["severity"] != "warning");
    let grave = Value::from_iter(grave.cloned());
    assert!(column(&grave, "code").iter().all(|found| found == code), "{findings}");
    assert!(column(&grave, "message")[0].contains(cause), "{findings}");
}

fn mock_with_a_fixed_id() -> Mock {
    Mock::answering(|_| json_response(200, json!({"id": "ch_1"})))
}

fn mock_that_counts() -> Mock {
    let next = AtomicU64::new(1);
    Mock::answering(move |_| json_response(201, json!({"id": next.fetch_add(1, SeqCst)})))
}

#[test]
fn one_key_passes_every_scenario_and_each_run_reaches_the_upstream_once() {
    let mock = Mock::with_new_ids();
    let report = check(&mock.url, &[charge("order-1001")], &["--jobs", "4"]).exits(0).json();
    assert_eq!(column(&report["runs"], "write"), ["POST /v1/charges #1"; 10]);
    assert_eq!(column(&report["runs"], "upstream"), ["PAY"; 10]);
    let requests = mock.requests();
    let keys = requests.iter().map(|request| request.header("idempotency-key").unwrap());
    assert_eq!((requests.len(), std::collections::HashSet::<_>::from_iter(keys).len()), (11, 11));
}

#[test]
fn a_right_authorization_does_not_hide_a_double_charge_and_one_timeline_shows_both() {
    let steps = [
        step("POST /api/v1/authorize", purchase(1999)).at("SEMEL_URL").key("order-1001"),
        step("POST /v1/charges", json!({"for": "{id}"})).key("{attempt}"),
    ];
    let options = ["--upstream", "PAY=stub", "--only", "lost_response"];
    let report = Ran::of(&mut script::command(&steps, &options)).exits(1).stdout;
    let mut rest = &*report;
    for part in [
        "write 1: POST /api/v1/authorize #1\nwrite 2: POST /v1/charges #1 at PAY\n",
        "lost_response  pass         FAIL: twice",
        "s  POST /api/v1/authorize  key order-1001\n",
        "s  POST /v1/charges at PAY  key ",
        "the answer was lost\n",
        "s  POST /v1/charges at PAY  key ",
        "duplicate_effect: POST /v1/charges at PAY took effect twice",
        "--repeatable 'POST /v1/charges'",
        "Again: semel check --only lost_response --write 2 --upstream 'PAY=stub' -- ",
    ] {
        rest = rest.split_once(part).unwrap_or_else(|| panic!("no {part:?} in:\n{report}")).1;
    }
}

#[test]
fn a_mock_with_a_fixed_id_hides_no_duplicate() {
    let mock = mock_with_a_fixed_id();
    let ran = check(&mock.url, &[charge("{attempt}")], &FEW).exits(1);
    assert_eq!(failures(&ran), ["lost_response:duplicate_effect", "restart:duplicate_effect"]);
}

#[test]
fn a_create_and_a_confirm_of_its_id_pass_whatever_the_ids_look_like() {
    let steps = [
        step("POST /intents", json!({"amount": 1999, "quantity": 2})).key("create-1001"),
        step("POST /intents/{id}/confirm", json!({"intent": "{id}"})).key("confirm-1001"),
    ];
    let mocks = [Mock::with_new_ids(), mock_that_counts(), mock_with_a_fixed_id()];
    for url in mocks.iter().map(|mock| &*mock.url).chain(["stub"]) {
        let ran = check(url, &steps, &FEW).exits(0);
        assert_eq!(ran.json()["runs"][2]["write"], "POST /intents/{id}/confirm #1");
        assert_eq!(findings(&ran), json!([]));
    }
}

#[test]
fn two_equal_payments_that_were_meant_pass_and_a_third_fails() {
    let mock = mock_with_a_fixed_id();
    let options = ["--skip", "timeout,rate_limited", "--jobs", "4"];
    check(&mock.url, &[charge("order-1001"), charge("order-1002")], &options).exits(0);
    let ran = check(&mock.url, &[charge("order-1001"), charge("{process}")], &FEW).exits(1);
    assert_eq!(failures(&ran), ["restart:duplicate_effect"]);
}

#[test]
fn a_body_that_changes_with_each_attempt_hides_no_duplicate() {
    let stamped = step("POST /v1/charges", json!({"amount": 5, "at": "{attempt}"}));
    let ran = check("stub", &[stamped.clone().key("{attempt}")], &FEW);
    assert_eq!(failures(&ran), ["lost_response:duplicate_effect", "restart:duplicate_effect"]);
    let ran = check("stub", &[stamped.key("order-1001")], &["--only", "lost_response"]);
    assert_eq!(failures(&ran), ["lost_response:key_reused"]);
}

#[test]
fn a_value_that_differs_from_run_to_run_is_no_failure_and_is_named() {
    let steps = [step("POST /v1/charges", json!({"amount": 5, "at": "{process}"})).key("1001")];
    let ran = check("stub", &steps, &["--only", "lost_response"]).exits(0);
    assert_eq!(column(&findings(&ran), "code"), ["values_vary"]);
    assert!(ran.stdout.contains("not compared: at of POST /v1/charges at PAY."), "{ran:?}");
}

#[test]
fn without_keys_a_repeated_post_fails_and_a_repeated_put_or_delete_passes() {
    let options = ["--dialect", "none", "--only", "lost_response"];
    let ran = check("stub", &[charge("order-1001")], &options);
    assert_eq!(failures(&ran), ["lost_response:duplicate_effect"]);
    check("stub", &[step("PUT /cart/7", "{}"), step("DELETE /cart/7", "")], &options).exits(0);
}

#[test]
fn a_route_that_is_safe_to_repeat_can_be_marked() {
    let steps = [step("POST /oauth/token", ""), charge("order-1001")];
    let ran = check("stub", &steps, &FEW).exits(1);
    assert!(ran.stdout.contains("--repeatable 'POST /oauth/token'"), "{ran:?}");
    let options = [&FEW[..], &["--repeatable", "POST /oauth/token"]].concat();
    check("stub", &steps, &options).exits(0);
    assert_doubts(check("stub", &steps[..1], &options), "no_traffic", "marked as repeatable");
}

#[test]
fn each_upstream_has_its_own_dialect_and_one_that_is_never_called_is_no_pass() {
    let options = ["--upstream", "SHIP=stub", "--dialect=ietf", "--dialect=none", "--only=restart"];
    let steps = [charge("order-1001"), charge("order-1001").at("SHIP")];
    let report = check("stub", &steps, &options).exits(1).json();
    assert_eq!(column(&report["runs"], "verdict"), ["pass", "fail"]);
    assert_doubts(check("stub", &steps[..1], &options), "no_traffic", "sent to SHIP");
}

#[test]
fn an_upstream_that_is_down_slow_or_not_http_is_inconclusive() {
    let (_socket, down) = closed_port();
    let not_http = Mock::answering(|_| b"-ERR unknown command\r\n".to_vec());
    let silent = Mock::answering(|_| Vec::new());
    for (url, cause) in [
        (&down, "cannot be reached"),
        (&not_http.url, "does not speak HTTP"),
        (&silent.url, "had not answered"),
    ] {
        let timeout = if *url == silent.url { "--timeout=1" } else { "--timeout=60" };
        assert_doubts(check(url, &[charge("order-1001")], &[timeout]), "upstream_failed", cause);
    }
}

#[test]
fn an_upstream_that_breaks_after_the_clean_run_is_not_held_against_the_program() {
    for (broken, cause) in
        [(b"garbage\r\n".to_vec(), "does not speak"), (response("500 Oops", ""), "answered 500")]
    {
        let calls = AtomicU64::new(0);
        let mock = Mock::answering(move |_| match calls.fetch_add(1, SeqCst) {
            0 => response("200 OK", ""),
            _ => broken.clone(),
        });
        let ran = check(&mock.url, &[charge("order-1001")], &["--only", "unavailable"]);
        assert_doubts(ran, "upstream_failed", cause);
    }
}

#[test]
fn a_wrong_flag_is_named() {
    for (options, complaint) in [
        (&["--upstream", "http://127.0.0.1:1"][..], "NAME=URL"),
        (&["--upstream", "PAY=127.0.0.1:1"], "the URL of --upstream PAY must be"),
        (&["--upstream", "PAY=stub", "--upstream", "PAY=stub"], "PAY twice"),
        (&["--upstream", "PAY=stub", "--dialect=none", "--dialect=none"], "once for each"),
        (&["--capture=off", "--dialect", "stripe"], "need an --upstream"),
        (&["--capture=off", "--upstream", "pay.test=stub"], "cannot go with --capture off"),
        (&["--upstream", "pay.test:443=stub"], "must be a host"),
    ] {
        Ran::of(&mut script::command(&[], options)).exits(2).complains(complaint);
    }
    for wrong in ["--allow-host=https://db.test", "--allow-host=db:port", "--repeatable=GET /a"] {
        assert!(Ran::of(&mut script::command(&[], &[wrong])).exits(2).stderr.contains("a host"));
    }
}
