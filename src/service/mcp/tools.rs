//! The tools that check, make, await, give up and list purchases.

use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::json;

use super::purchase::Purchase;
use super::work::{Work, named_attempts, no_such_work};
use super::{Api, Outcome, Told, work};
use crate::service::input;
use crate::service::spend::{Status, Terms};
use crate::value::{Name, Object, json, whole_number};

/// A wait is made of polls this long, so that it ends soon after its call is cancelled.
const POLL: Duration = Duration::from_secs(5);

pub const DEFAULT_WAIT_SECONDS: i64 = 30;
pub const MAX_WAIT_SECONDS: i64 = 45;

whole_number!(Wait, 0, MAX_WAIT_SECONDS);

/// A misspelt term would leave a rule unchecked, so it is refused. A made-up key is dropped.
fn terms(mut arguments: Object) -> Outcome<Terms> {
    arguments.retain(|name, _| name != "work_id" && name != "idempotency_key");
    match arguments.keys().find(|name| !Terms::is_term(name)) {
        Some(name) => Err(input::unknown_field(&format!("{name:.100}"), Terms::names()).into()),
        None => Ok(Terms::read(arguments)?),
    }
}

pub fn check_purchase(api: &Api, arguments: Object) -> Outcome {
    let mut body = terms(arguments)?.sent().clone();
    body.insert("mode".to_owned(), "dry_run".into());
    Ok(api.post::<Purchase>("/authorize", &body, None)?.told(&[]))
}

pub fn authorize_purchase(api: &Api, arguments: Object) -> Outcome {
    #[derive(Deserialize)]
    struct Arguments {
        work_id: Name,
    }
    let Arguments { work_id } = input::typed(&arguments)?;
    let work = Work::named(&work_id)?;
    // The key holds only a hash, so this is where an approver can read it.
    let mut sent = terms(arguments)?.sent().clone();
    json::set_member(&mut sent, "attributes.work_id", work.id.as_str().into());
    work.authorize(api, &Terms::stored(sent))
}

pub fn wait_for_approval(api: &Api, mut arguments: Object) -> Outcome {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Arguments {
        timeout_seconds: Option<Wait>,
    }
    let mut found = named_attempts(api, &mut arguments)?.pop().ok_or_else(no_such_work)?;
    let Arguments { timeout_seconds } = input::typed(&arguments)?;
    let seconds = timeout_seconds.map_or(DEFAULT_WAIT_SECONDS, |wait| wait.0);
    let deadline = Instant::now() + Duration::from_secs(seconds as u64);
    while found.state.status.is_some_and(Status::is_waiting) && Instant::now() < deadline {
        api.ensure_wanted()?;
        let (asked_at, wait) = (Instant::now(), POLL.min(deadline - Instant::now()));
        let path = format!("{}?wait={}", found.path(), wait.as_secs_f64().ceil());
        found = api.poll(&path, POLL)?;
        // A server that does not hold the poll is not asked in a spin.
        if found.state.status.is_some_and(Status::is_waiting) {
            std::thread::sleep(wait.saturating_sub(asked_at.elapsed()));
        }
    }
    // Another attempt at the same work may have been paid meanwhile.
    let attempts = match found.work_id().filter(|_| found.was_ever_active()) {
        Some(work_id) => Work::named(work_id)?.attempts(api)?,
        None => Vec::new(),
    };
    Ok(work::state_of(&attempts).unwrap_or_else(|| found.told(&[])))
}

pub fn cancel_purchase(api: &Api, mut arguments: Object) -> Outcome {
    let attempts = named_attempts(api, &mut arguments)?;
    if let Some(name) = arguments.keys().next() {
        return Err(input::unknown_field(name, ["work_id", "authorization_id"]).into());
    }
    let unreported = attempts.iter().find(|attempt| attempt.state.unreported);
    let unpaid = unreported.or(attempts.last()).ok_or_else(no_such_work)?;
    match unpaid.cancel(api) {
        Err(refusal) if refusal.facts["error"] == "authorization_not_active" => {
            let sentence = "It had already ended, so it could not be cancelled.";
            Err(api.get::<Purchase>(&unpaid.path())?.refusing("authorization_not_active", sentence))
        }
        cancelled => Ok(cancelled?.told(&[])),
    }
}

pub fn list_purchases(api: &Api, _: Object) -> Outcome {
    const SHOWN: [&str; 8] = [
        "authorization_id",
        "status",
        "unreported",
        "amount_minor",
        "currency",
        "merchant",
        "purpose",
        "expires_at",
    ];
    let open = Status::ALL.iter().filter(|status| status.is_open());
    let filters = open.map(|status| ("status", status.word())).chain([("unreported", "true")]);
    let (mut purchases, mut has_more) = (Vec::new(), false);
    for filter in filters {
        let page = api.list::<Purchase>("/authorizations", filter)?;
        has_more |= page.has_more;
        purchases.extend(page.data.iter().map(|purchase| purchase.facts(&SHOWN)));
    }
    let sentence = match purchases.is_empty() {
        true => "You have no purchase that is open, or that lacks its report.",
        false => {
            "These purchases are open, or lack their report. Call report_outcome for each that \
             you have paid. For any other, authorize_purchase with its work_id says what to do."
        }
    };
    let facts = json!({"purchases": purchases, "has_more": has_more});
    Ok(Told { sentence: sentence.to_owned(), facts })
}
