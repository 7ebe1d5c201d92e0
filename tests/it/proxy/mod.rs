//! The proxy before an upstream, as the sandbox offers it.

mod keys;
mod safety;
mod stub;
mod wire;

use crate::support::*;

const CHARGES: &str = "/v1/charges";

fn charge() -> Value {
    json!({"amount": 1999, "currency": "usd"})
}

/// The verdict, the codes of its findings, and how many writes took effect at upstreams.
fn verdict(org: &Org) -> (String, Vec<String>, u64) {
    let verdict = org.owner.get("/_sandbox/verdict").is(200);
    let writes = verdict["effects"]["upstream_writes"].as_u64().unwrap();
    (verdict.str("verdict"), column(&verdict["findings"], "code"), writes)
}

#[track_caller]
fn assert_verdict(org: &Org, grade: &str, codes: &[&str], writes: u64) {
    if grade == "pass" {
        org.meet_a_harmless_fault();
    }
    let codes = Vec::from_iter(codes.iter().map(|code| code.to_string()));
    assert_eq!(verdict(org), (grade.to_owned(), codes, writes));
}

#[test]
fn a_lost_answer_is_replayed_and_the_journal_has_both_attempts_beside_semels_own() {
    let (org, mock) = (sandbox(), Mock::with_new_ids());
    let pay = org.proxy(&mock.url, json!({})).key("order-1001");
    org.bind(1999);
    org.arm_with("after_commit", "close", json!({"path": CHARGES}));
    pay.try_post(CHARGES, &charge()).unwrap_err();
    let replay = pay.post(CHARGES, charge()).is(200);

    assert_eq!(mock.requests().len(), 1);
    assert_eq!(verdict(&org), ("pass".into(), vec![], 1));
    let journal = org.owner.get("/_sandbox/requests");
    assert_eq!(journal.column("upstream"), [&mock.url, &mock.url, "null"]);
    assert_eq!(journal.column("result"), ["replay", "fresh", "fresh"]);
    assert_eq!(journal.column("lost"), ["false", "true", "false"]);
    assert_eq!(journal["data"][1]["subject_id"], replay["id"]);
    assert_eq!(journal["data"][1]["body"], charge());
}

#[test]
fn a_retry_that_the_upstream_cannot_recognize_is_a_duplicate() {
    let org = sandbox();
    for (dialect, keys) in [
        ("ietf", [Some("attempt-1"), Some("attempt-2")]),
        ("ietf", [None, None]),
        ("none", [Some("order-1001"), Some("order-1001")]),
    ] {
        let org = org.another(json!({}));
        let proxy = org.proxy("stub", json!({"dialect": dialect}));
        org.arm_with("after_commit", "error", json!({"status": 502}));
        let attempt = |key: Option<&str>| key.map_or(proxy.clone(), |key| proxy.key(key));
        assert_eq!(keys.map(|key| attempt(key).post(CHARGES, charge()).status), [502, 200]);
        assert_verdict(&org, "fail", &["duplicate_effect"], 2);
        let says_no_key = org.owner.get("/_sandbox/verdict").text.contains("with no key");
        assert_eq!(says_no_key, keys[0].is_none());
    }
}

#[test]
fn an_early_failure_of_an_upstream_hides_no_later_duplicate() {
    let (org, (_socket, down)) = (sandbox(), closed_port());
    org.proxy(&down, json!({})).post(CHARGES, charge()).is(502);
    let proxy = org.proxy("stub", json!({}));
    org.arm("after_commit", "error");
    assert_eq!([(); 2].map(|()| proxy.fresh().post(CHARGES, charge()).status), [503, 200]);
    assert_verdict(&org, "fail", &["duplicate_effect", "upstream_failed"], 2);
}

#[test]
fn a_fault_before_the_commit_sends_nothing_on_and_frees_the_key() {
    let (org, mock) = (sandbox(), Mock::with_new_ids());
    let pay = org.proxy(&mock.url, json!({})).key("order-1001");
    for when in ["before", "in_flight"] {
        org.arm(when, "error");
        pay.post(CHARGES, charge()).is(503);
    }
    assert!(mock.requests().is_empty());
    assert_eq!(pay.post(CHARGES, charge()).is(200).header("idempotent-replayed"), None);
}

#[test]
fn the_same_put_or_delete_again_and_a_repeatable_route_are_no_second_effect() {
    let org = sandbox();
    let proxy = org.proxy("stub", json!({"repeatable": ["POST /oauth/*"]}));
    for (method, path) in [("PUT", "/cart"), ("DELETE", "/cart"), ("POST", "/oauth/token")] {
        org.arm("after_commit", "close");
        proxy.attempt(method, path, "{}").unwrap_err();
        proxy.send(method, path, "{}").is(200);
    }
    proxy.get("/cart").is(404);
    assert_verdict(&org, "pass", &[], 2);
}

#[test]
fn an_upstream_that_cannot_answer_makes_the_verdict_inconclusive() {
    let (_socket, down) = closed_port();
    let not_http = Mock::answering(|_| b"-ERR unknown command\r\n".to_vec());
    let silent = Mock::answering(|_| Vec::new());
    let too_long = Mock::answering(|_| response("200 OK", vec![b' '; (8 << 20) + 1]));
    let org = sandbox();
    for (url, cause) in [
        (&down, "cannot be reached: Connection refused"),
        (&not_http.url, "does not speak HTTP/1.1"),
        (&silent.url, "gave no whole answer within 1 s"),
        (&too_long.url, "sent a body of more than 8 MiB"),
    ] {
        let org = org.another(json!({}));
        let timeout = if *url == silent.url { 1 } else { 60 };
        let pay = org.proxy(url, json!({"timeout_seconds": timeout})).key("order-1001");
        let answer = pay.post(CHARGES, charge()).is(502);
        assert!(answer.message().contains(cause), "{}", answer.text);
        assert_verdict(&org, "inconclusive", &["upstream_failed"], 0);
    }
}

#[test]
fn a_reset_forgets_the_keys_and_keeps_the_proxy_until_the_organization_goes() {
    let org = sandbox().another(json!({}));
    let pay = org.proxy("stub", json!({})).key("order-1001");
    let first = pay.post(CHARGES, charge());
    org.owner.post("/_sandbox/reset", json!({})).is(200);
    assert_verdict(&org, "inconclusive", &["no_traffic"], 0);
    assert_ne!(pay.post(CHARGES, charge()).is(200)["id"], first["id"]);
    assert_eq!(org.owner.get("/_sandbox/upstreams").column("proxy_url"), [&*pay.url]);

    org.owner.send("DELETE", "/_sandbox/organization", "").is(200);
    eventually(|| pay.try_post(CHARGES, &charge()).err());
}

#[test]
fn organizations_and_upstreams_share_no_keys() {
    let (org, mock) = (sandbox(), Mock::with_new_ids());
    let other = org.another(json!({}));
    for org in [&org, &org, &other] {
        org.proxy(&mock.url, json!({})).key("order-1001").post(CHARGES, charge()).is(200);
    }
    assert_eq!(mock.requests().len(), 3);
    assert_verdict(&org, "pass", &[], 2);
}

#[test]
fn a_wrong_setting_is_named_and_an_organization_has_16_upstreams_at_most() {
    let org = sandbox();
    let add = |settings| org.owner.post("/_sandbox/upstreams", settings);
    add(json!({})).invalid("url");
    for url in ["127.0.0.1:1", "ftp://127.0.0.1", "http://u:p@127.0.0.1", "http://127.0.0.1:99999"]
    {
        add(json!({"url": url})).invalid("url");
    }
    for (settings, member) in [
        (json!({"dialect": "typo"}), "dialect"),
        (json!({"key_header": "no spaces"}), "key_header"),
        (json!({"key_header": "Key", "key_member": "key"}), "key_member"),
        (json!({"dialect": "none", "key_member": "key"}), "key_member"),
        (json!({"repeatable": ["GET /token"]}), "repeatable.0"),
        (json!({"ignore": vec!["a"; 101]}), "ignore"),
        (json!({"timeout_seconds": 0}), "timeout_seconds"),
        (json!({"dialekt": "ietf"}), "dialekt"),
    ] {
        add(with(json!({"url": "stub"}), settings)).invalid(member);
    }
    (0..16).for_each(|_| drop(org.proxy("stub", json!({}))));
    assert_eq!(add(json!({"url": "stub"})).code(), "capacity_reached");
}

#[test]
fn serve_has_no_upstreams() {
    let folder = Folder::new();
    let (_, org) = served(&folder, &[]);
    org.owner.post("/_sandbox/upstreams", json!({"url": "stub"})).is(404);
}
