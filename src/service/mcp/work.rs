//! One piece of work, and the attempts to pay for it.
//!
//! Attempt `n` has the key `mcp-HASH-n`, where the hash is that of the `work_id` without its case
//! and spacing. So any process can find the earlier attempts, and two that race for the next one
//! send the same key.

use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::purchase::Purchase;
use super::{Api, Outcome, Told};
use crate::service::spend::{Decision, Status, Terms};
use crate::service::{Error, input};
use crate::value::{AuthorizationId, Name, Object, digest, json, text};

const MAX_ATTEMPTS: usize = 20;

const WAITS_FOR_A_RIVAL: [Duration; 3] =
    [Duration::from_millis(50), Duration::from_millis(250), Duration::from_millis(1500)];

/// Makes this process's calls about one name run one after another. Few names share a lock.
pub fn take_turn(name: &str) -> MutexGuard<'static, ()> {
    static TURNS: [Mutex<()>; 256] = [const { Mutex::new(()) }; 256];
    TURNS[digest(name).0 as usize % TURNS.len()].lock()
}

pub struct Work {
    pub id: String,
    /// What the keys of its new attempts start with.
    prefix: String,
}

/// Keys are kept for ever, so this derivation must never change.
fn prefix_of(name: &str) -> String {
    let hash = Sha256::digest(name);
    format!("mcp-{}-", text::hex(&hash[..16]))
}

impl Work {
    pub fn named(work_id: &str) -> Outcome<Self> {
        if text::is_blank(work_id) {
            return Err(Error::invalid("work_id", "must not be blank").into());
        }
        Ok(Self { id: work_id.trim().to_owned(), prefix: prefix_of(&text::fold(work_id)) })
    }

    /// As they stand now, oldest first. A file from before format 3 has attempts under the hash of
    /// the `work_id` just as it was spelt.
    pub fn attempts(&self, api: &Api) -> Outcome<Vec<Purchase>> {
        let as_spelt = Some(prefix_of(&self.id)).filter(|prefix| *prefix != self.prefix);
        let mut attempts = Vec::new();
        for prefix in as_spelt.iter().chain([&self.prefix]) {
            for n in 1..=MAX_ATTEMPTS {
                let mut found = api.list("/authorizations", ("key", &format!("{prefix}{n}")))?;
                let Some(attempt) = found.data.pop() else { break };
                attempts.push(attempt);
            }
        }
        Ok(attempts)
    }

    fn next_key(&self, attempts: &[Purchase]) -> String {
        let keys = attempts.iter().filter_map(|attempt| attempt.state.idempotency_key.as_ref());
        format!("{}{}", self.prefix, keys.filter(|key| key.starts_with(&self.prefix)).count() + 1)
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
        // A retry must not be told to pay what the cancelled call before it is about to withdraw.
        let _turn = take_turn(&self.prefix);
        let mut attempts = self.attempts(api)?;
        if let Some(standing) = standing(api, &attempts, asked)? {
            return Ok(standing);
        }
        let known = attempts.len();
        if known >= MAX_ATTEMPTS {
            let sentence =
                format!("This work_id has had {MAX_ATTEMPTS} attempts. Stop, and tell the user.");
            return Err(Told::problem("too_many_attempts", sentence));
        }
        api.ensure_wanted()?;
        let body = request("binding", asked, &attempts);
        match api.post::<Purchase>("/authorize", &body, Some(&self.next_key(&attempts))) {
            // The model will never hear of it, so it must not hold money or wait for a person.
            Ok(made) if api.ensure_wanted().is_err() => {
                return made.cancel(api).and(Err(Told::cancelled()));
            }
            Ok(made) if !made.state.idempotent_replay => attempts.push(made),
            Err(refusal) if refusal.facts["error"] != "idempotency_key_reuse" => {
                return Err(refusal);
            }
            // A replay shows the past, and a reuse means that another call made this attempt.
            _ => {
                attempts = self.attempts_beyond(api, known)?;
                ensure_covers(attempts.get(known).ok_or_else(anothers_work)?, asked)?;
            }
        }
        withdraw_question(api, &attempts);
        state_of(&attempts).ok_or_else(anothers_work)
    }
}

/// An attempt that rules out any other: money was spent on it or may have been, or a person has
/// said no.
fn closing(attempts: &[Purchase]) -> Option<&Purchase> {
    let first = |holds: fn(&Purchase) -> bool| attempts.iter().find(|attempt| holds(attempt));
    (first(Purchase::has_spent).or(first(|attempt| attempt.state.unreported)))
        .or(first(Purchase::was_rejected))
}

/// The attempt that says how the work stands.
fn deciding(attempts: &[Purchase]) -> Option<&Purchase> {
    closing(attempts).or(attempts.last())
}

/// How the work stands, unless it has had no attempt.
pub fn state_of(attempts: &[Purchase]) -> Option<Told> {
    Some(deciding(attempts)?.told(attempts))
}

/// How the work stands, or `None` if `asked` calls for a new attempt.
fn standing(api: &Api, attempts: &[Purchase], asked: &Terms) -> Outcome<Option<Told>> {
    let Some(last) = deciding(attempts) else { return Ok(None) };
    let stands = match last.state.status {
        _ if last.has_spent() => true,
        _ if closing(attempts).is_some() => return Ok(state_of(attempts)),
        Some(Status::Active | Status::PendingApproval) => true,
        _ if !last.is_same_sale(asked) => false,
        Some(Status::NeedsInformation) => !last.state.missing.iter().any(|term| asked.has(term)),
        // A denial is not retried, unless a rule has changed.
        Some(Status::Denied) => {
            let dry_run = request("dry_run", asked, attempts);
            api.post::<Purchase>("/authorize", &dry_run, None)?.state.decision == Decision::Denied
        }
        _ => false,
    };
    if !stands {
        return Ok(None);
    }
    ensure_covers(last, asked)?;
    Ok(state_of(attempts))
}

/// Refuses terms that an earlier attempt's decision does not cover.
fn ensure_covers(made: &Purchase, asked: &Terms) -> Outcome<()> {
    let can_be_paid = made.is(Status::Active) || made.is(Status::PendingApproval);
    let difference = match made.undecided_term(asked).filter(|_| can_be_paid) {
        _ if !made.is_same_sale(asked) => String::new(),
        Some(term) => format!(" without this {term}"),
        None => return Ok(()),
    };
    let (state, remedy) = match made.state.status {
        // The model may have paid it and forgotten, so it is not advised to start again.
        Some(Status::Active) => (
            "is still open",
            "If you have paid that, call report_outcome. If you mean that same purchase, call \
             again with the work_id alone. ",
        ),
        Some(status) if status.is_open() => {
            ("is still open", "To change it, call cancel_purchase first. ")
        }
        _ if made.was_paid() => ("is complete", ""),
        _ => ("has ended", ""),
    };
    let sale = made.terms.in_words();
    let sentence = format!(
        "Nothing new was authorized: this work_id was already used for {sale}{difference}, which \
         {state}. {remedy}Use another work_id only for another piece of work."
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
        && question.is(Status::NeedsInformation)
    {
        let _ = question.cancel(api);
    }
}

/// The attempts that a tool's arguments name: one by its id, or all those at a piece of work.
pub fn named_attempts(api: &Api, arguments: &mut Object) -> Outcome<Vec<Purchase>> {
    #[derive(Deserialize)]
    struct Named {
        authorization_id: Option<AuthorizationId>,
        work_id: Option<Name>,
    }
    let Named { authorization_id, work_id } = input::typed(arguments)?;
    arguments.retain(|name, _| name != "authorization_id" && name != "work_id");
    match (authorization_id, work_id) {
        (Some(id), _) => Ok(vec![api.get(&format!("/authorizations/{id}"))?]),
        (None, Some(work_id)) => Work::named(&work_id)?.attempts(api),
        (None, None) => Err(Error::invalid("work_id", "or authorization_id is required").into()),
    }
}

pub fn no_such_work() -> Told {
    let sentence = "You have made no purchase under this work_id. Call list_purchases to find it.";
    Told::problem("not_found", sentence)
}
