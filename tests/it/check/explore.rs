//! `--explore` and `--faults`.

use super::{check, command, failures};
use crate::support::*;

/// With no `rate_limited`, no client has to wait.
const EXPLORE: [&str; 4] = ["--only=restart", "--skip=rate_limited", "--explore=60", "--seed=1"];

#[test]
fn a_bug_that_needs_two_faults_is_found_shrunk_and_repeated_by_the_printed_command() {
    let client = "looks_after_a_loss:takes_a_failed_look_for_nothing";
    check(client, &["--skip", "timeout,rate_limited"]).exits(0);
    let mut exploring = command(client, &[&EXPLORE[..], &["--jobs=4"]].concat());
    let report = Ran::of(&mut exploring).exits(1).stdout;
    let again = report.lines().find_map(|line| line.strip_prefix("  Again: semel ")).unwrap();
    let words = shlex::split(again).unwrap();
    let faults = Vec::from_iter(words[2].split(','));
    assert!(faults.len() == 2 && words[2].contains("@1") && words[2].contains("@read"), "{again}");

    let repeated = Ran::of(semel(&[]).args(&words).env("CLIENT", client)).exits(1).stdout;
    assert!(
        repeated.contains("duplicate_effect") && repeated.contains("1 run charged twice"),
        "{repeated}"
    );
}

#[test]
fn a_right_program_passes_every_mix_and_a_seed_fixes_them() {
    let mixes = |client, seed| {
        let report = check(client, &[EXPLORE[0], EXPLORE[1], "--explore=20", seed]).exits(0).json();
        let runs = report["runs"].as_array().unwrap().iter().filter(|r| r["scenario"] == "explore");
        column(&runs.cloned().collect(), "faults")
    };
    assert_eq!(mixes("whole", "--seed=1").len(), 20);
    let first = mixes("looks_after_a_loss", "--seed=1");
    assert_eq!(first, mixes("looks_after_a_loss", "--seed=1"));
    assert_ne!(first, mixes("looks_after_a_loss", "--seed=2"));
}

#[test]
fn faults_on_one_write_meet_its_attempts_in_order() {
    check("bind:new_key_on_503", &["--faults", "unavailable@1,lost_response@1"]).exits(0);
    let ran = check("bind:new_key_on_503", &["--faults", "lost_response@1,unavailable@1"]);
    assert_eq!(failures(&ran), ["faults:duplicate_effect"]);
    check("bind", &["--faults", "unavailable@read1"]).exits(3);
}

#[test]
fn a_wrong_fault_or_expectation_is_named() {
    for (option, complaint) in [
        ("--faults=typo@1", "a scenario's name"),
        ("--faults=restart", "as restart@1 does"),
        ("--faults=restart@0", "as restart@1 does"),
        ("--faults=stall@read1", "to meet a read"),
        ("--faults=run_again@1", "run_again alone"),
        ("--faults=restart@2", "--faults names one beyond"),
        ("--expect=POST /v1/charges", "POST /v1/charges=1"),
    ] {
        let ran = check("bind", &[option]).exits(2);
        assert!(ran.stderr.contains(complaint), "{ran:?}");
    }
}
