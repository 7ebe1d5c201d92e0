//! The server that `semel check-server` is tested on: this test binary, run again with `SHOP` set
//! to the one mistake that it makes, or to `right`.
//!
//! An order and its key are one line of the file `orders`, so a crash keeps both or neither.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::sleep;
use std::time::Duration;

use parking_lot::Mutex;

use crate::support::*;

const WORK: Duration = Duration::from_millis(20);

/// Prints the number of orders.
pub const COUNT: &str = r#"cat "$SEMEL_RUN_DIR/orders" | wc -l"#;

pub fn in_shell(mistake: &str) -> String {
    format!("SHOP={mistake} {}", test_as_command("check_server::shop::main"))
}

#[test]
#[ignore = "a server for the other tests to run"]
fn main() {
    let Ok(mistake) = std::env::var("SHOP") else { return };
    let shop = Shop::open(mistake);
    let listener = TcpListener::bind(format!("127.0.0.1:{}", std::env::var("PORT").unwrap()));
    std::thread::scope(|threads| {
        for stream in listener.unwrap().incoming().flatten() {
            let shop = &shop;
            threads.spawn(move || {
                if let Some(request) = Received::read(&mut BufReader::new(&stream)) {
                    let _ = (&stream).write_all(&shop.answer(&request, &stream));
                }
            });
        }
    });
}

fn path(name: &str) -> String {
    format!("{}/{name}", std::env::var("SEMEL_RUN_DIR").unwrap())
}

fn append(file: &str, record: &Value) {
    let file = File::options().create(true).append(true).open(path(file));
    file.unwrap().write_all(format!("{record}\n").as_bytes()).unwrap();
}

/// Each record of a file, by its key.
fn records(file: &str) -> HashMap<String, Value> {
    let text = std::fs::read_to_string(path(file)).unwrap_or_default();
    let records = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    records.map(|record| (record["key"].as_str().unwrap().to_owned(), record)).collect()
}

fn has_hung_up(stream: &TcpStream) -> bool {
    stream.set_read_timeout(Some(Duration::from_millis(1))).unwrap();
    stream.peek(&mut [0]).is_ok_and(|length| length == 0)
}

struct Shop {
    mistake: String,
    requests: AtomicUsize,
    keys: Mutex<Keys>,
}

struct Keys {
    done: HashMap<String, Value>,
    in_flight: HashSet<String>,
}

impl Shop {
    fn open(mistake: String) -> Self {
        let done = match &*mistake {
            "keeps_keys_in_memory" => HashMap::new(),
            "stores_the_key_later" | "stores_the_key_first" => records("keys"),
            _ => records("orders"),
        };
        let in_flight = records("claims").into_keys().collect();
        Self { mistake, requests: AtomicUsize::new(0), keys: Mutex::new(Keys { done, in_flight }) }
    }

    fn makes(&self, mistake: &str) -> bool {
        self.mistake == mistake
    }

    fn key(&self, request: &Received, body: &Value) -> Option<String> {
        let caller = request.header("authorization").unwrap_or_default();
        let key = request.header("idempotency-key")?;
        Some(match &*self.mistake {
            "ignores_keys" => new_key(),
            "refuses_bare_keys" if !key.starts_with('"') => return None,
            "ignores_bare_keys" if !key.starts_with('"') => new_key(),
            "shares_keys" => key.to_owned(),
            "truncates_keys" => format!("{caller} {key:.100}"),
            "puts_the_amount_in_the_key" => format!("{caller} {key} {}", body["amount"]),
            _ => format!("{caller} {key}"),
        })
    }

    fn answer(&self, request: &Received, stream: &TcpStream) -> Vec<u8> {
        let refusal = |status| json_response(status, json!({"request_id": new_key()}));
        let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
        let Some(key) = self.key(request, &body).filter(|_| body["amount"].is_u64()) else {
            return refusal(400);
        };
        if self.makes("limits_every_other_request")
            && self.requests.fetch_add(1, SeqCst).is_multiple_of(2)
        {
            return refusal(429);
        }
        let mut keys = self.keys.lock();
        if let Some(order) = keys.done.get(&key) {
            let has_other_bytes = order["bytes"] != request.text();
            if (order["body"] != body && !self.makes("compares_nothing"))
                || (has_other_bytes && self.makes("compares_bytes"))
            {
                return refusal(if self.makes("refuses_with_409") { 409 } else { 422 });
            } else if !(has_other_bytes && self.makes("runs_other_bytes")) {
                return self.confirmation(order, true);
            }
        }
        if !keys.in_flight.insert(key.clone()) && !self.makes("takes_no_lock") {
            if self.makes("charges_each_copy") {
                drop(keys);
                let mut order = eventually(|| self.keys.lock().done.get(&key).cloned());
                order["charge_id"] = new_key().into();
                return self.confirmation(&order, true);
            }
            return refusal(if self.makes("fails_in_flight") { 500 } else { 409 });
        }
        drop(keys);

        let order = json!({"id": new_key(), "charge_id": new_key(), "key": key, "body": body, "bytes": request.text()});
        self.work(&order);
        let is_abandoned = has_hung_up(stream);
        let mut keys = self.keys.lock();
        if !(is_abandoned && self.makes("stays_locked_after_a_hang_up")) {
            keys.in_flight.remove(&key);
        }
        if !(is_abandoned && self.mistake.ends_with("_after_a_hang_up")) {
            keys.done.insert(key, order.clone());
        }
        self.confirmation(&order, false)
    }

    fn work(&self, order: &Value) {
        match &*self.mistake {
            "claims_on_disk" => append("claims", order),
            "stores_the_key_first" => append("keys", order),
            _ => {}
        }
        sleep(WORK);
        append("orders", order);
        sleep(WORK);
        if self.makes("stores_the_key_later") {
            append("keys", order);
        }
    }

    fn confirmation(&self, order: &Value, is_replay: bool) -> Vec<u8> {
        let status =
            self.mistake.strip_prefix("replays_as_").filter(|_| is_replay).unwrap_or("201");
        let mut head = format!("{status} Done");
        if !(is_replay && self.makes("forgets_the_location")) {
            head += &format!("\r\nlocation: /orders/{}", order["id"].as_str().unwrap());
        }
        let mut body = json!({"id": order["id"], "charge_id": order["charge_id"], "amount": order["body"]["amount"]});
        if is_replay && self.makes("replays_less") {
            body["amount"].take();
        }
        response(&head, body.to_string())
    }
}
