//! The steps of shell scripts that keep their data in plain files.

use super::{failures, results};
use crate::support::*;

fn check(options: &[&str], script: &str) -> Ran {
    let state = r#"cat "$SEMEL_RUN_DIR/books""#;
    let script = format!(r#"set -e; cd "$SEMEL_RUN_DIR"; {script}"#);
    let check = ["check", "--json", "--jobs=4", "--state", state];
    run(&[&check, options, &["--", "sh", "-c", &script]].concat())
}

fn steps(ran: &Ran) -> Vec<String> {
    let runs = ran.json()["runs"].as_array().unwrap().clone();
    column(&runs.iter().map(|run| run["step"].clone()).collect(), "what")
}

const AT_ONCE: &str = "echo 4900 > draft$$; mv draft$$ books";
const MARKS_FIRST: &str = ": >> books; [ -e done ] && exit; mkdir done; echo 4900 >> books";
const LOOKS_FIRST: &str = "[ -s books ] || echo 4900 >> books";

#[test]
fn a_crash_or_an_error_between_two_steps_is_found() {
    let failed = ["killed_after:state_differs", "step_fails:state_differs"];
    assert_eq!(failures(&check(&[], MARKS_FIRST).exits(1)), failed);
    check(&[], AT_ONCE).exits(0);
}

#[test]
fn a_second_copy_runs_between_a_look_and_the_step_that_follows_it() {
    // The steps are the making of the file, and the write to it.
    assert_eq!(failures(&check(&[], LOOKS_FIRST).exits(1)), ["two_copies:state_differs"; 2]);
}

#[test]
fn where_steps_cannot_be_seen_their_scenarios_are_listed_with_that_reason() {
    let report = check(&["--capture=off"], MARKS_FIRST).exits(0).json();
    assert_eq!(column(&report["runs"], "scenario"), ["run_again"]);
    let unseen = report["not_applicable"].as_array().unwrap().iter();
    let unseen =
        unseen.filter(|one| one["reason"].to_string().contains("only the full capture can see"));
    let scenarios = column(&unseen.cloned().collect(), "scenario");
    assert_eq!(scenarios, ["two_copies", "killed_after", "step_fails"]);
}

#[test]
fn the_report_says_when_there_are_more_steps_than_are_tried() {
    for (folders, tried, is_noted) in [(18, 20, false), (19, 20, true)] {
        let script = format!("mkdir -p $(seq {folders}); {AT_ONCE}");
        let ran = check(&["--only=killed_after"], &script).exits(0);
        assert_eq!(results(&ran).len(), tried);
        assert_eq!(ran.stdout.contains("more than 20 steps"), is_noted);
    }
}

#[test]
fn a_cache_that_only_the_first_run_fills_is_no_step() {
    let folder = Folder::new();
    let script = format!("mkdir -p {}/a/b/c; {AT_ONCE}", folder.file("filled"));
    let steps = steps(&check(&["--only=killed_after"], &script).exits(0));
    assert!(steps.len() == 2 && steps[1] == "renames a file to books", "{steps:?}");
}

#[test]
fn a_program_whose_only_steps_fill_a_cache_passes_on_a_new_machine() {
    let folder = Folder::new();
    let pay = "curl -fsS -H 'Idempotency-Key: 7' -d amount=4900 $API/charges";
    let script = format!("mkdir -p {}/a/b; {pay}", folder.file("filled"));
    let check = ["check", "--json", "--upstream=API=stub", "--only=two_copies"];
    let ran = run(&[&check[..], &["--", "sh", "-c", &script]].concat());
    assert_eq!(results(&ran.exits(0)), ["passed"]);
}
