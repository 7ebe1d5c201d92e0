//! What keeps the proxy from real money, and secrets from the journal and the log.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::{CHARGES, assert_verdict, charge};
use crate::support::*;

#[test]
fn a_credential_that_looks_live_is_never_sent_on_wherever_it_stands() {
    let (org, mock) = (sandbox(), Mock::with_new_ids());
    let proxy = org.proxy(&mock.url, json!({"dialect": "stripe"}));
    let basic = format!("Basic {}", BASE64_STANDARD.encode("sk_live_abc1234:"));
    for (client, method, path, body) in [
        (proxy.holding("sk_live_abc123"), "POST", CHARGES, ""),
        (proxy.holding("rk_live_abc123"), "GET", CHARGES, ""),
        (proxy.header("authorization", &basic), "POST", CHARGES, ""),
        (proxy.header("authorization", basic.trim_end_matches('=')), "POST", CHARGES, ""),
        (proxy.holding("sk_org_abc123"), "POST", CHARGES, ""),
        (proxy.clone(), "POST", CHARGES, r#"{"note": "a\nsk_live_abc123"}"#),
        (proxy.clone(), "POST", CHARGES, r#"{"json": "{\"a\": \"\\trk_live_abc123\"}"}"#),
        (proxy.clone(), "POST", CHARGES, "next=%2F%3Fkey%253Dsk_live_abc123"),
        (proxy.clone(), "POST", CHARGES, "s\0k\0_\0l\0i\0v\0e\0_\0a\0"),
        (proxy.header("x-anything", "sk_live_abc123"), "POST", CHARGES, ""),
        (proxy.clone(), "POST", "/v1/charges?key=sk%5Flive_abc123", ""),
        (proxy.clone(), "POST", CHARGES, "amount=5&key=sk_live_abc123"),
        (proxy.clone(), "POST", CHARGES, r#"{"auth": ["\u0073k_live_abc123"]}"#),
    ] {
        client.send(method, path, body).is(403);
    }
    assert_eq!(mock.connections(), 0);
    assert_verdict(&org, "inconclusive", &["live_credential"], 0);
    let shown = org.owner.get("/_sandbox/requests").text + &org.server.log();
    assert!(!shown.contains("abc123"), "{shown}");

    proxy.holding("sk_test_abc123").post(CHARGES, json!({"note": "task_live_1"})).is(200);
}

#[test]
fn an_upstream_off_loopback_needs_the_flag_and_is_sent_only_what_can_be_read() {
    let (org, mock) = (sandbox(), Mock::with_new_ids());
    let refusal = org.owner.post("/_sandbox/upstreams", json!({"url": mock.url_off_loopback()}));
    assert!(refusal.invalid("url").message().contains("--allow-remote"));
    assert_eq!(mock.connections(), 0);

    let server = Server::start(&["sandbox", "--allow-remote"]);
    let ready = server.ready.clone();
    let org = Org::new(server, &ready);
    let remote = org.proxy(&mock.url_off_loopback(), json!({}));
    remote.post(CHARGES, charge()).is(200);

    let local = org.proxy(&mock.url, json!({}));
    for (encoding, body) in [("br", &b"abc"[..]), ("gzip", b"abc"), ("identity", b"\x1f\x8b\x08")] {
        remote.header("content-encoding", encoding).send("POST", CHARGES, body).is(403);
        local.header("content-encoding", encoding).send("POST", CHARGES, body).is(200);
    }
    assert_verdict(&org, "inconclusive", &["body_unreadable"], 4);
}

#[test]
fn no_secret_reaches_the_journal_the_verdict_or_the_log() {
    let mock = Mock::answering(|_| {
        let body = r#"{"id": "pi_1_secret_SECRET1", "access_token": "SECRET2-issued"}"#;
        response("200 OK\r\nset-cookie: session=SECRET3-cookie; HttpOnly", body)
    });
    let org = sandbox();
    let client = org.proxy(&mock.url, json!({})).holding("SECRET4-bearer");
    let client = client.header("cookie", "a=SECRET5-cookie").header("x-api-key", "SECRET6-key");
    let card = json!({"number": "4242424242424242", "cvc": "987"});
    let body = json!({"amount": 1999, "card": card, "password": "SECRET7", "memo": "SECRET6-key"});
    let more = json!({
        "api_keys": ["SECRETa"], "secret_value": "SECRETb", "next": "/done?token=SECRETc",
        "db": "postgres://u:SECRETd@h", "json": r#"{"password": "SECRETe"}"#,
    });
    let body = with(body, more);
    client.key("order-SECRET4-bearer").post("/pay/SECRET5-cookie?api_key=SECRET8", body);
    client.key("order-SECRET4-bearer").post("/pay/SECRET2-issued/SECRET3-cookie", charge());
    let form = client.header("content-type", "application/x-www-form-urlencoded");
    form.send("POST", "/pay", "card[cvc]=987&memo=4242+4242+4242+4242&client_secret=SECRET9");
    form.send("POST", "/pay", "<pay><password>SECRET0</password></pay>");

    let journal = org.owner.get("/_sandbox/requests");
    let verdict = org.owner.get("/_sandbox/verdict");
    assert_eq!((journal.count(), &journal["data"][3]["body"]["amount"]), (4, &json!(1999)));
    assert_eq!(column(&verdict["findings"], "code"), ["key_reused"]);
    let shown = journal.text + &verdict.text + &org.server.log();
    for secret in ["SECRET", "4242424242424242", "4242 4242", "\"987\""] {
        assert!(!shown.contains(secret), "{secret} is in {shown}");
    }
    assert!(mock.requests()[0].text().contains("4242424242424242"), "the upstream gets it all");
}
