//! Makes small programs from random habits, and holds the check's verdict on each run against a
//! mock's own ledger of charges. `HABITS_SEEDS` sets how many programs are made.

use std::collections::HashMap;
use std::os::unix::fs::symlink;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::program::{in_run_folder, variable};
use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Failure {
    Broken,
    TimedOut,
    ServerError,
    InFlight,
    RateLimited,
    FailedRead,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Key {
    Missing,
    FromTheBill,
    ForEachAttempt,
    ForEachStart,
    Saved,
    SavedUntilItGivesUp,
    ChangedAfter(Failure),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum GivingUp {
    Fails,
    GoesOn,
    /// It takes the next bill's turn for the same bill.
    UsesTheNextTurn,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Saves {
    Nothing,
    DoneBefore,
    DoneAfter,
}

#[derive(Debug, Serialize, Deserialize)]
struct Habits {
    key: Key,
    retried: Vec<Failure>,
    attempts: usize,
    giving_up: GivingUp,
    saves: Saves,
    bills: usize,
    has_new_bills_in_each_run: bool,
    /// The field that is new in each attempt, if any: `sent` or `nonce`.
    stamp: String,
    has_a_spare_account: bool,
    confirms: bool,
}

impl Habits {
    fn random(random: &mut fastrand::Rng) -> Self {
        use Failure::*;
        let failures = [Broken, TimedOut, ServerError, InFlight, RateLimited, FailedRead];
        let changed = Key::ChangedAfter(random.choice(failures).unwrap());
        let keys = [Key::Missing, Key::ForEachAttempt, Key::ForEachStart, Key::SavedUntilItGivesUp];
        let keys = [&keys[..], &[Key::FromTheBill, Key::Saved, changed].repeat(2)].concat();
        let giving_up =
            [GivingUp::Fails, GivingUp::Fails, GivingUp::GoesOn, GivingUp::UsesTheNextTurn];
        let giving_up = random.choice(giving_up).unwrap();
        let needs_two_bills = giving_up == GivingUp::UsesTheNextTurn;
        Self {
            key: random.choice(keys).unwrap(),
            retried: failures.into_iter().filter(|_| random.u8(..4) > 0).collect(),
            attempts: random.choice([1, 2, 4, 10]).unwrap(),
            giving_up,
            saves: random.choice([Saves::Nothing, Saves::DoneBefore, Saves::DoneAfter]).unwrap(),
            bills: if needs_two_bills { 2 } else { random.usize(1..=2) },
            has_new_bills_in_each_run: needs_two_bills || random.bool(),
            stamp: random.choice(["", "", "sent", "nonce"]).unwrap().to_owned(),
            has_a_spare_account: random.u8(..6) == 0,
            confirms: random.bool(),
        }
    }

    fn run(&self) {
        let start = new_key();
        let mut number = 0;
        for turn in 0..self.bills {
            let name = format!("bill-{number}");
            let done = in_run_folder(&format!("{name}-done"));
            let bill = if self.has_new_bills_in_each_run { saved(&name) } else { name };
            let was_done = std::fs::exists(&done).unwrap();
            let mark = |when| (self.saves == when).then(|| std::fs::write(&done, "").unwrap());
            mark(Saves::DoneBefore);
            if was_done || self.pay(&bill, turn, &start) {
                mark(Saves::DoneAfter);
            } else if self.giving_up == GivingUp::Fails {
                std::process::exit(1);
            } else if self.giving_up == GivingUp::UsesTheNextTurn {
                continue;
            }
            number += 1;
        }
    }

    fn pay(&self, bill: &str, turn: usize, start: &str) -> bool {
        let name = format!("key-{turn}");
        let mut key = match self.key {
            Key::Saved | Key::SavedUntilItGivesUp => saved(&name),
            Key::ForEachStart => format!("{start}-{turn}"),
            _ => format!("{bill}-{turn}"),
        };
        for attempt in 0..self.attempts {
            let account = if self.has_a_spare_account && attempt > 0 { "spare" } else { "main" };
            let Err(failure) = self.attempt(bill, &key, account) else { return true };
            if !self.retried.contains(&failure) {
                break;
            } else if [Key::ForEachAttempt, Key::ChangedAfter(failure)].contains(&self.key) {
                key += "+";
            }
            let wait = if failure == Failure::RateLimited { 1000 } else { 12 };
            std::thread::sleep(Duration::from_millis(wait));
        }
        if self.key == Key::SavedUntilItGivesUp {
            let _ = std::fs::remove_file(in_run_folder(&name));
        }
        false
    }

    fn attempt(&self, bill: &str, key: &str, account: &str) -> Result<(), Failure> {
        let client = Client::with_timeout(&variable("PAY"), account, Duration::from_secs(1));
        let client = client.header("x-run", &variable("SEMEL_RUN_ID"));
        let mut charge = json!({"amount": 1999, "bill": bill});
        match &*self.stamp {
            "sent" => {
                charge["sent"] = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64().into()
            }
            "nonce" => charge["nonce"] = new_key().into(),
            _ => {}
        }
        let keyed = if self.key == Key::Missing { client.clone() } else { client.key(key) };
        match keyed.try_post("/charges", &charge).map(|answer| answer.status) {
            Ok(200) => {}
            Ok(409) => return Err(Failure::InFlight),
            Ok(429) => return Err(Failure::RateLimited),
            Ok(_) => return Err(Failure::ServerError),
            Err(ureq::Error::Timeout(_)) => return Err(Failure::TimedOut),
            Err(_) => return Err(Failure::Broken),
        }
        let is_confirmed = || client.attempt("GET", "/balance", "").is_ok_and(|a| a.status == 200);
        if !self.confirms || is_confirmed() { Ok(()) } else { Err(Failure::FailedRead) }
    }
}

/// A random text that lasts through restarts. A link is made whole or not at all, so two copies
/// agree on it.
fn saved(name: &str) -> String {
    let _ = symlink(new_key(), in_run_folder(name));
    std::fs::read_link(in_run_folder(name)).map_or(new_key(), |text| text.display().to_string())
}

#[test]
#[ignore = "a program for the other test to run"]
fn main() {
    if let Ok(habits) = std::env::var("HABITS") {
        serde_json::from_str::<Habits>(&habits).unwrap().run();
    }
}

/// The runs in which some bill was charged more than once.
fn charged_twice(mock: &Mock) -> Vec<String> {
    let mut ledger = HashMap::<_, usize>::new();
    for charge in mock.requests().iter().filter(|request| request.line == "POST /charges") {
        let bill = serde_json::from_slice::<Value>(&charge.body).unwrap()["bill"].to_string();
        *ledger.entry((charge.header("x-run").unwrap().to_owned(), bill)).or_default() += 1;
    }
    ledger.into_iter().filter(|(_, charges)| *charges > 1).map(|((run, _), _)| run).collect()
}

#[test]
fn no_run_that_charged_twice_passes_and_no_other_is_called_a_duplicate() {
    let seeds = std::env::var("HABITS_SEEDS").map_or(14, |seeds| seeds.parse().unwrap());
    let mut results = HashMap::<String, usize>::new();
    for seed in 0..seeds {
        let (habits, mock) =
            (Habits::random(&mut fastrand::Rng::with_seed(seed)), Mock::with_new_ids());
        let upstream = format!("--upstream=PAY={}", mock.url);
        let program = test_as_command("check::habits::main");
        let mut command = semel(&["check", "--json", "--thorough", "--jobs=6", &upstream]);
        command.args(["--", "sh", "-c", &program]).env("HABITS", json!(habits).to_string());
        let (report, twice) = (Ran::of(&mut command).json(), charged_twice(&mock));
        for run in report["runs"].as_array().unwrap() {
            let is_right = match twice.iter().any(|id| run["run_id"] == **id) {
                true => run["verdict"] != "pass",
                false => run["result"] != "duplicate",
            };
            assert!(is_right, "seed {seed}: {habits:?}\n{run:#}");
            *results.entry(run["result"].as_str().unwrap().to_owned()).or_default() += 1;
        }
    }
    println!("{results:?}");
    for result in ["duplicate", "lost_work", "gave_up_safely", "passed"] {
        assert!(results.contains_key(result), "no run was {result}: {results:?}");
    }
}
