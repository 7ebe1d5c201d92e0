//! The routes that read an authorization, report its outcome or cancel it.

use std::time::Duration;

use tokio::time::Instant;

use crate::accounts::Role::{Agent, Owner};
use crate::db::Page;
use crate::error::{Code, Result};
use crate::events::Listener;
use crate::http::{Call, Reply, Route, Wait};
use crate::idempotency::store::subject_of;
use crate::idempotency::{Answer, QUATTRINO};
use crate::spend::rules::Status;
use crate::spend::service::ending::{self, Report};
use crate::spend::store::authorizations::{self, Filter};
use crate::spend::wire::{Shown, Transaction};
use crate::value::Name;

pub fn routes() -> [Route; 5] {
    [
        Route::new(
            "POST /api/v1/authorizations/{id}/outcome",
            "report_outcome",
            "Report an outcome",
            &[Agent],
            report,
        )
        .explained("Needs no key. After `outcome_already_recorded`, read the stored result.")
        .fixed_by("Quattrino", "The path, single use, and `outcome_already_recorded`.")
        .also_without("/api/v1")
        .takes::<Report>(r#"{"status": "succeeded", "reference": "receipt-77"}"#)
        .answers::<Shown>(200)
        .refuses(&[Code::OutcomeAlreadyRecorded, Code::AuthorizationExpired])
        .refuses(&[Code::AuthorizationNotActive, Code::ExecutionMismatch])
        .refuses(&[Code::AmountExceedsAuthorization]),
        Route::new(
            "GET /api/v1/authorizations/{id}",
            "get_authorization",
            "Get an authorization",
            &[Agent, Owner],
            get,
        )
        .fixed_by("Quattrino", "The path.")
        .also_without("/api/v1")
        .query::<Wait>("wait", "Answer as soon as it stops waiting on the owner, or after this.")
        .answers::<Shown>(200),
        Route::new(
            "GET /api/v1/authorizations",
            "list_authorizations",
            "List authorizations",
            &[Agent, Owner],
            list,
        )
        .query::<Status>("status", "`pending_approval` is the owner's inbox.")
        .query::<Name>("agent_id", "Only this agent's.")
        .query::<Name>("key", "Only the one that this Idempotency-Key made.")
        .query::<Name>("reference", "Only those whose outcome has this reference.")
        .pages::<Shown>()
        .refuses(&[Code::NotFound]),
        Route::new(
            "POST /api/v1/authorizations/{id}/cancel",
            "cancel_authorization",
            "Cancel an authorization",
            &[Agent, Owner],
            cancel,
        )
        .explained("Needs no key: cancelling again answers the same.")
        .answers::<Shown>(200)
        .refuses(&[Code::AuthorizationNotActive]),
        Route::new(
            "GET /api/v1/agent/transactions",
            "list_transactions",
            "List transactions",
            &[Agent, Owner],
            transactions,
        )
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
    call.write(move |scope| Ok(Answer::ok(&ending::cancel(scope, id)?)?.about(id.0))).await
}

async fn get(call: &Call) -> Result<Reply> {
    let (id, wait) = (call.path_id()?, call.query::<Wait>("wait")?);
    let look = || call.read(|scope| authorizations::current(scope, id));
    if let Some(Wait(seconds @ 1..)) = wait {
        let deadline = Instant::now() + Duration::from_secs(seconds as u64);
        let mut listener = Listener::start(call)?;
        while look()?.status.is_waiting() && listener.hears(deadline).await {}
    }
    Reply::json(&look()?)
}

async fn list(call: &Call) -> Result<Reply> {
    let (status, key) = (call.query("status")?, call.query::<Name>("key")?);
    let reference = call.query::<Name>("reference")?.map(|reference| reference.0);
    let agent = super::agents::in_question(call)?;
    call.page(move |scope, window| {
        let id = match key.map(|key| subject_of(scope, &QUATTRINO, &key)).transpose()? {
            Some(None) => return Ok(Page::default()),
            found => found.flatten(),
        };
        authorizations::list(scope, &Filter { agent, status, id, reference }, window)
    })
    .await
}

async fn transactions(call: &Call) -> Result<Reply> {
    call.page(authorizations::transactions).await
}
