//! `semel check --config`.

use super::failures;
use super::script::{self, Step, step};
use crate::support::*;

fn check(config: impl AsRef<[u8]>, steps: &[Step], options: &[&str]) -> Ran {
    let folder = Folder::new();
    let file = folder.file("semel.toml");
    std::fs::write(&file, config).unwrap();
    Ran::of(&mut script::command(steps, &[&["--config", &file], options].concat()))
}

#[test]
fn a_key_in_another_header_a_json_body_or_a_form_body_is_found() {
    let in_a_header = |key: &str| step("POST /orders", "{}").header("paypal-request-id", key);
    let in_json = |key: &str| step("POST /payments", json!({"order": {"idempotency_key": key}}));
    let in_a_form = |key: &str| {
        step("POST /pay", format!("amount=5&request_id={key}"))
            .header("content-type", "application/x-www-form-urlencoded")
    };
    let places: [(_, fn(&str) -> _); 3] = [
        (r#"key_header = "PayPal-Request-Id""#, in_a_header),
        (r#"key_member = "order.idempotency_key""#, in_json),
        (r#"key_member = "request_id""#, in_a_form),
    ];
    for (setting, pay) in places {
        let config = "json = true\nonly = ['lost_response']\n[upstream.PAY]\nurl = 'stub'\n";
        let failed = ["lost_response:duplicate_effect"];
        assert!(check(config, &[pay("order-1001")], &[]).exits(3).stdout.contains("key_elsewhere"));
        let config = config.to_owned() + setting;
        check(&config, &[pay("order-1001")], &[]).exits(0);
        assert_eq!(failures(&check(&config, &[pay("{attempt}")], &[])), failed, "{setting}");
    }
}

#[test]
fn a_file_can_hold_the_whole_check_and_a_flag_overrides_it() {
    let folder = Folder::new();
    let config = format!(
        "command = {}\nonly = ['restart']\ntimeout = 60\njobs = 2\ndialect = 'none'\n\
         [upstream.PAY]\nurl = 'stub'\n",
        json!(script::words())
    );
    std::fs::write(folder.file("semel.toml"), config).unwrap();
    let check = |options: &[&str]| {
        let mut command = semel(&["check", "--json", "--config", &folder.file("semel.toml")]);
        let steps = json!([step("POST /pay", "{}").key("order-1001")]);
        Ran::of(command.args(options).env("SCRIPT", steps.to_string()))
    };
    assert_eq!(failures(&check(&[])), ["restart:duplicate_effect"]);
    check(&["--only", "unavailable"]).exits(0);
    check(&["--dialect", "ietf"]).exits(0);
    let mock = Mock::with_new_ids();
    check(&["--upstream", &format!("PAY={}", mock.url)]).exits(1);
    assert_eq!(mock.requests().len(), 3);
}

#[test]
fn a_file_as_an_editor_saves_it_reads_like_a_clean_one() {
    let text = "\u{feff}# Zahlungen für März\r\nonly = ['restart']\r\n\r\n[upstream.PAY]\r\n\
                \turl = 'stub'  ";
    let utf_16 = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    for saved in [text.as_bytes(), &utf_16] {
        check(saved, &[step("POST /pay", "{}").key("order-1001")], &[]).exits(0);
    }
}

#[test]
fn a_wrong_file_names_its_line_and_member() {
    let upstream = "jobs = 2\n\n[upstream.PAY]\nurl = 'stub'\n";
    for (config, complaint) in [
        ("\njob = 2".to_owned(), "line 2: job: unknown field"),
        ("\n\njobs = 0".into(), "line 3: jobs: must be a whole number"),
        ("only = ['typo']".into(), "line 1: only[0]: "),
        ("command = 'python3 pay.py'".into(), "line 1: command: must be a list of words"),
        ("\nbefore = make reset".into(), "line 2: before: "),
        ("\n[upstream.PAY]\ndialect = 'none'".into(), "line 2: upstream.PAY.url: is required"),
        ("[upstream.'a b']\nurl = 'stub'".into(), "line 1: upstream.a b: must be a host"),
        (format!("{upstream}dialect = 'typo'"), "line 5: upstream.PAY.dialect: must be one of"),
        (format!("{upstream}key_heder = 'Key'"), "line 5: upstream.PAY.key_heder: unknown field"),
        (
            format!("{upstream}key_header = 'A'\nkey_member = 'b'"),
            "line 6: upstream.PAY.key_member",
        ),
        (upstream.replace("stub", "http://0.0.0.0:1"), "line 4: upstream.PAY.url: is not on loopb"),
        ("#".repeat(300_000), "larger than 256 KiB"),
    ] {
        check(config, &[], &[]).exits(2).complains(complaint);
    }
    let ran = check(upstream.replace("stub", "http://me:SECRET@127.0.0.1"), &[], &[]).exits(2);
    assert!(ran.stderr.contains("no user, password") && !ran.stderr.contains("SECRET"), "{ran:?}");
    run(&["check", "--config", "none.toml"]).exits(2).complains("none.toml");
}
