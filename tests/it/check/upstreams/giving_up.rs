//! A program that gives up is run again, and the total is judged.

use super::{charge, check, results};
use crate::check::failures;
use crate::check::script::{self, step};
use crate::support::*;

const THREE: [&str; 2] = ["--only", "unavailable,lost_response,in_flight"];

#[test]
fn with_its_key_it_has_given_up_safely_even_under_strict_unless_a_retry_is_required() {
    let (mock, steps) = (Mock::with_new_ids(), [charge("order-1001").tried(1)]);
    let ran = check(&mock.url, &steps, &[&THREE[..], &["--strict"]].concat()).exits(0);
    assert_eq!((results(&ran), mock.requests().len()), (vec!["gave_up_safely".into(); 3], 4));

    let ran =
        check("stub", &steps, &["--only=unavailable,lost_always", "--require-retry"]).exits(1);
    assert_eq!(failures(&ran), ["unavailable:gave_up"]);
    check("stub", &steps, &["--require-retry", "--allow-give-up"]).exits(2);
}

#[test]
fn with_a_new_key_it_has_charged_twice_and_the_report_keeps_the_two_apart() {
    let options = [&THREE[..], &["--upstream=PAY=stub"]].concat();
    let report = Ran::of(&mut script::command(&[charge("{process}").tried(1)], &options));
    let report = report.exits(1).stdout;
    for part in [
        "unavailable    gave up safely",
        "lost_response  FAIL: twice",
        "The program exited with status 101, and is run again.",
        "| no answer",
        "\nFAIL: 2 runs charged twice; 1 gave up safely.\n",
    ] {
        assert!(report.contains(part), "{part} is not in:\n{report}");
    }
}

#[test]
fn one_that_will_not_try_again_has_lost_its_work_unless_the_work_was_done() {
    let steps = [charge("order-1001").tried(1)];
    let once = format!(r#"mkdir "$SEMEL_RUN_DIR/tried" && {}"#, script::in_shell());
    let mut command = semel(&["check", "--json", "--upstream=PAY=stub", THREE[0], THREE[1]]);
    command.args(["--", "sh", "-c", &once]).env("SCRIPT", json!(steps).to_string());
    assert_eq!(results(&Ran::of(&mut command)), ["lost_work", "gave_up_safely", "gave_up_safely"]);
}

#[test]
fn a_stored_500_lasts_through_the_second_run_and_is_a_replay() {
    let only = ["--only=stored_500", "--strict"];
    let steps = [charge("order-1001").tried(2), step("POST /receipts", "{}").key("receipt")];
    let ran = check("stub", &steps, &[&only[..], &["--write=1"]].concat()).exits(0);
    assert_eq!(results(&ran), ["gave_up_safely"]);
    let ran = check("stub", &[charge("order-{replays}").tried(3)], &only);
    assert_eq!(failures(&ran), ["stored_500:duplicate_effect"]);
    check("stub", &[charge("order-{replays}").tried(3)], &["--only=committed_500"]).exits(0);
}

#[test]
fn each_read_after_a_write_fails_once_also_where_the_program_gives_up_at_an_earlier_one() {
    let mock = Mock::with_new_ids();
    let read = |path| step(&format!("GET {path}"), "").tried(1);
    let steps = |key| [read("/first"), charge(key), read("/second"), read("/third")];
    let ran = check(&mock.url, &steps("order-1001"), &["--only=read_fails"]).exits(0);
    assert_eq!(results(&ran), ["gave_up_safely"]);
    let paths = Vec::from_iter(mock.requests()[4..].iter().map(|request| request.line.clone()));
    let [first, second, third] = ["GET /first", "GET /second", "GET /third"];
    assert_eq!(paths, [first, "POST /v1/charges", first, second, first, second, third]);

    let ran = check(&mock.url, &[charge("{process}"), read("/")], &["--only=read_fails"]);
    assert_eq!(failures(&ran), ["read_fails:duplicate_effect"]);
}

#[test]
fn a_fault_before_the_second_of_two_equal_writes_with_no_key_meets_the_second() {
    let steps = [(); 2].map(|()| step("POST /v1/charges", "{}").tried(1));
    let ran = check("stub", &steps, &["--only=unavailable", "--expect=POST /v1/charges=2"]);
    assert_eq!(results(&ran), ["gave_up_safely", "duplicate"]);
}
