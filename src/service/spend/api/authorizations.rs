//! The routes that read an authorization, report its outcome or cancel it.

use std::time::Duration;

use tokio::time::Instant;

use crate::service::accounts::Role::{Agent, Owner};
use crate::service::accounts::Topic;
use crate::service::events::Listener;
use crate::service::http::Wait;
use crate::service::idempotency::QUATTRINO;
use crate::service::idempotency::store::subject_of;
use crate::service::spend::rules::{GrantKind, Status};
use crate::service::spend::service::ending::{self, Report};
use crate::service::spend::service::rulings::as_read;
use crate::service::spend::store::search::{Filter, Search};
use crate::service::spend::store::{authorizations, grants, outcomes, search};
use crate::service::spend::wire::{Shown, Transaction};
use crate::service::{Answer, Call, Code, Error, Page, Priority, Reply, Result, Route};
use crate::value::{Name, Timestamp};

pub fn routes() -> [Route; 5] {
    [
        Route::new("POST /api/v1/authorizations/{id}/outcome", &[Agent], report)
            .named("report_outcome", "Report an outcome")
        .priority(Priority::Ending)
        .explained("Needs no key. After `outcome_already_recorded`, read the stored result.")
        .fixed_by("Quattrino", "The path, single use, and `outcome_already_recorded`.")
        .also_without("/api/v1")
        .takes::<Report>(r#"{"status": "succeeded", "reference": "receipt-77"}"#)
        .answers::<Shown>(200)
        .refuses(&[Code::OutcomeAlreadyRecorded, Code::AuthorizationExpired])
        .refuses(&[Code::AuthorizationNotActive, Code::ExecutionMismatch]),
        Route::new("GET /api/v1/authorizations/{id}", &[Agent, Owner], get)
            .named("get_authorization", "Get an authorization")
        .fixed_by("Quattrino", "The path.")
        .also_without("/api/v1")
        .query::<Wait>("wait", "Answer as soon as it stops waiting on the owner, or after this.")
        .answers::<Shown>(200),
        Route::new("GET /api/v1/authorizations", &[Agent, Owner], list)
            .named("list_authorizations", "List authorizations")
        .query::<Status>("status", "`pending_approval` is the owner's inbox.")
        .query::<Name>(
            "search",
            "A whole id, key or reference, or a part of a merchant, in any case and spacing.",
        )
        .flag("unreported", "Only those that may have been paid, with no word on it.")
        .query::<Name>("agent_id", "Only this agent's.")
        .query::<Name>("key", "Only the one that this Idempotency-Key made.")
        .query::<Name>("reference", "Only those whose outcome has this reference.")
        .query::<Name>("merchant", "Only those at this merchant, whatever its case and spacing.")
        .query::<Name>("envelope_id", "Only those that count in this envelope, or would have.")
        .query::<Name>("task_id", "Only those that count in this task, or would have.")
        .query::<Timestamp>("since", "Only those made at this time or later.")
        .query::<Timestamp>("until", "Only those made before this time.")
        .pages::<Shown>()
        .refuses(&[Code::NotFound]),
        Route::new("POST /api/v1/authorizations/{id}/cancel", &[Agent, Owner], cancel)
            .named("cancel_authorization", "Cancel an authorization")
        .priority(Priority::Ending)
        .explained(
            "Needs no key: cancelling again answers the same. After an expiry or a revocation it \
             frees money that is held unreported, and leaves the status as it is.",
        )
        .answers::<Shown>(200)
        .refuses(&[Code::AuthorizationNotActive]),
        Route::new("GET /api/v1/agent/transactions", &[Agent, Owner], transactions)
            .named("list_transactions", "List transactions")
        .also_without("/api/v1")
        .pages::<Transaction>(),
    ]
}

async fn report(call: &Call) -> Result<Reply> {
    let id = call.path_id()?;
    let report = call.body()?;
    call.write(move |scope| Ok(Answer::ok(&ending::report(scope, id, report)?)?.about(id.0))).await
}

async fn cancel(call: &Call) -> Result<Reply> {
    let id = call.path_id()?;
    call.bodiless()?;
    call.write(move |scope| Ok(Answer::ok(&ending::cancel(scope, id)?)?.about(id.0))).await
}

async fn get(call: &Call) -> Result<Reply> {
    let (id, wait) = (call.path_id()?, call.query::<Wait>("wait")?);
    let look = || call.read(|scope| Ok(as_read(scope, authorizations::current(scope, id)?)));
    if let Some(Wait(seconds @ 1..)) = wait {
        let deadline = Instant::now() + Duration::from_secs(seconds as u64);
        let mut listener = Listener::start(call, &[Topic::Subject(id.0)])?;
        while look()?.status.is_waiting() && listener.hears(deadline).await {}
    }
    Reply::json(&look()?)
}

async fn list(call: &Call) -> Result<Reply> {
    let text = |name| Ok::<_, Error>(call.query::<Name>(name)?.map(|text| text.0));
    let grant = |name, kind: GrantKind| {
        let find =
            |named: String| call.read(|scope| grants::find_despite_damage(scope, kind.id(&named)?));
        Ok::<_, Error>(text(name)?.map(find).transpose()?.map(|grant| grant.id))
    };
    let filter = Filter {
        id: None,
        agent: super::agents::in_question(call)?,
        status: call.query("status")?,
        unreported: call.query("unreported")?,
        reference: text("reference")?,
        merchant: text("merchant")?,
        task: grant("task_id", GrantKind::Task)?,
        envelope: grant("envelope_id", GrantKind::Envelope)?,
        since: call.query("since")?,
        until: call.query("until")?,
        search: search(call)?,
    };
    let key = text("key")?;
    call.page(move |scope, window| {
        let id = match key.map(|key| subject_of(scope, &QUATTRINO, &key)).transpose()? {
            Some(None) => return Ok(Page::default()),
            found => found.flatten(),
        };
        search::list(scope, &Filter { id, ..filter }, window, as_read)
    })
    .await
}

fn search(call: &Call) -> Result<Option<Search>> {
    let Some((folded, typed)) = call.search()?.zip(call.query::<Name>("search")?) else {
        return Ok(None);
    };
    let keyed = call.read(|scope| subject_of(scope, &QUATTRINO, typed.trim()))?;
    Ok(Some(Search { folded, keyed }))
}

async fn transactions(call: &Call) -> Result<Reply> {
    call.page(outcomes::transactions).await
}
