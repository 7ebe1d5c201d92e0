//! `--state` and `--recover`, on shell scripts that call no API.

use super::{failures, results};
use crate::support::*;

const BOOKS: &str = r#""$SEMEL_RUN_DIR/books""#;

fn check(options: &[&str], script: &str) -> Ran {
    let check = ["check", "--json", "--only=run_again", "--timeout=2"];
    run(&[&check, options, &["--", "sh", "-c", script]].concat())
}

/// The one run of a check that was inconclusive, as its first finding's code and its text.
fn doubt(ran: Ran) -> (String, String) {
    let run = ran.exits(3).json()["runs"][0].clone();
    (column(&run["findings"], "code").remove(0), run.to_string())
}

#[test]
fn a_second_booking_is_shown_as_a_diff_and_what_is_new_in_each_run_is_none() {
    let state = ["--state", &format!("cat {BOOKS}")];
    let line = "$SEMEL_RUN_ID $$ $(date +%s) paid 4900";
    assert_eq!(results(&check(&state, &format!("echo {line} > {BOOKS}")).exits(0)), ["passed"]);
    let ran = check(&state, &format!("echo {line} >> {BOOKS}")).exits(1);
    assert_eq!(failures(&ran), ["run_again:state_differs"]);
    assert!(ran.stdout.contains(r"\n  + {id} "), "{ran:?}");
}

#[test]
fn a_command_that_fails_hangs_or_floods_leaves_the_check_inconclusive_with_its_output() {
    let (book, print) = (format!("echo 4900 > {BOOKS}"), format!("cat {BOOKS}"));
    for (command, ending) in [
        ("echo out of $((6 * 7)) >&2; exit 9", "exited with status 9"),
        ("echo out of $((6 * 7)); sleep 600", "2 s"),
        ("yes out of $((6 * 7))", "1 MiB"),
    ] {
        // The second form works in the clean run, and breaks only once the program has run twice.
        let later = format!("if [ $(wc -l < {BOOKS}.runs) = 2 ]; then {command}; fi; {print}");
        for command in [command, &later] {
            for (options, wanted) in [
                (&["--state", command][..], "state_failed"),
                (&["--state", &print, "--recover", command], "recover_failed"),
            ] {
                let (code, text) = doubt(check(options, &format!("{book}; echo >> {BOOKS}.runs")));
                assert_eq!(code, wanted);
                assert!(text.contains(ending) && text.contains("out of 42"), "{text}");
            }
        }
    }
}

#[test]
fn what_recover_does_is_part_of_the_state() {
    let (state, book) = (format!("cat {BOOKS}"), format!("echo 4900 >> {BOOKS}"));
    check(&["--state", &state], &book).exits(1);
    check(&["--state", &state, "--recover", &format!("sort -u -o {BOOKS} {BOOKS}")], &book)
        .exits(0);
}

#[test]
fn data_that_is_left_from_earlier_runs_or_that_shows_no_work_is_no_pass() {
    let folder = Folder::new();
    let books = folder.file("books");
    for (state, script, wanted) in [
        (format!("cat {books}"), format!("[ -e {books} ] || echo 4900 > {books}"), "state_failed"),
        (format!("cat {books}"), format!("echo 4900 >> {books}"), "runs_differ"),
        ("echo ok".to_owned(), format!("echo 4900 >> {BOOKS}"), "state_failed"),
    ] {
        let (code, text) = doubt(check(&["--state", &state], &script));
        assert!(code == wanted && text.contains("--before"), "{text}");
    }
}

#[test]
fn a_search_that_lags_has_caught_up_when_recover_runs() {
    for (dialect, pay, find) in [
        (
            "stripe",
            "-d confirm=true -d amount=2450 -d metadata[order]=7 $API/v1/payment_intents",
            r#"-G --data-urlencode "query=metadata['order']:'7'" $API/v1/payment_intents/search"#,
        ),
        (
            "square",
            r#"--json '{"idempotency_key": "7", "amount_money": {"amount": 2450}}' $API/v2/payments"#,
            "$API/v2/payments",
        ),
    ] {
        let find = format!("curl -fsS {find} | grep -c 2450 >> {BOOKS}; true");
        let pay = format!("curl -fsS -H 'Idempotency-Key: 7' {pay}; rm -f {BOOKS}; {find}");
        let api = ["--upstream=API=stub", "--dialect", dialect];
        let hooks = ["--recover", &find, "--state", &format!("paste -s -d, {BOOKS}")];
        let report = check(&[&api[..], &hooks].concat(), &pay).exits(0).json();
        assert_eq!(report["clean_run_state"][0], "0,1", "{dialect}");
    }
}

#[test]
fn a_webhook_must_be_at_an_app_or_on_loopback() {
    for (webhook, problem) in [
        ("/webhook", "needs an --app"),
        ("https://shop.test/webhook", "a URL on loopback"),
        ("webhook", "a path of the app"),
    ] {
        let ran = check(&["--webhook", webhook], "true").exits(2);
        assert!(ran.stderr.contains(problem), "{ran:?}");
    }
}
