//! An organization's whole life: suspended, given a new owner, moved, redacted and erased.

mod erasure;
mod moving;
mod redaction;
mod rotation;
mod suspension;

use crate::support::*;

fn suspend(org: &Org) {
    org.admin.post(&org.admin_path("/suspend"), json!({})).is(200);
}

fn erase(org: &Org) -> Answer {
    org.admin.send("DELETE", &org.admin_path(""), "")
}

/// A purchase whose key and text have `word` in them. Texts of many lengths make SQLite move rows
/// about, and the longest need pages of their own.
fn buy(org: &Org, word: &str, n: usize) -> Answer {
    let text = |most: usize| format!("{word} ").repeat(1 + n * 7 % most);
    let terms = json!({"purpose": text(20), "attributes": {"for": text(20), "more": text(450)}});
    org.agent.key(&format!("order-no-{n}")).post(AUTHORIZE, with(purchase(1), terms))
}

/// Two organizations whose rows lie among each other's, with `word` in every table of the first.
fn fill(org: &Org, word: &str, neighbour: &Org, purchases: usize) {
    let budget = json!({"name": word, "amount_minor": 9});
    org.owner.post("/api/v1/envelopes", budget.clone()).is(201);
    org.agent.post("/api/v1/tasks", budget).is(201);
    org.owner.post("/api/v1/agents", json!({"name": word})).is(201);
    org.staff("approver", word);
    let service = json!({"service_id": word, "merchant": word, "amount_minor": 1});
    org.owner.post("/api/v1/services", service).is(201);
    let url = format!("https://hooks.example.test/{word}");
    org.owner.post("/api/v1/webhooks", json!({"url": url, "types": ["agent.paused"]})).is(201);
    org.merchant.post(QUOTES, json!({"dropoff": {"name": word}})).is(201);
    org.merchant.fresh().post(ORDERS, json!({"externalRef": word, "dropoff": {}})).is(201);
    at_once(8, |thread| {
        for n in (thread..purchases).step_by(8) {
            let paid = buy(org, word, n).authorized();
            buy(neighbour, "neighbour", n).authorized();
            org.report(&paid, json!({"status": "succeeded", "reference": format!("{word}{n}")}))
                .is(200);
        }
    });
}

/// Whether a server publishes the key that signed a purchase's proof.
fn verifies(org: &Org, bound: &Answer) -> bool {
    use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
    use ring::signature::{ED25519, UnparsedPublicKey};
    let (proof, decode) = (bound.str("proof"), |part: &str| BASE64_URL_SAFE_NO_PAD.decode(part));
    let (signed, signature) = proof.rsplit_once('.').unwrap();
    let header: Value =
        serde_json::from_slice(&decode(signed.split_once('.').unwrap().0).unwrap()).unwrap();
    let keys = org.agent.holding("").get("/.well-known/jwks.json");
    keys["keys"].as_array().unwrap().iter().filter(|key| key["kid"] == header["kid"]).any(|key| {
        let public = UnparsedPublicKey::new(&ED25519, decode(key["x"].as_str().unwrap()).unwrap());
        public.verify(signed.as_bytes(), &decode(signature).unwrap()).is_ok()
    })
}

fn proven(org: &Org) -> Answer {
    org.bind_with(1, json!({"proof_audience": "shop"})).authorized()
}

fn serve(db: &str) -> Server {
    Server::start(&["serve", "--db", db])
}

/// One number from a file that a server may be writing.
fn number_in(db: &str, sql: &str) -> i64 {
    let file =
        rusqlite::Connection::open_with_flags(db, rusqlite::OpenFlags::SQLITE_OPEN_READ_ONLY);
    file.unwrap().query_one(sql, [], |row| row.get(0)).unwrap()
}
