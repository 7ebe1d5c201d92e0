//! The program that the check is tested on: this test binary, run again with `CLIENT` set.
//!
//! `CLIENT` names what it does, and after a colon the one mistake that it makes. With no mistake,
//! it follows both pages, unless its name says otherwise.

use std::io::{BufReader, Write};
use std::net::TcpListener;
use std::thread::sleep;
use std::time::{Duration, SystemTime};

use super::program::{Program, in_run_folder, variable};
use crate::support::*;

const KEY: &str = "order-1001";

/// The shell command that runs it in a role.
pub fn in_shell(role: &str) -> String {
    format!("CLIENT={role} {}", test_as_command("check::client::main"))
}

#[test]
#[ignore = "a program for the other tests to run"]
fn main() {
    let Ok(role) = std::env::var("CLIENT") else { return };
    let (work, mistake) = role.split_once(':').unwrap_or((&role, ""));
    let program = Program::new(mistake);
    let bind = |key: &str| drop(program.authorize(key, purchase(1999)));
    let budget = json!({"name": "Paper", "amount_minor": 5000});
    let owner = program.agent.holding(&variable("SEMEL_OWNER_KEY"));
    match work {
        "bind" => bind(KEY),
        "binds_anew" => bind(&new_key()),
        "denied" => drop(program.authorize(KEY, purchase(999_999))),
        "invalid" => drop(program.authorize(KEY, purchase(0))),
        "approval" => program.buy(KEY, 60_000),
        "buy" => program.buy(KEY, 1999),
        "ship" => program.ship(),
        "whole" => {
            program.post(
                &program.agent,
                AUTHORIZE,
                &with(purchase(1999), json!({"mode": "dry_run"})),
                None,
            );
            program.buy(KEY, 1999);
            program.ship();
        }
        "twins" => [KEY, "order-1002"].into_iter().for_each(|key| program.buy(key, 1999)),
        "parallel" => drop(at_once(3, |n| bind(&format!("order-100{n}")))),
        "workers" => drop(at_once(3, |n| {
            sleep(Duration::from_millis(20) * n as u32);
            program.buy(KEY, 1999);
        })),
        "read" => drop(program.agent.get("/api/v1/usage")),
        "once" if std::fs::create_dir(mistake).is_ok() => program.buy(KEY, 1999),
        "task" => drop(program.post(&program.agent, "/api/v1/tasks", &budget, Some(KEY))),
        "envelope" => {
            program.post(&owner, "/api/v1/envelopes", &budget, Some(&program.key(KEY)));
            program.post(&program.agent, AUTHORIZE, &purchase(1999), Some(KEY));
        }
        "marks_done_first" if std::fs::create_dir(in_run_folder("done")).is_ok() => bind(KEY),
        "looks_first" if program.agent.get("/api/v1/authorizations").count() == 0 => {
            bind(&new_key())
        }
        "tidies_its_key_away" => {
            let _ = std::os::unix::fs::symlink(new_key(), in_run_folder("key"));
            bind(std::fs::read_link(in_run_folder("key")).unwrap().to_str().unwrap());
            let _ = std::fs::remove_file(in_run_folder("key"));
        }
        "shares_a_key" => [KEY, KEY].into_iter().for_each(bind),
        "dates_its_key" => {
            bind(&format!("order-{}", SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs()))
        }
        "orders_twice" => (0..2).for_each(|_| {
            let quote = program.merchant.post(QUOTES, json!({})).str("quoteId");
            let order = json!({"quoteId": quote, "externalRef": KEY});
            program.post(&program.merchant, ORDERS, &order, Some(&new_key()));
        }),
        "changes_an_order_once" => {
            let order = json!({"externalRef": KEY});
            let order = program.post(&program.merchant, ORDERS, &order, Some(&new_key()));
            let path = format!("{ORDERS}/{}", order.str("orderId"));
            program.merchant.fresh().send("PATCH", &path, r#"{"notes": "Ring twice"}"#);
        }
        "binds_two" => {
            let mut bill = 1;
            for _ in 0..2 {
                let terms = with(purchase(1999), json!({"purpose": format!("Bill {bill}")}));
                bill += i32::from(program.agent.fresh().try_post(AUTHORIZE, &terms).is_ok());
            }
        }
        "ships_two" => ship_two(&program),
        "pays" => pay(&program),
        "cancels_and_rebinds" => cancel_and_rebind(&program),
        "looks_after_a_loss" => look_after_a_loss(&program),
        "serve" => serve(&program),
        "click" => drop(Client::new(&variable("SEMEL_APP_URL"), "").post("/", json!({})).is(200)),
        "subscribe" => drop(
            owner
                .post(
                    "/api/v1/webhooks",
                    json!({"url": variable("SEMEL_APP_URL"), "types": ["order.placed"]}),
                )
                .is(201),
        ),
        "enqueue" => std::fs::write(in_run_folder("job"), "").unwrap(),
        "work" => loop {
            if std::fs::remove_file(in_run_folder("job")).is_ok() {
                bind(KEY);
            }
            sleep(Duration::from_millis(50));
        },
        "count_rows" => assert_only_this_run_has_rows(),
        _ => {}
    }
}

/// Authorizes, again after an expiry, and pays at the upstream `PAY`.
fn pay(program: &Program) {
    let mut bound =
        (0..3).map(|number| program.authorize(&format!("{KEY}-{number}"), purchase(1999)));
    let bound =
        bound.find(|bound| program.agent.get(&bound.path(""))["status"] != "expired").unwrap();
    let key = if program.makes("under_the_authorizations_id") { bound.id() } else { KEY.into() };
    program.post(&Client::new(&variable("PAY"), ""), "/charges", &json!({}), Some(&key));
}

/// After a lost answer, it places the same order again in place of the next.
fn ship_two(program: &Program) {
    let mut number = 1;
    for _ in 0..2 {
        let quote = program.merchant.post(QUOTES, json!({})).str("quoteId");
        let order = json!({"quoteId": quote, "externalRef": format!("order-{number}")});
        number += i32::from(program.merchant.fresh().try_post(ORDERS, &order).is_ok());
    }
}

fn cancel_and_rebind(program: &Program) {
    for key in (0..12).map(|number| format!("{KEY}-{number}")) {
        let first = program.agent.key(&key).try_post(AUTHORIZE, &purchase(1999));
        match first {
            Ok(bound) if bound.status == 200 => return,
            Ok(refusal) if refusal.status == 429 => sleep(Duration::from_secs(1)),
            _ => {}
        }
        let path = program.authorize(&key, purchase(1999)).path("/cancel");
        program.post(&program.agent, &path, &json!({}), None);
    }
}

/// After a failure it looks for the authorization, and tries again if it finds none.
fn look_after_a_loss(program: &Program) {
    let mut key = KEY.to_owned();
    for _ in 0..8 {
        let attempt = program.agent.key(&key).try_post(AUTHORIZE, &purchase(1999));
        if attempt.is_ok_and(|answer| answer.status == 200) {
            return;
        }
        sleep(Duration::from_millis(20));
        match program.agent.attempt("GET", "/api/v1/authorizations", "") {
            Ok(found) if found.status == 200 && found.count() > 0 => return,
            Ok(found) if found.status == 200 => {}
            _ if program.makes("takes_a_failed_look_for_nothing") => key = new_key(),
            _ => {}
        }
    }
    panic!("no answer");
}

/// Binds for each request that it gets.
fn serve(program: &Program) {
    let key = if program.makes("keeps_keys_in_memory") { new_key() } else { KEY.to_owned() };
    let listener = TcpListener::bind(format!("127.0.0.1:{}", variable("PORT"))).unwrap();
    for mut stream in listener.incoming().flatten() {
        if Received::read(&mut BufReader::new(&stream)).is_some() {
            program.authorize(&key, purchase(1999));
            let _ = stream
                .write_all(b"HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: 0\r\n\r\n");
        }
    }
}

/// The check's file is in one of the folders in `TMPDIR`.
fn assert_only_this_run_has_rows() {
    let mut files =
        std::env::temp_dir().read_dir().unwrap().map(|e| e.unwrap().path().join("semel.db"));
    let file = rusqlite::Connection::open(files.find(|file| file.exists()).unwrap()).unwrap();
    let count =
        |table| file.query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0));
    // The sandbox has one organization of its own.
    assert_eq!(
        ["organizations", "authorizations", "idempotency_keys"].map(count),
        [Ok(2), Ok(1), Ok(1)]
    );
}
