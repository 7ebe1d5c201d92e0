//! semel's own APIs start only when a program calls them.

use super::script::{self, Step, step};
use crate::support::*;

fn charge() -> Step {
    step("POST /v1/charges", json!({"amount": 1999})).key("order-1001")
}

#[test]
fn a_check_opens_a_database_only_once_its_program_calls_them() {
    let authorize =
        step("POST /api/v1/authorize", purchase(1999)).at("SEMEL_URL").key("order-1001");
    for (steps, test) in [(&[charge()][..], "-z"), (&[charge(), authorize], "-n")] {
        let folder = Folder::new();
        let verify = format!(r#"test {test} "$(find "$TMPDIR" -name '*.db')""#);
        let options = ["--upstream=PAY=stub", "--only=lost_response", "--verify", &verify];
        Ran::of(script::command(steps, &options).env("TMPDIR", folder.file(""))).exits(0);
        assert_eq!(std::fs::read_dir(folder.file("")).unwrap().count(), 0);
    }
}

#[test]
fn the_keys_of_every_run_work_when_the_first_call_comes_while_several_runs_go_on() {
    let folder = Folder::new();
    let read = step("GET /api/v1/authorizations", "").at("SEMEL_URL");
    // It passes the clean run by. In the others it waits until all three have begun.
    let before = format!(
        r#"cd {}; mkdir clean 2>/dev/null && exit
        touch $SEMEL_RUN_ID; until [ $(ls | wc -l) -ge 4 ]; do sleep 0.01; done; SCRIPT='{}' {}"#,
        folder.file(""),
        json!([read]),
        script::words().join(" "),
    );
    let scenarios = "--only=unavailable,lost_response,gateway_error";
    let options = ["--upstream=PAY=stub", scenarios, "--jobs=3", "--before", &before];
    Ran::of(&mut script::command(&[charge()], &options)).exits(0);
}
