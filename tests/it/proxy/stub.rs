//! What the stub keeps and answers, by itself and as each provider.

use super::{CHARGES, assert_verdict, charge};
use crate::support::*;

fn playing(org: &Org, dialect: &str) -> Client {
    org.proxy("stub", json!({"dialect": dialect}))
}

fn form(client: &Client, path: &str, body: &str) -> Answer {
    client.header("content-type", "application/x-www-form-urlencoded").send("POST", path, body)
}

#[test]
fn it_gives_back_what_it_was_given_until_a_reset() {
    let org = sandbox();
    let stub = playing(&org, "ietf");
    assert_eq!(stub.get("/orders").is(200).json, json!([]));
    stub.get("/orders/7").is(404);
    let own = stub.post("/orders", json!({"id": 7, "buyer": {"name": "A"}})).is(200).json;
    let new = form(&stub, "/orders", "buyer[name]=B&items[0][sku]=x&tags[]=t").is(200);
    let path = format!("/orders/{}", new.str("id"));
    let sent = json!({"buyer": {"name": "B"}, "items": [{"sku": "x"}], "tags": ["t"]});
    assert_eq!(stub.get(&path).is(200).json, with(json!({"id": new["id"]}), sent));
    assert_eq!(stub.get("/orders/7").json, own);
    for (query, found) in [
        ("limit=10", json!([new.json, own])),
        ("buyer[name]=A&page=1", json!([own])),
        ("name=B", json!([new.json])),
        ("colour=red", json!([])),
    ] {
        assert_eq!(stub.get(&format!("/orders?{query}")).json, found, "{query}");
    }
    assert_eq!(stub.header("stripe-account", "other").get("/orders").json, json!([]));
    assert_eq!(
        stub.patch(&path, json!({"buyer": {"age": 3}}))["buyer"],
        json!({"name": "B", "age": 3})
    );
    stub.send("DELETE", &path, "").is(200);
    stub.get(&path).is(404);
    org.owner.post("/_sandbox/reset", json!({})).is(200);
    stub.get("/orders/7").is(404);
}

#[test]
fn no_body_and_no_path_breaks_it() {
    let (org, mut random) = (sandbox(), fastrand::Rng::with_seed(1));
    let parts =
        ["a", "id", "0", "1", "[", "]", "[]", "=", "&", "amount", "expand", "99999999999999999999"];
    let bodies = ["[]", "7", "null", r#"{"id": {}}"#, r#"{"id": null, "amount": []}"#, "\u{0}"];
    for dialect in ["ietf", "stripe", "paypal", "square", "gocardless", "mollie", "razorpay"] {
        let stub = playing(&org, dialect);
        for path in
            ["/", "//", CHARGES, "/v1/refunds", "/v2/payments", "/payments", "/v2/checkout/orders"]
        {
            let fields = String::from_iter((0..12).map(|_| random.choice(parts).unwrap()));
            let body = random.choice(bodies).unwrap();
            let answers =
                [form(&stub, path, &fields), stub.send("POST", path, body), stub.get(path)];
            assert!(answers.iter().all(|answer| answer.status < 500), "{path} {fields} {body}");
        }
    }
}

#[test]
fn a_fault_is_in_xml_where_the_api_or_its_client_speaks_that() {
    let (org, mock) =
        (sandbox(), Mock::answering(|_| response("200 OK\r\ncontent-type: text/xml", "<a/>")));
    let fault = |client: &Client| {
        org.arm_with("before", "error", json!({"status": 503}));
        client.post(CHARGES, charge()).is(503).text
    };
    let pay = org.proxy(&mock.url, json!({}));
    assert!(fault(&pay).starts_with('{'));
    pay.post(CHARGES, charge()).is(200);
    assert!(fault(&pay).contains("<Code>ServiceUnavailable</Code>"));
    assert!(
        fault(&playing(&org, "none").header("content-type", "application/xml")).starts_with('<')
    );
    assert!(fault(&playing(&org, "stripe").header("accept", "text/xml")).contains("api_error"));
}

#[test]
fn stripe_takes_a_payment_through_its_steps_and_refuses_each_a_second_time() {
    let org = sandbox();
    let stripe = playing(&org, "stripe");
    let intent = form(&stripe, "/v1/payment_intents", "amount=2450&capture_method=manual").is(200);
    let step = |name: &str, body| {
        form(&stripe, &format!("/v1/payment_intents/{}/{name}", intent.str("id")), body)
    };
    let declined = step("confirm", "payment_method=pm_card_visa_chargeDeclined").is(402);
    assert_eq!(declined["error"]["payment_intent"]["status"], "requires_payment_method");
    assert_eq!(step("confirm", "payment_method=pm_card_visa")["status"], "requires_capture");
    assert_eq!(step("confirm", "").is(400).code(), "payment_intent_unexpected_state");
    let captured = step("capture", "expand[]=latest_charge").is(200);
    assert_eq!(captured["latest_charge"]["amount_captured"], 2450);
    step("capture", "").is(400);
    let refund = |more: &str| {
        form(&stripe, "/v1/refunds", &format!("payment_intent={}{more}", intent.str("id")))
    };
    assert_eq!(refund("")["amount"], 2450);
    assert_eq!(refund("&amount=1").is(400).code(), "charge_already_refunded");
    assert_eq!(
        form(&stripe, CHARGES, "amount=5&source=tok_chargeDeclined").is(402).code(),
        "card_declined"
    );
}

#[test]
fn an_id_in_the_providers_form_is_taken_to_exist_and_a_part_can_be_refunded_twice() {
    let org = sandbox();
    let stripe = playing(&org, "stripe");
    assert_eq!(stripe.get("/v1/payment_intents/pi_fixture").is(200)["status"], "succeeded");
    assert_eq!(stripe.get("/v1/payment_intents/order-1001").is(404).code(), "resource_missing");
    for _ in 0..2 {
        form(&stripe, "/v1/refunds", "charge=ch_fixture&amount=500").is(200);
    }
    assert_eq!(stripe.get("/v1/charges/ch_fixture")["amount_refunded"], 1000);
    assert_eq!(stripe.get("/v1/refunds?charge=ch_fixture").column("amount"), ["500", "500"]);
}

#[test]
fn each_provider_has_its_own_place_for_a_key_and_its_own_answers_to_a_retry() {
    let org = sandbox();
    let (usual, refund) = ("idempotency-key", "/v1/payments/pay_1/refund");
    for (dialect, path, header, statuses) in [
        ("stripe", CHARGES, usual, [200, 200, 400]),
        ("stripe", "/v2/money_management/outbound_payments", usual, [200, 200, 400]),
        ("paypal", "/v2/payments/captures/1/refund", "paypal-request-id", [201, 200, 422]),
        ("paypal", "/v2/payments/captures/1/refund", usual, [201, 422, 422]),
        ("adyen", "/v72/payments", usual, [200, 200, 422]),
        ("gocardless", "/payments", usual, [201, 409, 400]),
        ("mollie", "/v2/payments", usual, [201, 201, 400]),
        ("razorpay", refund, "x-refund-idempotency", [200, 200, 400]),
        ("razorpay", "/v1/payouts", usual, [400, 400, 400]),
        ("resend", "/emails", usual, [200, 200, 409]),
        ("resend", "/contacts", usual, [200, 200, 200]),
        ("square", "/v2/payments", usual, [400, 400, 400]),
    ] {
        let client = playing(&org, dialect).header(header, "order-1001");
        let bodies = [json!({"note": 1}), json!({"note": 1}), json!({"note": 2})];
        assert_eq!(bodies.map(|body| client.post(path, body).status), statuses, "{dialect} {path}");
    }
}

#[test]
fn a_write_counts_wherever_it_may_have_moved_money_and_only_a_full_refund_undoes_it() {
    let org = sandbox();
    let is_a_duplicate = |dialect, media_type, (path, body): (&str, &str), undo: &str| {
        let org = org.another(json!({}));
        let client = playing(&org, dialect).header("content-type", media_type);
        org.arm_with("after_commit", "close", json!({}));
        client.attempt("POST", path, body).unwrap_err();
        if !undo.is_empty() {
            let made = org.owner.get("/_sandbox/requests").column("subject_id").remove(0);
            client.send("POST", &undo.replace("{id}", &made), "");
        }
        client.send("POST", path, body);
        super::verdict(&org).1.contains(&"duplicate_effect".to_owned())
    };
    let (form, intents) = ("application/x-www-form-urlencoded", "/v1/payment_intents");
    assert!(!is_a_duplicate("stripe", form, (intents, "amount=5&confirm=false"), ""));
    assert!(is_a_duplicate("stripe", form, (intents, "amount=5&confirm=True"), ""));
    assert!(is_a_duplicate("stripe", form, (&format!("{intents}?confirm=true"), "amount=5"), ""));
    assert!(is_a_duplicate("stripe", "text/plain", (intents, "amount=5&confirm=true"), ""));
    for (undo, is_left) in [
        ("/v1/charges/{id}/refunds", false),
        ("/v1/charges/{id}/refunds?amount=4", true),
        ("/v1/charges/ch_another/refunds", true),
    ] {
        assert_eq!(is_a_duplicate("stripe", form, (CHARGES, "amount=5"), undo), is_left, "{undo}");
    }
}

#[test]
fn a_search_or_a_list_that_lags_at_the_provider_finds_nothing() {
    let org = sandbox();
    let (stripe, square) = (playing(&org, "stripe"), playing(&org, "square"));
    stripe.post(CHARGES, charge()).is(200);
    assert_eq!([CHARGES, "/v1/charges/search"].map(|path| stripe.get(path).count()), [1, 0]);
    square.post("/v2/payments", json!({"idempotency_key": "order-1001"})).is(200);
    assert_eq!(square.get("/v2/payments").json, json!({}));
}

#[test]
fn a_batch_gets_an_id_for_each_of_its_items() {
    let org = sandbox();
    let batch = playing(&org, "resend").post("/emails/batch", json!([{}, {}, {}])).is(200);
    assert_eq!(std::collections::HashSet::<_>::from_iter(batch.column("id")).len(), 3);
}

#[test]
fn a_replay_that_is_worded_as_an_error_names_what_was_made_and_settles_a_lost_answer() {
    let org = sandbox();
    let (client, payment) =
        (playing(&org, "gocardless").key("order-1001"), json!({"payments": {"amount": 5}}));
    org.arm_with("after_commit", "close", json!({}));
    client.try_post("/payments", &payment).unwrap_err();
    let conflict = client.post("/payments", payment).is(409);
    let id = conflict["error"]["errors"][0]["links"]["conflicting_resource_id"].as_str().unwrap();
    assert_eq!(client.get(&format!("/payments/{id}"))["payments"]["amount"], 5);
    assert_verdict(&org, "pass", &[], 1);
}
