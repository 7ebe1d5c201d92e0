//! How the proxy plays the idempotency layer: in each dialect, and wherever the key is.

use super::{CHARGES, assert_verdict, charge};
use crate::support::*;

const FORM: &str = "application/x-www-form-urlencoded";

/// Answers with the status that the path names.
fn mock_of_any_status() -> Mock {
    Mock::answering(|request| {
        json_response(request.line.rsplit('/').next().unwrap().parse().unwrap(), json!({}))
    })
}

#[test]
fn only_the_first_request_is_sent_on_and_under_a_fresh_key() {
    let mock = Mock::answering(|request| {
        let key = request.header("idempotency-key").unwrap();
        response(&format!("201 Created\r\nidempotency-key: {key}\r\nlocation: /v1/charges/7"), "ok")
    });
    let org = sandbox();
    let client = org.proxy(&mock.url, json!({})).key("order-1001");
    for replayed in [None, Some("true")] {
        let answer = client.post(CHARGES, charge()).is(201);
        assert_eq!((&*answer.text, answer.header("idempotent-replayed")), ("ok", replayed));
        assert_eq!(answer.header("location"), Some("/v1/charges/7"));
        assert_eq!(answer.header("idempotency-key"), Some("order-1001"));
    }
    let [sent] = &mock.requests()[..] else { panic!("{:?}", mock.requests()) };
    sent.header("idempotency-key").unwrap().parse::<uuid::Uuid>().unwrap();
}

#[test]
fn the_ietf_dialect_refuses_as_the_draft_does() {
    let org = sandbox();
    let proxy = org.proxy("stub", json!({}));
    let pay = proxy.key("order-1001");
    let first = org.while_in_flight(
        || pay.post(CHARGES, charge()),
        || drop(pay.post(CHARGES, charge()).is(409)),
    );
    assert_eq!(proxy.key("\"order-1001\"").post(CHARGES, charge()).text, first.text);
    let reuse = pay.post(CHARGES, json!({"amount": 2999, "currency": "usd"})).is(422);
    assert_eq!(reuse.header("content-type"), Some("application/problem+json"));
    pay.post("/v1/refunds", charge()).is(422);
    proxy.key(&"k".repeat(256)).post(CHARGES, charge()).is(400);

    assert_verdict(&org, "fail", &["key_reused", "key_missing"], 1);
    let findings = org.owner.get("/_sandbox/verdict");
    assert!(column(&findings["findings"], "message")[0].ends_with(": amount."), "{findings:?}");
}

#[test]
fn the_stripe_dialect_refuses_in_stripes_words_and_keeps_accounts_apart() {
    let org = sandbox();
    let pay = org.proxy("stub", json!({"dialect": "stripe"})).key("order-1001");
    let first = org.while_in_flight(
        || pay.post(CHARGES, charge()),
        || assert_eq!(pay.post(CHARGES, charge()).is(409).code(), "idempotency_key_in_use"),
    );
    let reuse = pay.post(CHARGES, json!({"amount": 2999})).is(400);
    assert_eq!(reuse["error"]["type"], "idempotency_error");
    assert_eq!(reuse.header("stripe-should-retry"), Some("false"));
    for header in ["stripe-account", "stripe-context", "authorization"] {
        assert_ne!(pay.header(header, "acct_2").post(CHARGES, charge())["id"], first["id"]);
    }
    pay.send("DELETE", "/v1/customers/cus_1", "").is(200);

    org.arm_with("before", "error", json!({"status": 500}));
    assert_eq!(pay.post(CHARGES, charge()).is(500)["error"]["type"], "api_error");
    org.arm_with("before", "error", json!({"status": 429}));
    let limited = pay.post(CHARGES, charge()).is(429);
    assert_eq!((limited.code(), limited.header("stripe-should-retry")), ("rate_limit", None));
}

#[test]
fn an_upstreams_error_is_replayed_unless_it_says_that_nothing_began() {
    let org = sandbox();
    for (dialect, stored, sent_again) in [
        ("ietf", [400, 409, 500], [401, 408, 429, 503]),
        ("stripe", [402, 500, 503], [400, 401, 409, 429]),
    ] {
        let mock = mock_of_any_status();
        let proxy = org.proxy(&mock.url, json!({"dialect": dialect}));
        for status in stored.into_iter().chain(sent_again) {
            let pay = proxy.fresh();
            (0..2).for_each(|_| drop(pay.post(&format!("/{status}"), charge()).is(status)));
            let lines = mock.requests().into_iter().map(|request| request.line);
            let sent = lines.filter(|line| *line == format!("POST /{status}")).count();
            assert_eq!(sent, if stored.contains(&status) { 1 } else { 2 }, "{dialect} {status}");
        }
    }
}

#[test]
fn json_and_forms_are_compared_by_value_and_other_bodies_as_bytes() {
    let org = sandbox();
    let proxy = org.proxy("stub", json!({}));
    let multipart = |boundary: &str, value: &str| {
        let media_type = format!("multipart/form-data; boundary={boundary}");
        (media_type, format!("--{boundary}\r\n\r\n{value}\r\n--{boundary}--\r\n"))
    };
    let typed = |media_type: &str, bodies: [&str; 3]| bodies.map(|b| (media_type.into(), b.into()));
    for [first, equal, other] in [
        typed("application/json", [r#"{"a":1,"b":"é"}"#, r#"{ "b":"\u00e9", "a":1 }"#, "{}"]),
        typed("application/json", ["[1,2]", "\u{feff}[1, 2]\r\n", "[2,1]"]),
        typed(FORM, ["a=1&b[c]=x+y", "b%5Bc%5D=x%20y&a=1", "a=1&a=1&b[c]=x+y"]),
        typed(FORM, ["to=%E9&a=1", "a=1&to=%e9", "to=%E8&a=1"]),
        typed(
            FORM,
            [
                "i[][p]=1&i[][q]=2&i[][p]=3",
                "i[][q]=2&i[][p]=1&i[][p]=3",
                "i[][p]=1&i[][p]=3&i[][q]=2",
            ],
        ),
        typed("text/xml", ["<a>1</a>", "<a>1</a>", "<a>1</a> "]),
        [multipart("one1", "5"), multipart("two2", "5"), multipart("one1", "6")],
    ] {
        let pay = proxy.fresh();
        let send = |(media_type, body): (String, String)| {
            pay.header("content-type", &media_type).send("POST", CHARGES, body)
        };
        assert_eq!(send(first).is(200).text, send(equal).text);
        send(other).is(422);
    }
}

#[test]
fn settings_choose_the_members_that_a_retry_must_repeat() {
    let org = sandbox();
    let sent = |amount, at| json!({"amount": amount, "metadata": {"at": at}});
    for settings in [
        json!({"ignore": ["metadata.at", "?trace"]}),
        json!({"ignore": ["?trace"], "compare": ["amount"]}),
    ] {
        let pay = org.proxy("stub", settings).key("order-1001");
        let first = pay.post("/v1/charges?trace=1&account=a", sent(5, 1));
        assert_eq!(pay.post("/v1/charges?account=a&trace=2", sent(5, 2)).text, first.text);
        pay.post("/v1/charges?account=a", sent(6, 1)).is(422);
        pay.post("/v1/charges?account=b", sent(5, 1)).is(422);
    }
}

#[test]
fn a_key_in_a_body_is_replaced_and_every_other_byte_is_sent_as_it_was() {
    let org = sandbox();
    for (member, media_type, body) in [
        ("key", "application/json", r#"{ "sum": 1.10, "note": "KEY", "key" : "KEY" }"#),
        (
            "a.key",
            "application/json",
            r#"{"key":"KEY","a":{"key":"KEY"},"n":12345678901234567890123}"#,
        ),
        ("meta[key]", FORM, "note=KEY+%c3%a9&meta%5Bkey%5D=KEY&z="),
    ] {
        let mock = Mock::with_new_ids();
        let pay = org.proxy(&mock.url, json!({"key_member": member}));
        let pay = pay.header("content-type", media_type);
        let first = pay.send("POST", CHARGES, body).is(200);
        assert_eq!(pay.send("POST", CHARGES, body).text, first.text);

        let [sent] = &mock.requests()[..] else { panic!("{:?}", mock.requests()) };
        let (before, after) = body.rsplit_once("KEY").unwrap();
        let fresh = sent.text().strip_prefix(before).and_then(|rest| rest.strip_suffix(after));
        assert!(fresh.is_some_and(|key| key.parse::<uuid::Uuid>().is_ok()), "{}", sent.text());
    }
}

#[test]
fn a_key_that_is_data_too_reaches_the_upstream_as_it_was() {
    let (org, mock) = (sandbox(), Mock::with_new_ids());
    let pay = org.proxy(&mock.url, json!({"key_member": "authorization_id"}));
    let transfer = json!({"authorization_id": "auth-1001", "amount": "24.50"});
    let first = pay.post("/transfer/create", transfer.clone()).is(200);
    assert_eq!(pay.post("/transfer/create", transfer.clone()).text, first.text);
    assert_eq!(
        Vec::from_iter(mock.requests().iter().map(|sent| sent.text())),
        [transfer.to_string()]
    );
}

#[test]
fn stored_answers_have_a_bound_and_passing_it_is_no_pass() {
    let (org, mock) = (sandbox(), Mock::answering(|_| response("200 OK", vec![b'x'; 7 << 20])));
    let proxy = org.proxy(&mock.url, json!({}));
    let statuses = [(); 5].map(|()| proxy.fresh().post(CHARGES, charge()).status);
    assert_eq!(statuses, [200, 200, 200, 200, 413]);
    assert_verdict(&org, "inconclusive", &["proxy_limit"], 4);
}
