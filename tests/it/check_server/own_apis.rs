//! semel's own two APIs pass the check, crashes included.

use super::{check_server, rounds};
use crate::support::*;

#[test]
#[ignore = "a --count command for the other tests to run"]
fn count() {
    let (Ok(db), Ok(table)) = (std::env::var("DB"), std::env::var("TABLE")) else { return };
    let file = rusqlite::Connection::open(db).unwrap();
    let count = file.query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0));
    println!("\n{}", count.unwrap_or(-1_i64));
}

fn passes(dialect: &str, path: &str, role: &str, body: Value, table: &str) {
    let folder = Folder::new();
    let db = folder.file("semel.db");
    let ready = run(&["init", "--db", &db, "--rate-limit=none"]).exits(0).json();
    let server = Server::start(&["serve", "--db", &db]);
    let admin = server.client(ready["keys"]["admin"].as_str().unwrap());
    let settings = json!({"rate_limit_per_minute": null});
    let [one, other] = [(); 2].map(|()| {
        let founded = admin.post("/admin/organizations", settings.clone()).is(201);
        format!("Authorization: Bearer {}", founded["keys"][role].as_str().unwrap())
    });
    drop(server);

    let quoted = |word: &str| shlex::try_quote(word).unwrap().into_owned();
    let [binary, db] = [env!("CARGO_BIN_EXE_semel"), &db].map(quoted);
    let app = format!("{binary} serve --quiet --db {db} --listen 127.0.0.1:$PORT");
    let count = test_as_command("check_server::own_apis::count");
    let count = format!("DB={db} TABLE={table} {count} --nocapture");
    let request = ["-H", &one, "--other-caller", &other, "-d", &body.to_string()];
    let options = ["--app", &app, "--count", &count, "--dialect", dialect, "--strict", "--json"];
    for _ in rounds() {
        let report = check_server(path, &[&request[..], &options].concat()).exits(0).json();
        assert_eq!(column(&report["runs"], "verdict"), ["pass"; 8], "{report}");
    }
}

#[test]
fn spend_authorizations_pass() {
    passes("quattrino", AUTHORIZE, "agent", purchase(1), "authorizations");
}

#[test]
fn orders_pass() {
    passes("delivr", ORDERS, "merchant", json!({"dropoff": {"address": "Storgata 1"}}), "orders");
}

#[test]
fn a_server_on_https_is_checked_if_its_certificate_is_trusted() {
    let folder = Folder::new();
    let [authority, certificate, key] = certificates_for(&folder, "127.0.0.1");
    let server = Server::start(&["sandbox", "--tls-cert", &certificate, "--tls-key", &key]);
    let mut check = semel(&["check-server", &format!("{}{AUTHORIZE}", server.url)]);
    check.args(["-H", "Authorization: Bearer semel_test_agent", "--only=repeat,concurrent", "-d"]);
    check.arg(purchase(1).to_string());
    assert!(Ran::of(&mut check).exits(3).stdout.contains("certificate"));
    Ran::of(check.env("SSL_CERT_FILE", authority)).exits(0);
}
