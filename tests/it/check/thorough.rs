//! The scenarios of `--thorough`.

use super::{check, command, failures};
use crate::support::*;

/// Those that take no time. `timeout` and `stall` wait for the client, and `rate_limited` makes
/// the client wait.
const QUICK: [&str; 3] = ["--thorough", "--skip", "timeout,stall,rate_limited"];

#[test]
fn a_whole_flow_passes_them_all_with_no_warning() {
    let report = check("whole", &["--thorough", "--strict", "--skip", "timeout"]).exits(0).json();
    assert_eq!(report["runs"].as_array().unwrap().len(), 52);
    let inapplicable = "in_flight webhook_twice stored_500 in_flight_fails restart_expired \
                        killed_after step_fails";
    assert_eq!(column(&report["not_applicable"], "scenario").join(" "), inapplicable);
}

#[test]
fn each_scenario_alone_catches_its_own_mistake_and_names_it() {
    for (client, failure, fix) in [
        ("bind:new_key_on_500", "committed_500:duplicate_effect", "after every status"),
        ("bind:new_key_on_503", "committed_503:duplicate_effect", "after every status"),
        ("bind:new_key_on_504", "committed_504:duplicate_effect", "after every status"),
        ("bind:takes_409_for_success", "in_flight_fails:lost_work", "in-flight 409"),
        ("marks_done_first", "killed_early:lost_work", "done only after"),
        ("looks_first", "two_copies:duplicate_effect", "Looking first is not enough"),
        ("tidies_its_key_away", "run_again:duplicate_effect", "delivered again"),
        ("buy:pays_anew_after_a_restart", "killed_early:references_differ", "Pay under"),
    ] {
        let also_races = client.starts_with("buy") || client.starts_with("tidies");
        let skipped = if also_races { "two_copies" } else { "timeout" };
        let ran = check(client, &[&QUICK[..], &["--skip", skipped]].concat()).exits(1);
        assert_eq!(failures(&ran), [failure], "{client}");
        assert!(ran.stdout.contains(fix), "{ran:?}");
    }
}

#[test]
fn a_payment_must_keep_its_key_when_it_is_authorized_again_after_an_expiry() {
    let options = ["--upstream", "PAY=stub", "--only", "restart,restart_expired"];
    check("pays", &options).exits(0);
    let ran = check("pays:under_the_authorizations_id", &options);
    assert_eq!(failures(&ran), ["restart_expired:duplicate_effect"]);
}

#[test]
fn a_task_counts_like_any_other_write() {
    check("task", &["--only", "lost_response,restart"]).exits(0);
    let ran = check("task:new_key_after_a_loss", &["--only", "lost_response,restart"]);
    assert_eq!(failures(&ran), ["lost_response:duplicate_effect"]);
    assert!(ran.stdout.contains("A task took effect twice"), "{ran:?}");
    let ran = check("envelope:forgets_its_key", &["--only", "lost_response,restart"]);
    assert_eq!(failures(&ran), ["restart:duplicate_effect"]);
}

#[test]
fn work_that_is_done_twice_in_place_of_other_work_fails() {
    let ran = check("ships_two", &["--only=lost_response", "--write=1"]);
    assert_eq!(failures(&ran), ["lost_response:duplicate_effect,shared_reference"]);
    let ran = check("binds_two", &["--only=lost_response", "--write=1"]);
    assert_eq!(failures(&ran), ["lost_response:duplicate_effect"]);
}

#[test]
fn a_change_to_an_order_that_is_refused_and_forgotten_is_lost_work() {
    let ran = check("changes_an_order_once", &["--only=unavailable"]);
    assert_eq!(failures(&ran), ["unavailable:lost_work"]);
    assert!(ran.stdout.contains("did not leave an order, placed and changed"), "{ran:?}");
}

#[test]
fn workers_that_share_a_key_pass_and_so_does_a_client_that_cancels_and_starts_again() {
    for client in ["workers", "cancels_and_rebinds"] {
        check(client, &["--skip", "timeout"]).exits(0);
    }
}

#[test]
fn the_clean_run_is_listed_counted_and_warned_of() {
    for (client, warning) in [
        ("shares_a_key", "replay_in_clean_run"),
        ("dates_its_key", "key_holds_time"),
        ("orders_twice", "shared_reference"),
    ] {
        let orders =
            format!("--expect=POST {ORDERS}={}", if client == "orders_twice" { 2 } else { 0 });
        let only = ["--only=unavailable", &orders];
        let report = check(client, &only).exits(0).json();
        assert_eq!(column(&report["clean_run_warnings"], "code"), [warning]);
        let ran = check(client, &[&only[..], &["--strict"]].concat()).exits(1);
        assert_eq!(failures(&ran), [format!("clean:{warning}")]);
        assert!(ran.json()["runs"][1].is_object(), "the faults are still tried");
    }
    let expect = ["--only", "lost_always", "--expect", "POST /api/v1/authorize=2"];
    let report = check("twins", &expect).exits(0).json();
    assert_eq!(report["clean_run_effects"][0]["count"], 2);
    assert_eq!(failures(&check("shares_a_key", &expect)), ["clean:unexpected_count"]);
    let ran = check("twins:new_key_after_a_loss", &[&expect[..], &["--write", "1"]].concat());
    assert_eq!(failures(&ran), ["lost_always:duplicate_effect,unexpected_count"]);
}

#[test]
fn a_restart_leaves_unread_only_what_the_program_was_waiting_for() {
    let ran = Ran::of(&mut command("twins:forgets_its_key", &["--only=restart", "--write=3"]));
    let report = ran.stdout;
    assert_eq!(report.matches("unread").count(), 1, "{report}");
    let (before, after) = report.split_once("The program is killed, and started again.").unwrap();
    assert!(before.contains("answered 200") && after.contains("--thorough adds: committed_500"));
    assert_eq!(
        ran.stderr,
        "[1/2] the clean run: unclear\n[2/2] restart, on write 3: FAIL: twice\n"
    );
}
