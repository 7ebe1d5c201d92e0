//! What is said of a setup file that is wrong.

use super::*;

#[test]
fn each_mistake_is_named_with_its_line_before_anything_starts_or_changes() {
    let folder = Folder::new();
    let cases = [
        ("[agents.a]\npolicy = { envelope = 'ofice' }", 2, "ofice"),
        ("[agents.a]\n[agents.a.policy]\n\nmax_amount = 5", 4, "max_amount_minor"),
        ("[envelopes.e]\nperiod = 'month'\namount_minor = 5.5", 3, "whole number"),
        ("\n[envelopes.e]\nperiod = 'month'", 2, "amount_minor"),
        ("[envelopes.e]\namount_minor = 5\nagents = ['nobody']", 3, "nobody"),
        ("[envelopes.e]\namount_minor = 5\namount_minor = 6", 3, "duplicate"),
        ("[agents.a]\n[agents.A]", 2, "only in case"),
        (
            "[agents.a]\napi_key = 'same-for-two'\n[agents.b]\napi_key = 'same-for-two'",
            4,
            "api_key",
        ),
        ("[agents.a]\napi_key = 'semel_test_admin'", 2, "api_key"),
        ("[organization]\ntime_zone = 'Oslo'", 2, "time_zone"),
        ("\n\n[agent.a]", 3, "agents"),
        ("[webhooks.w]\nurl = 'ftp://books.example.test'", 2, "url"),
        ("[faults.f]\nwhen = 'before'\ndo = 'error'\nstatus = 200", 4, "400 to 599"),
        ("[clock]\nstart = 'soon'", 2, "start"),
        ("[services.s\nmerchant = 'M'", 1, "]"),
    ];
    for (text, line, word) in cases {
        for text in [text.to_owned(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
            let file = saved(&folder, &text);
            for command in [
                &["sandbox", "--listen=127.0.0.1:0", "--setup", &file][..],
                &["check", "--setup", &file, "--", "true"],
                &["apply", &file],
            ] {
                let Ran { status, stderr, .. } = run(command);
                let is_named = stderr.contains(&format!("line {line}")) && stderr.contains(word);
                assert!(status != 0 && is_named, "{command:?} of {text:?}: {stderr}");
            }
        }
    }
}

#[test]
fn several_mistakes_are_named_at_once() {
    let folder = Folder::new();
    let file = saved(&folder, "[agents.a]\nkey = 1\n[envelopes.e]\n[services.s]\nmerchant = 5");
    let said = run(&["apply", &file]).stderr;
    assert!(["line 2", "line 3", "line 5"].iter().all(|line| said.contains(line)), "{said}");
}
