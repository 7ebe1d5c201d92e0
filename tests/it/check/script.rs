//! The program that the check is tested on with upstreams: this test binary, run again with
//! `SCRIPT` set to a list of steps.
//!
//! A step is a request, which is retried until it has an answer. In its texts, `{id}` is the id or
//! the token in the last answer that had one, `{attempt}` is new for each attempt, and `{process}`
//! is new each time the program starts. `{now}` is the time. `{tries}`, `{replays}` and `{starts}`
//! count the step's earlier attempts, the replays among them, and the program's earlier starts.

use std::process::Command;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::program::in_run_folder;
use crate::support::*;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Step {
    /// The variable that holds the API's URL.
    api: String,
    line: String,
    headers: Vec<(String, String)>,
    body: String,
    attempts: usize,
}

/// A request to the upstream `PAY`, such as `POST /v1/charges`.
pub fn step(line: &str, body: impl ToString) -> Step {
    Step {
        api: "PAY".into(),
        line: line.into(),
        body: body.to_string(),
        headers: Vec::new(),
        attempts: 5,
    }
}

impl Step {
    pub fn at(self, api: &str) -> Self {
        Self { api: api.into(), ..self }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    pub fn tried(self, attempts: usize) -> Self {
        Self { attempts, ..self }
    }

    pub fn key(self, key: &str) -> Self {
        self.header("idempotency-key", key)
    }

    fn send(&self, fill: impl Fn(&str) -> String) -> Result<Answer, ureq::Error> {
        let variable = |name: &str| std::env::var(name).unwrap();
        let is_semel = self.api == "SEMEL_URL";
        let api_key = if is_semel { variable("QUATTRINO_API_KEY") } else { String::new() };
        let mut client = Client::with_timeout(&variable(&self.api), &api_key, TIMEOUT);
        for (name, value) in &self.headers {
            client = client.header(name, &fill(value));
        }
        let (method, path) = self.line.split_once(' ').unwrap();
        client.attempt(method, &fill(path), fill(&self.body))
    }
}

const TIMEOUT: Duration = Duration::from_secs(3);

/// The words that run this program, once `SCRIPT` is set.
pub fn words() -> [String; 5] {
    let binary = std::env::current_exe().unwrap();
    let binary = binary.to_str().unwrap();
    [binary, "--exact", "check::script::main", "--ignored", "--nocapture"].map(str::to_owned)
}

pub fn in_shell() -> String {
    shlex::try_join(words().iter().map(String::as_str)).unwrap()
}

pub fn command(steps: &[Step], options: &[&str]) -> Command {
    let mut command = semel(&["check"]);
    command.env("SCRIPT", json!(steps).to_string()).args(options).arg("--").args(words());
    command
}

#[test]
#[ignore = "a program for the other tests to run"]
fn main() {
    let Ok(script) = std::env::var("SCRIPT") else { return };
    let process = new_key();
    let starts = (0..).find(|n| std::fs::create_dir(in_run_folder(&format!("start-{n}"))).is_ok());
    let mut id = String::new();
    for step in serde_json::from_str::<Vec<Step>>(&script).unwrap() {
        let mut replays = 0;
        let answer = (0..step.attempts).find_map(|tries| {
            let attempt = new_key();
            let answer = step.send(|text| {
                text.replace("{id}", &id)
                    .replace("{attempt}", &attempt)
                    .replace("{process}", &process)
                    .replace(
                        "{now}",
                        &std::time::UNIX_EPOCH.elapsed().unwrap().as_micros().to_string(),
                    )
                    .replace("{tries}", &tries.to_string())
                    .replace("{replays}", &replays.to_string())
                    .replace("{starts}", &starts.unwrap().to_string())
            });
            replays += usize::from(
                answer.as_ref().is_ok_and(|a| a.header("idempotent-replayed").is_some()),
            );
            let wait = match answer {
                Ok(answer) if answer.status == 429 => 1000,
                Ok(answer) if answer.status != 409 && answer.status < 500 => return Some(answer),
                _ => 15 << tries,
            };
            std::thread::sleep(Duration::from_millis(wait));
            None
        });
        let answer = answer.expect("no answer");
        assert!(answer.status < 400, "{} was refused: {}", step.line, answer.text);
        let made =
            ["id", "authorization_id", "access_token"].iter().find_map(|id| answer.json.get(id));
        id = made.map_or(id, |made| made.to_string().replace('"', ""));
    }
}
