//! Judges histories that another process has saved. `tests/histories/record` makes them.

use super::comparing::{differences, upstream_effects};
use super::*;
use crate::check::History;
use crate::check::checkers::effects::Comparison;
use crate::value::Secrets;

fn saved(program: &str, case: &str) -> Run {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/histories");
    let lines = std::fs::read_to_string(format!("{folder}/{program}/{case}.jsonl")).unwrap();
    let history = History::from_lines(&lines).unwrap();
    assert_eq!(history.to_lines(&Secrets::default()), lines, "record {program} again");
    Run { history, ..Run::default() }
}

/// What its history shows alone, and then what a comparison with the clean run shows.
fn judged(program: &str, case: &str) -> [Vec<Finding>; 2] {
    let runs = [&saved(program, "clean"), &saved(program, case)];
    let [mut clean, mut made] = upstream_effects(runs);
    clean.extend(runs[0].history.effects.clone());
    made.extend(runs[1].history.effects.clone());
    let comparison = Comparison { run: &made, clean: &clean, noise: &Noise::new() };
    [checkers::findings(&runs[1].history), differences(&comparison, true)]
}

#[test]
fn a_saved_history_shows_what_its_run_showed() {
    for (program, case, alone, compared) in [
        ("new_key", "unavailable@1", "", ""),
        ("new_key", "lost_response@1", "duplicate_effect", "duplicate_effect"),
        ("right_authorization", "lost_response@1", "", ""),
        ("right_authorization", "restart@1", "", ""),
        ("wrong_authorization", "lost_response@1", "duplicate_effect", "duplicate_effect"),
        ("wrong_authorization", "restart@1", "duplicate_effect", "duplicate_effect"),
        ("card_token", "lost_response@2", "", ""),
        ("card_token", "unavailable@2", "", "lost_work"),
    ] {
        let codes =
            |found: Vec<Finding>| String::from_iter(found.iter().map(|one| one.code.word()));
        assert_eq!(judged(program, case).map(codes), [alone, compared], "{program}, {case}");
    }
}

#[test]
fn it_still_tells_how_much_money_was_bound_and_under_which_keys() {
    let [_, compared] = judged("wrong_authorization", "lost_response@1");
    let Finding { message, request_ids, .. } = &compared[0];
    assert!(message.starts_with(r#"19.99 USD too much was bound at "Amazon"."#), "{message}");
    assert_eq!((message.matches("under the key").count(), request_ids.len()), (2, 2));
}
