//! The program that the check is tested on: this test binary, run again with `CLIENT` set.
//!
//! `CLIENT` names what it does, and after a colon the one mistake that it makes. With no mistake,
//! it follows both pages.

use std::time::Duration;

use crate::support::*;

struct Program {
    mistake: String,
    agent: Client,
    merchant: Client,
}

impl Program {
    fn makes(&self, mistake: &str) -> bool {
        self.mistake == mistake
    }

    /// One attempt, as a transport or an SDK makes it: with resends of its own.
    fn attempt(&self, client: &Client, path: &str, body: &Value) -> Result<Answer, ureq::Error> {
        let resends = match &*self.mistake {
            "new_key_behind_a_transport" => 1,
            "new_key_around_an_sdk" => 2,
            _ => 0,
        };
        let mut answer = client.try_post(path, body);
        for _ in 0..resends {
            answer = answer.or_else(|_| client.try_post(path, body));
        }
        answer
    }

    fn post(&self, client: &Client, path: &str, body: &Value, key: Option<&str>) -> Answer {
        let (mut key, mut body) = (key.map(str::to_owned), body.clone());
        for attempt in 0..6 {
            let keyed = key.as_ref().map_or(client.clone(), |key| client.key(key));
            let (mut wait_ms, answer) = (15 << attempt, self.attempt(&keyed, path, &body));
            let failure = match answer {
                Ok(answer) if answer["error"]["retryable"] != true => return answer,
                Ok(answer) => answer.status.to_string(),
                Err(ureq::Error::Timeout(_)) => "timeout".to_owned(),
                Err(_) if self.makes("takes_silence_for_success") => std::process::exit(0),
                Err(_) => "network".to_owned(),
            };
            assert!(!self.makes(&format!("gives_up_on_{failure}")), "giving up");
            if failure == "429" && !self.makes("ignores_retry_after") {
                wait_ms = 1000;
            }
            let is_loss = failure == "network"
                && self.mistake.starts_with("new_key_")
                && !self.mistake.contains("_on_");
            if is_loss || self.makes(&format!("new_key_on_{failure}")) {
                key = Some(new_key());
            }
            if self.makes("stamps_each_attempt") || self.makes("new_key_and_amount") {
                body["amount_minor"] = json!(1000 + attempt);
            }
            std::thread::sleep(Duration::from_millis(wait_ms));
        }
        panic!("no answer");
    }

    fn authorize(&self, key: &str, request: Value) -> Answer {
        let key = if self.makes("forgets_its_key") { new_key() } else { key.to_owned() };
        let key = Some(&*key).filter(|_| !self.makes("sends_no_key"));
        let answer = self.post(&self.agent, AUTHORIZE, &request, key);
        if self.makes("asks_again") {
            return self.post(&self.agent, AUTHORIZE, &request, Some(&new_key()));
        }
        answer
    }

    fn buy(&self, key: &str, amount: i64) {
        let bound = self.authorize(key, purchase(amount)).is(200);
        if self.agent.get(&bound.path("?wait=1"))["status"] == "active" {
            let report = self.post(
                &self.agent,
                &bound.path("/outcome"),
                &json!({"status": "succeeded"}),
                None,
            );
            assert!(report.status == 200 || !self.makes("fails_on_already_recorded"));
        }
    }

    fn ship(&self) {
        let saved = std::env::var("SEMEL_RUN_DIR").unwrap() + "/quote";
        if !std::fs::exists(&saved).unwrap() || self.makes("forgets_its_quote") {
            std::fs::write(
                &saved,
                self.post(&self.merchant, QUOTES, &json!({}), None).str("quoteId"),
            )
            .unwrap();
        }
        let placement = json!({"quoteId": std::fs::read_to_string(saved).unwrap()});
        self.post(&self.merchant, ORDERS, &placement, Some("0b9f0c4e-6f1d-4a5e-9a3c-2d7e8f1a6b42"));
    }
}

#[test]
#[ignore = "a program for the other tests to run"]
fn main() {
    let Ok(role) = std::env::var("CLIENT") else { return };
    let (work, mistake) = role.split_once(':').unwrap_or((&role, ""));
    let client = |api: &str| {
        let variable = |name| std::env::var(format!("{api}_{name}")).unwrap();
        Client::with_timeout(&variable("BASE_URL"), &variable("API_KEY"), Duration::from_secs(3))
    };
    let program =
        Program { mistake: mistake.into(), agent: client("QUATTRINO"), merchant: client("DELIVR") };
    match work {
        "bind" => drop(program.authorize("order-1001", purchase(1999))),
        "denied" => drop(program.authorize("order-1001", purchase(999_999))),
        "invalid" => drop(program.authorize("order-1001", purchase(0))),
        "approval" => program.buy("order-1001", 60_000),
        "buy" => program.buy("order-1001", 1999),
        "ship" => program.ship(),
        "whole" => {
            program.agent.post(AUTHORIZE, with(purchase(1999), json!({"mode": "dry_run"})));
            program.buy("order-1001", 1999);
            program.ship();
        }
        "twins" => ["order-1001", "order-1002"].into_iter().for_each(|key| program.buy(key, 1999)),
        "parallel" => {
            drop(at_once(3, |n| program.authorize(&format!("order-100{n}"), purchase(1999))))
        }
        "read" => drop(program.agent.get("/api/v1/usage")),
        "once" if std::fs::create_dir(mistake).is_ok() => program.buy("order-1001", 1999),
        _ => {}
    }
}
