//! A client of both APIs that retries as their pages say, but for one mistake.

use std::time::Duration;

use crate::support::*;

pub fn variable(name: &str) -> String {
    std::env::var(name).unwrap()
}

pub fn in_run_folder(name: &str) -> String {
    format!("{}/{name}", variable("SEMEL_RUN_DIR"))
}

pub struct Program {
    mistake: String,
    pub agent: Client,
    pub merchant: Client,
}

impl Program {
    pub fn new(mistake: &str) -> Self {
        let is_patient = matches!(mistake, "never_times_out" | "times_only_the_head");
        let timeout = Duration::from_secs(if is_patient { 600 } else { 3 });
        let client =
            |api_key| Client::with_timeout(&variable("SEMEL_URL"), &variable(api_key), timeout);
        Self {
            mistake: mistake.into(),
            agent: client("QUATTRINO_API_KEY"),
            merchant: client("DELIVR_API_KEY"),
        }
    }

    pub fn makes(&self, mistake: &str) -> bool {
        self.mistake == mistake
    }

    pub fn key(&self, key: &str) -> String {
        if self.makes("forgets_its_key") { new_key() } else { key.to_owned() }
    }

    /// One attempt, as a transport or an SDK makes it: with resends of its own.
    fn attempt(&self, client: &Client, path: &str, body: &Value) -> Result<Answer, ureq::Error> {
        let resends = match &*self.mistake {
            "new_key_behind_a_transport" => 1,
            "new_key_around_an_sdk" => 2,
            _ => 0,
        };
        if self.makes("times_only_the_head") {
            let stream = client.open(&format!("POST {path}"), &body.to_string());
            stream.set_read_timeout(Some(Duration::from_secs(2))).unwrap();
            stream.peek(&mut [0])?;
            stream.set_read_timeout(None).unwrap();
            let whole = std::io::read_to_string(stream)?;
            serde_json::from_str::<Value>(whole.split_once("\r\n\r\n").unwrap().1)
                .map_err(std::io::Error::from)?;
        }
        let mut answer = client.try_post(path, body);
        for _ in 0..resends {
            answer = answer.or_else(|_| client.try_post(path, body));
        }
        answer
    }

    pub fn post(&self, client: &Client, path: &str, body: &Value, key: Option<&str>) -> Answer {
        let (mut key, mut body) = (key.map(str::to_owned), body.clone());
        for attempt in 0..6 {
            let keyed = key.as_ref().map_or(client.clone(), |key| client.key(key));
            let (mut wait_ms, answer) = (15 << attempt, self.attempt(&keyed, path, &body));
            let failure = match answer {
                Ok(answer) if answer["error"]["retryable"] != true => return answer,
                Ok(answer) if answer.status == 409 && self.makes("takes_409_for_success") => {
                    return answer;
                }
                Ok(answer) => answer.status.to_string(),
                Err(ureq::Error::Timeout(_)) => "timeout".to_owned(),
                Err(_) if self.makes("takes_silence_for_success") => std::process::exit(0),
                Err(_) => "network".to_owned(),
            };
            assert!(!self.makes(&format!("gives_up_on_{failure}")), "giving up");
            if failure == "429" && !self.makes("ignores_retry_after") {
                wait_ms = 1000;
            }
            if self.makes("waits_a_minute") || (self.makes("waits_a_minute_later") && attempt == 2)
            {
                wait_ms = 60_000;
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

    pub fn authorize(&self, key: &str, request: Value) -> Answer {
        let key = self.key(key);
        let key = Some(&*key).filter(|_| !self.makes("sends_no_key"));
        let answer = self.post(&self.agent, AUTHORIZE, &request, key);
        if self.makes("asks_again") {
            return self.post(&self.agent, AUTHORIZE, &request, Some(&new_key()));
        }
        answer
    }

    pub fn buy(&self, key: &str, amount: i64) {
        let bound = self.authorize(key, purchase(amount)).is(200);
        if self.agent.get(&bound.path("?wait=1")).is(200)["status"] == "active" {
            let payment = if self.makes("pays_anew_after_a_restart") { &new_key() } else { key };
            let outcome = json!({"status": "succeeded", "reference": payment});
            let report = self.post(&self.agent, &bound.path("/outcome"), &outcome, None);
            assert!(report.status == 200 || !self.makes("fails_on_already_recorded"));
        }
    }

    pub fn ship(&self) {
        let saved = in_run_folder("quote");
        if self.makes("forgets_its_quote") {
            let _ = std::fs::remove_file(&saved);
        }
        if std::fs::read_link(&saved).is_err() {
            // A link is made whole or not at all, so two copies agree on one quote.
            let quote = self.post(&self.merchant, QUOTES, &json!({}), None).str("quoteId");
            let _ = std::os::unix::fs::symlink(quote, &saved);
        }
        let placement = json!({"quoteId": std::fs::read_link(saved).unwrap()});
        self.post(&self.merchant, ORDERS, &placement, Some("0b9f0c4e-6f1d-4a5e-9a3c-2d7e8f1a6b42"));
    }
}
