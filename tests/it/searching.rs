//! `?search=` on authorizations and orders.

use rusqlite::Connection;

use crate::support::*;

const AUTHORIZATIONS: &str = "/api/v1/authorizations";

fn search(client: &Client, list: &str, text: &str) -> Answer {
    let text = String::from_iter(form_urlencoded::byte_serialize(text.as_bytes()));
    client.get(&format!("{list}?search={text}"))
}

#[test]
fn an_authorization_is_found_by_each_of_its_names_in_any_case_and_spacing() {
    let org = sandbox();
    let bind = |key, amount_minor, merchant| {
        let terms = with(purchase(amount_minor), json!({"merchant": merchant}));
        org.agent.key(key).post(AUTHORIZE, terms).authorized()
    };
    let paid = bind("Order-1001", 7, "Café Ünï");
    org.report(&paid, json!({"status": "succeeded", "reference": "Kvittering-Å7"})).is(200);
    let refund = json!({"amount_minor": 1, "reference": "RMA 9"});
    org.owner.key("Refund-1001").post(&paid.path("/refunds"), refund).is(201);
    bind("order-10010", 8, "100% Cafe");
    for (text, amounts) in [
        (&*format!(" {} ", paid.id().to_uppercase()), "7"),
        ("order-1001 ", "7"),
        ("KVITTERING-å7", "7"),
        ("rma9", "7"),
        ("Refund-1001\t", "7"),
        ("ÜNÏ", "7"),
        ("caf", "87"),
        ("%", "8"),
        ("order-100", ""),
        ("auth_", ""),
    ] {
        let found = search(&org.owner, AUTHORIZATIONS, text).column("amount_minor");
        assert_eq!(found.concat(), amounts, "{text}");
        assert_eq!(search(&org.hire(json!({})).agent, AUTHORIZATIONS, text).count(), 0, "{text}");
        assert_eq!(search(&org.another(json!({})).owner, AUTHORIZATIONS, text).count(), 0);
    }
    let active = org.owner.get(&format!("{AUTHORIZATIONS}?search=caf&status=active"));
    assert_eq!(active.column("amount_minor"), ["8"]);
    search(&org.owner, AUTHORIZATIONS, " ").invalid("search");
}

#[test]
fn an_order_is_found_by_each_of_its_names_in_any_case_and_spacing() {
    let (org, key) = (sandbox(), new_key());
    let quote = org.merchant.post(QUOTES, json!({})).str("quoteId");
    let order = json!({"quoteId": quote, "externalRef": "Bestilling-Ø1"});
    let id = org.merchant.key(&key).post(ORDERS, order).str("orderId");
    org.merchant.fresh().post(ORDERS, json!({"externalRef": "Bestilling-Ø10"})).is(201);
    for text in [&id, &quote, &key, "bestilling-ø1"] {
        let text = format!(" {} ", text.to_uppercase());
        assert_eq!(search(&org.owner, ORDERS, &text).column("orderId"), [&*id], "{text}");
        assert_eq!(search(&org.another(json!({})).owner, ORDERS, &text).count(), 0);
    }
    org.owner.get(&format!("{ORDERS}?search=a&externalRef=b")).invalid("search");
}

#[test]
fn a_search_looks_at_a_bounded_stretch_and_goes_on_with_no_gap() {
    let folder = Folder::new();
    let (db, org) = served(&folder, &[]);
    org.merchant.fresh().post(ORDERS, json!({"externalRef": "newest"})).is(201);
    org.bind(5);
    // Each copy is older than its original. The two that are marked lie on both sides of the bound.
    let copies = "WITH RECURSIVE copies (n) AS
                      (SELECT 2 UNION ALL SELECT n + 1 FROM copies WHERE n < 50002)";
    let name = "CASE n WHEN 50000 THEN 'marked' WHEN 50001 THEN 'MARKED' ELSE n END";
    let sql = format!(
        "{copies} INSERT INTO orders SELECT id - n, organization_id, NULL, {name},
             1, status, price_minor, created_at, updated_at, members, NULL FROM orders, copies;
         {copies} INSERT INTO authorizations (id, organization_id, agent_id, policy_version,
             decision, status, created_at, charged, spent_minor, terms, reasons, missing, merchant)
         SELECT id - n, organization_id, agent_id, 1, 'DENIED', 'denied', created_at, 0, 0, terms,
             reasons, missing, lower({name}) FROM authorizations, copies;
         INSERT INTO indexed_authorizations
         SELECT organization_id, status, id, agent_id, merchant, expires_at FROM authorizations
         WHERE idempotency_key IS NULL"
    );
    Connection::open(db).unwrap().execute_batch(&sql).unwrap();
    for (list, id) in [(ORDERS, "orderId"), (AUTHORIZATIONS, "authorization_id")] {
        let first = search(&org.owner, list, "marked");
        assert_eq!(first.column(id), [first.str("searched_to")]);
        assert_eq!(first["has_more"], true);
        let rest =
            org.owner.get(&format!("{list}?search=marked&after={}", first.str("searched_to")));
        assert_eq!((rest.count(), &rest["has_more"]), (1, &json!(false)));
        assert!(rest["searched_to"].is_null());
    }
}
