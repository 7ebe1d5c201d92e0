//! One piece of work, and the attempts to pay for it.
//!
//! Attempt `n` has the key `mcp-HASH-n`, where the hash is that of the `work_id`. So any process
//! can find the earlier attempts, and two that race for the next one send the same key.

use std::time::Duration;

use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::purchase::Purchase;
use super::{Api, Outcome, Told};
use crate::spend::{Decision, Status, Terms};
use crate::value::{Object, json};

const MAX_ATTEMPTS: usize = 20;

const WAITS_FOR_A_RIVAL: [Duration; 3] =
    [Duration::from_millis(50), Duration::from_millis(250), Duration::from_millis(1500)];

pub struct Work {
    /// What the keys of its attempts start with.
    prefix: String,
}

#[derive(Deserialize)]
struct Found {
    data: Vec<Purchase>,
}

impl Work {
    /// Keys are kept for ever, so this derivation must never change.
    pub fn named(work_id: &str) -> Self {
        let hash = String::from_iter(
            Sha256::digest(work_id)[..16].iter().map(|byte| format!("{byte:02x}")),
        );
        Self { prefix: format!("mcp-{hash}") }
    }

    /// The work that a purchase is a later attempt at. `None` for a first attempt.
    pub fn retried_by(purchase: &Purchase) -> Option<Self> {
        let (prefix, attempt) = purchase.state.idempotency_key.as_ref()?.rsplit_once('-')?;
        (prefix.starts_with("mcp-") && attempt != "1").then(|| Self { prefix: prefix.to_owned() })
    }

    fn key(&self, attempt: usize) -> String {
        format!("{}-{attempt}", self.prefix)
    }

    /// As they stand now, oldest first.
    pub fn attempts(&self, api: &Api) -> Outcome<Vec<Purchase>> {
        let mut attempts = Vec::new();
        while attempts.len() < MAX_ATTEMPTS {
            let query = form_urlencoded::Serializer::new(String::new())
                .append_pair("key", &self.key(attempts.len() + 1))
                .finish();
            let Found { mut data } = api.get(&format!("/authorizations?{query}"))?;
            let Some(attempt) = data.pop() else { break };
            attempts.push(attempt);
        }
        Ok(attempts)
    }

    /// A key is also refused as reused while its first request is still running. So this waits a
    /// little for there to be more than `known` attempts.
    fn attempts_beyond(&self, api: &Api, known: usize) -> Outcome<Vec<Purchase>> {
        for wait in WAITS_FOR_A_RIVAL {
            let attempts = self.attempts(api)?;
            if attempts.len() > known {
                return Ok(attempts);
            }
            std::thread::sleep(wait);
        }
        self.attempts(api)
    }

    /// Gives the attempt that stands, or makes a new one if none does.
    pub fn authorize(&self, api: &Api, asked: &Terms) -> Outcome {
        let mut attempts = self.attempts(api)?;
        if let Some(standing) = standing(api, &attempts, asked)? {
            return Ok(standing);
        }
        if attempts.len() == MAX_ATTEMPTS {
            let sentence =
                format!("This work_id has had {MAX_ATTEMPTS} attempts. Stop, and tell the user.");
            return Err(Told::problem("too_many_attempts", sentence));
        }
        let body = request("binding", asked, &attempts);
        match api.post::<Purchase>("/authorize", &body, Some(&self.key(attempts.len() + 1))) {
            Ok(made) if !made.state.idempotent_replay => attempts.push(made),
            Err(refusal) if refusal.facts["error"] != "idempotency_key_reuse" => {
                return Err(refusal);
            }
            // A replay shows the past, and a reuse means that another call made this attempt.
            _ => {
                let known = attempts.len();
                attempts = self.attempts_beyond(api, known)?;
                ensure_same_sale(attempts.get(known).ok_or_else(anothers_work)?, asked)?;
            }
        }
        withdraw_question(api, &attempts);
        state_of(&attempts).ok_or_else(anothers_work)
    }
}

/// The attempt on which money was spent, or else the last.
fn deciding(attempts: &[Purchase]) -> Option<&Purchase> {
    attempts.iter().find(|attempt| attempt.has_spent()).or(attempts.last())
}

/// How the work stands, unless it has had no attempt.
pub fn state_of(attempts: &[Purchase]) -> Option<Told> {
    let mut told = deciding(attempts)?.told();
    if told.facts["may_pay"] == true && attempts.iter().any(Purchase::expired_unreported) {
        told.sentence = format!(
            "An earlier attempt expired unreported: if you paid then, only call report_outcome. If not: {}",
            told.sentence
        );
    }
    Some(told)
}

/// How the work stands, or `None` if `asked` calls for a new attempt.
fn standing(api: &Api, attempts: &[Purchase], asked: &Terms) -> Outcome<Option<Told>> {
    let Some(last) = deciding(attempts) else { return Ok(None) };
    let stands = match last.state.status {
        _ if last.has_spent() => true,
        Some(Status::Active | Status::PendingApproval) => true,
        _ if !last.is_same_sale(asked) => false,
        Some(Status::NeedsInformation) => !last.state.missing.iter().any(|term| asked.has(term)),
        // A denial is not retried, unless a rule has changed. A person's no is not asked again.
        Some(Status::Denied) => {
            let dry_run =
                || api.post::<Purchase>("/authorize", &request("dry_run", asked, attempts), None);
            last.was_rejected() || dry_run()?.state.decision == Decision::Denied
        }
        _ => false,
    };
    if !stands {
        return Ok(None);
    }
    ensure_same_sale(last, asked)?;
    Ok(state_of(attempts))
}

fn ensure_same_sale(made: &Purchase, asked: &Terms) -> Outcome<()> {
    if made.is_same_sale(asked) {
        return Ok(());
    }
    let (state, remedy) = match made.state.status.filter(|status| status.is_open()) {
        Some(_) => ("is still open", "To change it, call cancel_purchase first. "),
        None if made.was_paid() => ("is complete", ""),
        None => ("has ended", ""),
    };
    let sale = made.terms.in_words();
    let sentence = format!(
        "Nothing new was authorized: this work_id was already used for {sale}, which {state}. \
         {remedy}Use another work_id only for another piece of work."
    );
    Err(made.refusing("work_id_used", sentence))
}

/// Keys belong to the organization, and an agent sees only its own purchases.
fn anothers_work() -> Told {
    let sentence = "Nothing was authorized: another agent of this organization has used this \
                    work_id. Leave the work to it, unless yours is another piece of work that \
                    needs a more exact work_id.";
    Told::problem("work_id_used", sentence)
}

/// Adds the terms that people have answered with, which hold however the request is reworded.
fn request(mode: &str, asked: &Terms, attempts: &[Purchase]) -> Object {
    let mut body = asked.sent().clone();
    for question in attempts {
        let Some(answer) = &question.state.answer else { continue };
        for path in question.state.missing.iter().filter(|path| !asked.has(path)) {
            if let Some(term) = json::member(&answer.0, path) {
                json::set_member(&mut body, path, term.clone());
            }
        }
    }
    body.insert("mode".to_owned(), mode.into());
    body
}

/// Takes a question that a newer attempt has replaced out of the approvers' inbox. If that fails,
/// it expires by itself, having never held money.
fn withdraw_question(api: &Api, attempts: &[Purchase]) {
    if let [.., question, _] = attempts
        && let Some(id) =
            question.state.authorization_id.filter(|_| question.is(Status::NeedsInformation))
    {
        let _ = api.post::<Purchase>(&format!("/authorizations/{id}/cancel"), &Object::new(), None);
    }
}
