//! Quotes and orders, beyond what Delivr's page fixes.

use crate::support::*;

fn quote(org: &Org) -> String {
    org.merchant.post(QUOTES, json!({"parcels": [{"weightGrams": 6000}]})).is(201).str("quoteId")
}

#[test]
fn an_order_takes_its_quotes_price_and_echoes_what_the_server_does_not_set() {
    let org = sandbox();
    let body =
        json!({"quoteId": quote(&org), "status": "delivered", "price": 1, "gift": {"wrap": true}});
    let order = org.merchant.fresh().post(ORDERS, body).is(201);
    assert_eq!(order["price"], json!({"amountMinor": 8400, "currency": "NOK"}));
    assert_eq!((&order["status"], &order["gift"]), (&json!("placed"), &json!({"wrap": true})));
    assert_eq!(org.merchant.get(order.header("location").unwrap()).json, order.json);
    org.merchant.post(QUOTES, json!({"pickup": {"lat": 91}})).invalid("pickup.lat");
}

#[test]
fn a_quote_lives_15_minutes_and_an_unused_one_is_kept_a_day_more() {
    let org = sandbox();
    let (used, unused, merchant) = (quote(&org), quote(&org), org.merchant.fresh());
    org.advance(899);
    merchant.post(ORDERS, json!({"quoteId": used})).is(201);
    org.advance(1);
    merchant.post(ORDERS, json!({"quoteId": used})).is(201);
    org.merchant.fresh().post(ORDERS, json!({"quoteId": unused})).refused(409, "quote_expired");
    org.advance(86_400);
    org.merchant.get(&format!("{QUOTES}/{unused}")).refused(404, "not_found");
    org.merchant.get(&format!("{QUOTES}/{used}")).is(200);
}

#[test]
fn two_quotes_make_two_orders_and_the_oldest_answers_for_their_reference() {
    let org = sandbox();
    let place = |body| org.merchant.fresh().post(ORDERS, with(json!({"externalRef": "r"}), body));
    let ids = [(); 2].map(|()| place(json!({"quoteId": quote(&org)})).is(201).str("orderId"));
    org.merchant.fresh().post(&format!("{ORDERS}/{}/cancel", ids[0]), json!({})).is(200);
    let answer = place(json!({})).is(200);
    assert_eq!((answer.str("orderId"), answer.str("status")), (ids[0].clone(), "cancelled".into()));
    assert_eq!(org.merchant.get(&format!("{ORDERS}?externalRef=r")).count(), 2);
}

#[test]
fn an_order_steps_forward_and_can_change_until_it_is_picked_up() {
    let org = sandbox();
    let id = org.merchant.fresh().post(ORDERS, json!({"externalRef": "r"})).str("orderId");
    let step = |status| {
        org.owner.post(&format!("/v1/dispatch/orders/{id}/status"), json!({"status": status}))
    };
    let note =
        || org.merchant.fresh().send("PATCH", &format!("{ORDERS}/{id}"), r#"{"notes": "ring"}"#);
    let skipped = step("delivered").refused(409, "invalid_transition");
    assert_eq!(skipped["error"]["details"]["allowed"], json!(["assigned"]));
    assert_eq!(step("assigned").is(200).json, step("assigned").json);
    assert_eq!(note().is(200)["notes"], "ring");
    step("picked_up").is(200);
    note().refused(409, "invalid_transition");
    org.merchant
        .fresh()
        .post(&format!("{ORDERS}/{id}/cancel"), json!({}))
        .refused(409, "invalid_transition");
    step("delivered").is(200);
    let events =
        ["order.placed", "order.assigned", "order.updated", "order.picked_up", "order.delivered"];
    assert_eq!(org.merchant.get("/api/v1/events").column("type"), events);
}

#[test]
fn an_order_cannot_bring_what_costs_more_than_its_quote() {
    let org = sandbox();
    let place = |lat: f64| json!({"lat": lat, "lng": 10});
    let shipment =
        json!({"pickup": place(59.0), "dropoff": place(59.1), "parcels": [{"weightGrams": 6000}]});
    let quote = org.merchant.post(QUOTES, shipment.clone());
    let order = |changes| {
        let body = with(json!({"quoteId": quote["quoteId"]}), changes);
        org.merchant.fresh().post(ORDERS, body)
    };
    let heavy = json!([{"weightGrams": 6001}]);
    for (changes, member) in [
        (json!({"parcels": heavy}), "parcels"),
        (json!({"pickup": place(58.0)}), "pickup"),
        (json!({"dropoff": place(70.0), "parcels": []}), "dropoff"),
        (
            json!({"pickup": with(place(59.0), json!({"address": "Gate 2"})), "parcels": heavy}),
            "parcels",
        ),
    ] {
        assert_eq!(
            order(changes).invalid(member)["error"]["details"]["quotedPrice"],
            quote["price"]
        );
    }
    let lighter = with(shipment, json!({"parcels": [{"weightGrams": 100}]}));
    assert_eq!(order(lighter).is(201)["price"], quote["price"]);
}
