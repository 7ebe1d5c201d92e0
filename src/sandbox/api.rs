//! The routes for faults, holds, the journal and the verdict.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use tokio::sync::oneshot;
use utoipa::ToSchema;

use super::faults::{Fault, NewFault};
use super::holds::{Hold, Release, Then};
use super::journal::shown::Listing;
use super::journal::{shown, timelines};
use super::state::OrganizationState;
use super::verdict::{Test, Verdict};
use crate::service::accounts::Role::Owner;
use crate::service::http::{Connection, Wait};
use crate::service::idempotency::OPTIONAL_KEY;
use crate::service::{Answer, Call, Code, Page, Priority, Reply, Result, Route};
use crate::value::Name;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct HowToRelease {
    /// `continue`, by default.
    then: Option<Then>,
}

pub fn routes() -> [Route; 9] {
    [
        Route::new("POST /_sandbox/faults", &[Owner], arm)
            .named("arm_fault", "Arm a fault")
            .explained("Only this organization's agent, merchant and upstream requests meet it.")
            .keyed(&OPTIONAL_KEY)
            .priority(Priority::Ending)
            .takes::<NewFault>(
                r#"{"when": "after_commit", "do": "close", "path": "/api/v1/authorize"}"#,
            )
            .answers::<Fault>(201)
            .refuses(&[Code::CapacityReached]),
        Route::new("GET /_sandbox/faults", &[Owner], faults)
            .named("list_faults", "List faults")
            .answers_list::<Fault>(),
        Route::new("DELETE /_sandbox/faults", &[Owner], clear)
            .named("clear_faults", "Clear faults")
            .explained("Answers with those that it cleared.")
            .answers_list::<Fault>(),
        Route::new("DELETE /_sandbox/faults/{id}", &[Owner], remove)
            .named("remove_fault", "Remove a fault")
            .answers::<Fault>(200),
        Route::new("GET /_sandbox/holds", &[Owner], holds)
            .named("list_holds", "List holds")
            .query::<Wait>("wait", "Answer as soon as there is one, or after this.")
            .answers_list::<Hold>(),
        Route::new("POST /_sandbox/holds/{id}/release", &[Owner], release)
            .named("release_hold", "Release a hold")
            .explained("Answers once the request has ended, or has been held or delayed again.")
            .takes::<HowToRelease>(r#"{"then": "continue"}"#)
            .answers::<Hold>(200),
        Route::new("GET /_sandbox/requests", &[Owner], requests)
            .named("read_journal", "Read the journal")
            .query::<Name>("key", "Only the requests with this Idempotency-Key.")
            .query::<Name>("after", "The id of the last request on the previous page.")
            .limited()
            .answers::<Listing>(200)
            .may_list_names("ignored_parameters"),
        Route::new("GET /_sandbox/timelines", &[Owner], timelines)
            .named("list_timelines", "List timelines")
            .explained("The journal, with the attempts at one piece of work put together.")
            .query::<Name>(
                "about",
                "Only those with this key, id, path or upstream, in any case and spacing.",
            )
            .query::<Name>("after", "The `latest_request_id` of the last one on the previous page.")
            .limited()
            .answers::<timelines::Listing>(200)
            .may_list_names("ignored_parameters"),
        Route::new("GET /_sandbox/verdict", &[Owner], judge)
            .named("get_verdict", "Get the verdict")
            .explained("Judges the journal against the retry rules.")
            .answers::<Verdict>(200),
    ]
}

pub(super) fn newest_first(oldest_first: Vec<impl serde::Serialize>) -> Result<Reply> {
    Page::of(oldest_first.into_iter().rev(), usize::MAX).map(Reply::from)
}

async fn arm(call: &Call) -> Result<Reply> {
    let (new, state) = (call.body()?, OrganizationState::of(call)?);
    call.write(move |_| Answer::created(&state.injector.faults.lock().arm(new)?)).await
}

async fn faults(call: &Call) -> Result<Reply> {
    newest_first(OrganizationState::of(call)?.injector.faults.lock().0.clone())
}

async fn clear(call: &Call) -> Result<Reply> {
    call.bodiless()?;
    newest_first(std::mem::take(&mut OrganizationState::of(call)?.injector.faults.lock().0))
}

async fn remove(call: &Call) -> Result<Reply> {
    let id = call.path_id()?;
    call.bodiless()?;
    Reply::json(&OrganizationState::of(call)?.injector.faults.lock().remove(id)?)
}

async fn holds(call: &Call) -> Result<Reply> {
    let injector = &OrganizationState::of(call)?.injector;
    let look = || injector.holds.lock().list();
    if let Some(Wait(seconds @ 1..)) = call.query("wait")? {
        let _seat = call.seat_waiter()?;
        let mut parked = injector.parked.subscribe();
        let first = async { while look().is_empty() && parked.changed().await.is_ok() {} };
        tokio::select! {
            () = first => {}
            () = tokio::time::sleep(Duration::from_secs(seconds as u64)) => {}
            () = call.context.drain.stopped() => {}
            () = Connection::of(&call.request).hung_up() => {}
        }
    }
    newest_first(look())
}

async fn release(call: &Call) -> Result<Reply> {
    let HowToRelease { then } = call.body()?;
    let id = call.path_id()?;
    let (settled, has_settled) = oneshot::channel();
    let release = Release { then: then.unwrap_or(Then::Continue), settled };
    let hold = OrganizationState::of(call)?.injector.holds.lock().release(id, release)?;
    // Nothing is ever sent: the request drops its end.
    let _ = has_settled.await;
    Reply::json(&hold)
}

async fn requests(call: &Call) -> Result<Reply> {
    let key = call.query::<Name>("key")?;
    let window = call.window()?;
    let history = OrganizationState::of(call)?.recorder.journal.lock().history();
    let dropped = history.dropped;
    let page = call.scan(move |_| shown::list(&history, key.as_deref(), window)).await?;
    Ok(Reply::from(page).with_member("dropped", &dropped.into()))
}

async fn timelines(call: &Call) -> Result<Reply> {
    let about = call.query::<Name>("about")?;
    let window = call.window()?;
    let state = OrganizationState::of(call)?;
    let history = state.recorder.journal.lock().history();
    let clock_moves = json!(state.notes.lock().clock_moves);
    let restarted_at = state.notes.lock().restarted_at;
    let dropped = history.dropped;
    let page = call.scan(move |_| timelines::list(&history, about.as_deref(), window)).await?;
    Ok(Reply::from(page)
        .with_member("dropped", &dropped.into())
        .with_member("restarted_at", &json!(restarted_at))
        .with_member("clock_moves", &clock_moves))
}

async fn judge(call: &Call) -> Result<Reply> {
    let test = Test::so_far(&*OrganizationState::of(call)?);
    let verdict = call.scan(move |scope| test.verdict(scope));
    Reply::json(&verdict.await?)
}
