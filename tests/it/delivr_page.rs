//! Each rule and table row of Delivr's page, in its order.

use crate::support::*;

fn order() -> Value {
    json!({"dropoff": {"address": "Storgata 1, Oslo"}})
}

#[test]
fn every_write_but_a_quote_needs_a_uuid_key() {
    let org = sandbox();
    let path = format!("{ORDERS}/{}", org.merchant.fresh().post(ORDERS, order()).str("orderId"));
    for (method, path) in [("POST", ORDERS), ("PATCH", &path), ("POST", &format!("{path}/cancel"))]
    {
        for merchant in [org.merchant.clone(), org.merchant.key("order-1001"), org.merchant.key("")]
        {
            merchant
                .send(method, path, order().to_string())
                .refused(400, "idempotency_key_required");
        }
    }
    let quotes =
        [(); 2].map(|()| org.merchant.key("ignored").post(QUOTES, order()).is(201).str("quoteId"));
    assert_ne!(quotes[0], quotes[1]);
}

#[test]
fn the_same_key_and_request_gets_the_first_answer_again() {
    let (org, key) = (sandbox(), "0b9f0c4e-6f1d-4a5e-9a3c-2d7e8f1a6b42");
    let first = org.merchant.key(key).post(ORDERS, order()).is(201);
    org.merchant
        .fresh()
        .post(&format!("{}/cancel", first.header("location").unwrap()), json!({}))
        .is(200);
    let again = org.merchant.key(&key.to_uppercase()).post(ORDERS, order()).is(201);
    assert_eq!((&again.text, again.header("location")), (&first.text, first.header("location")));
    assert_eq!(
        [&first, &again].map(|answer| answer.header("idempotent-replayed")),
        [None, Some("true")]
    );
    assert_eq!(org.merchant.get(ORDERS).count(), 1);
}

#[test]
fn a_key_lasts_24_hours_and_a_replay_does_not_extend_it() {
    let org = sandbox();
    let merchant = org.merchant.fresh();
    let first = merchant.post(ORDERS, order()).str("orderId");
    org.advance(86_399);
    assert_eq!(merchant.post(ORDERS, order()).str("orderId"), first);
    org.advance(1);
    let second = merchant.post(ORDERS, order()).is(201).str("orderId");
    assert_ne!(second, first);
    assert_eq!(merchant.post(ORDERS, order()).str("orderId"), second);
}

#[test]
fn the_same_key_with_another_method_path_or_body_is_refused() {
    let org = sandbox();
    let [one, other] = [(); 2].map(|()| {
        format!("{ORDERS}/{}", org.merchant.fresh().post(ORDERS, order()).str("orderId"))
    });
    let merchant = org.merchant.fresh();
    merchant.send("PATCH", &one, r#"{"notes": "a"}"#).is(200);
    for (method, path, body) in [
        ("PATCH", &one, r#"{"notes": "b"}"#),
        ("PATCH", &one, r#"{"notes": "a", "extra": null}"#),
        ("PATCH", &other, r#"{"notes": "a"}"#),
        ("POST", &format!("{one}/cancel"), r#"{"notes": "a"}"#),
    ] {
        merchant.send(method, path, body).refused(422, "idempotency_key_reused");
    }
}

#[test]
fn the_same_key_while_the_first_request_runs_is_in_flight() {
    let org = sandbox();
    let merchant = org.merchant.fresh();
    let first = org.while_in_flight(
        || merchant.post(ORDERS, order()),
        || {
            let told = merchant.post(ORDERS, order()).refused(409, "idempotency_key_in_flight");
            assert_eq!(told["error"]["retryable"], true);
            merchant
                .post(ORDERS, json!({"externalRef": "x"}))
                .refused(422, "idempotency_key_reused");
        },
    );
    assert_eq!(merchant.post(ORDERS, order()).is(201).text, first.text);
}

#[test]
fn a_refused_or_failed_request_frees_its_key() {
    let org = sandbox();
    let merchant = org.merchant.fresh();
    merchant.post(ORDERS, json!({})).invalid("quoteId");
    merchant.post(ORDERS, json!({"quoteId": "quo_none"})).refused(404, "not_found");
    org.arm("in_flight", "error");
    merchant.post(ORDERS, order()).refused(503, "unavailable");
    assert_eq!(merchant.post(ORDERS, order()).is(201).header("idempotent-replayed"), None);
}

#[test]
fn a_second_placement_for_a_quote_answers_the_order_already_placed() {
    let org = sandbox();
    let placement = json!({"quoteId": org.merchant.post(QUOTES, order()).str("quoteId")});
    let first = org.merchant.fresh().post(ORDERS, placement.clone()).is(201);
    org.advance(30 * 86_400);
    let again = org.merchant.fresh().post(ORDERS, placement).is(200);
    assert_eq!((again.header("idempotent-replayed"), &again.json), (None, &first.json));
}

#[test]
fn without_a_quote_an_order_is_idempotent_by_its_external_ref() {
    let (org, placement) = (sandbox(), json!({"externalRef": "order-1001"}));
    let first = org.merchant.fresh().post(ORDERS, placement.clone()).is(201);
    assert_eq!(
        org.merchant.fresh().post(ORDERS, with(placement, order())).is(200).json,
        first.json
    );
}

#[test]
fn a_429_says_in_retry_after_how_long_to_wait() {
    let org = sandbox().another(json!({"rate_limit_per_minute": 1}));
    let merchant = org.merchant.fresh();
    merchant.get(ORDERS).is(200);
    let limited = merchant.post(ORDERS, order()).refused(429, "rate_limited");
    org.advance(limited.header("retry-after").unwrap().parse().unwrap());
    merchant.post(ORDERS, order()).is(201);
}

#[test]
fn the_two_dialects_do_not_share_keys() {
    let (org, key) = (sandbox(), new_key());
    org.agent.key(&key).post(AUTHORIZE, purchase(5)).authorized();
    org.merchant.key(&key).post(ORDERS, order()).is(201);
}
