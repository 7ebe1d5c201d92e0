//! What is sent for curl's flags, what is never sent, and what is never shown.

use super::check_server;
use crate::support::*;

/// The first request that these flags send.
fn first(path: &str, flags: &[&str]) -> Received {
    let mock = Mock::answering(|_| json_response(401, json!({})));
    check_server(&format!("{}{path}", mock.url), flags).exits(3);
    mock.requests().remove(0)
}

#[test]
fn curls_flags_make_the_request_that_curl_would() {
    let flags = ["-sS", "-XPUT", "-u", "ann:pw", "-b", "a=b", "-d", "x=1", "--data-raw", "y=2"];
    let sent = first("/orders/1?v=2", &flags);
    assert_eq!((&*sent.line, sent.text()), ("PUT /orders/1?v=2", "x=1&y=2"));
    assert_eq!(
        ["authorization", "cookie", "content-type"].map(|name| sent.header(name).unwrap()),
        ["Basic YW5uOnB3", "a=b", "application/x-www-form-urlencoded"]
    );
}

#[test]
fn the_users_own_key_is_replaced_and_keeps_its_quotes() {
    let sent = first("", &["--key-header=X-Key", "-H", r#"x-key: "mine""#]);
    let [key] = Vec::from_iter(sent.headers.get_all("x-key"))[..] else { panic!("{sent:?}") };
    assert_eq!((key.len(), key.as_bytes()[0], sent.header("idempotency-key")), (38, b'"', None));
}

#[test]
fn a_body_in_a_file_that_windows_saved_is_sent_as_json() {
    let folder = Folder::new();
    let file = folder.file("order.json");
    let utf_16 = "\u{feff}{\"to\": \"Tromsø\"}\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    std::fs::write(&file, Vec::from_iter(utf_16)).unwrap();
    let sent = first("", &["-d", &format!("@{file}")]);
    assert_eq!(sent.text(), r#"{"to": "Tromsø"}"#);
    assert_eq!(sent.header("content-type"), Some("application/json"));
}

#[test]
fn a_wrong_command_line_is_refused_before_anything_is_sent() {
    let mock = Mock::with_new_ids();
    let cases: [(&str, &[&str], &str); 9] = [
        (&mock.url_off_loopback(), &[], "needs --allow-remote"),
        ("/orders", &[], "a path and --app"),
        ("orders", &[], "the URL must be like"),
        (&mock.url.replace("//", "//ann:pw@"), &[], "with no user or password"),
        (&mock.url, &["--app=true"], "give only a path"),
        (&mock.url, &["-XPUT", "--dialect=stripe"], "a key counts only on POST"),
        (&mock.url, &["-H", "Bearer A"], "-H takes a header"),
        (&mock.url, &["-H", "a: 1", "--other-caller", "A: 1"], "must differ"),
        (&mock.url, &["-d", "@missing.json"], "-d missing.json: No such file"),
    ];
    for (url, flags, complaint) in cases {
        check_server(url, flags).exits(2).complains(complaint);
    }
    assert_eq!(mock.connections(), 0);
}

#[test]
fn a_live_credential_is_never_sent() {
    let mock = Mock::with_new_ids();
    for flags in
        [["-u", "sk_live_abc"], ["--other-caller", "K: rk_live_abc"], ["-d", "k=sk_live_abc"]]
    {
        let ran = check_server(&mock.url, &flags).exits(3);
        assert!(ran.stdout.contains("live_credential") && !ran.stdout.contains("_live_abc"));
    }
    assert_eq!(mock.connections(), 0);
}

#[test]
fn no_secret_or_control_character_reaches_the_report() {
    let mock = Mock::answering(|request| {
        let echo = [request.header("authorization").unwrap(), &request.line, request.text()];
        response("200 OK", format!("{}\u{1b}[2J {}", fastrand::u32(..), echo.join(" ")))
    });
    let flags = ["-H", "Authorization: Key hunter22", "-d", "n=4242424242424242&pin=swordfish"];
    let url = format!("{}/pay?sig=opensesame", mock.url);
    let ran = check_server(&url, &[&flags[..], &["--only=repeat"]].concat()).exits(1);
    assert!(ran.stdout.contains("POST /pay?sig=[redacted-"), "{ran:?}");
    for hidden in ["hunter22", "4242424242424242", "swordfish", "opensesame", "\u{1b}"] {
        assert!(!ran.stdout.contains(hidden), "{ran:?}");
    }
}
