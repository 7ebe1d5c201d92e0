//! semel's own APIs, in the general terms of a history: what their requests, answers and rows mean.

mod connection;
mod effects;
mod handling;
mod request;

use std::sync::Arc;

pub use self::effects::{effects, orders};
use super::state::State;
use crate::check::FindingCode;
use crate::check::checkers::Advice;
use crate::check::history::{Delivery, Moment};
use crate::check::recorder::{Handler, InjectedError, Processed, Recorder};
use crate::service::http::{Connection, Wrote};
use crate::service::{Call, Code, Error, Organization, Reply, Result};
use crate::value::Phase;

pub fn advice() -> Advice {
    ADVICE.iter().map(|(code, fix)| (*code, (*fix).to_owned())).collect()
}

const ADVICE: &[(FindingCode, &str)] = &[
    (FindingCode::RetriedDenial, "Treat DENIED as final. The same input is denied again."),
    (
        FindingCode::RetriedApproval,
        "Poll GET /api/v1/authorizations/{id}?wait=30, or subscribe to events.",
    ),
    (
        FindingCode::GaveUp,
        "Retry network errors, 5xx, 429 and the in-flight 409 under the same key, with a timeout \
         and backoff. Take a refusal that says the work is done, such as outcome_already_recorded, \
         as news of your first attempt.",
    ),
    (
        FindingCode::MayHavePaidTwice,
        "After a replay, pay only if the header Authorization-Status is active.",
    ),
    (
        FindingCode::SharedReference,
        "Each quote makes an order of its own. Store the quote and send it again, or order by \
         externalRef with no quote.",
    ),
];

/// Answers the call of an organization's member.
pub async fn answer(sandbox: &State, call: &Call) -> Result<Reply> {
    let credential = call.credential()?;
    let organization = &credential.organization;
    let state = sandbox.find_or_add(&call.context, organization.id, Arc::default);
    if credential.actor.is_staff() {
        // The staff meet no fault, and leave in the journal only that something changed.
        let reply = call.process(async |_| Ok(())).await;
        state.recorder.journal.lock().owner_changes += u64::from(call.wrote.get() == Wrote::Effect);
        return reply;
    }
    let handler = OwnApi { call, organization, recorder: &state.recorder };
    let request = Arc::new(handler.request(credential.actor));
    let connection = Connection::of(&call.request);
    Ok(match state.recorder.intercept(request, Arc::new(connection.clone()), &handler).await {
        (reply, None) => reply,
        (reply, Some(how)) => connection::break_off(reply, how, &connection),
    })
}

/// An agent's or a merchant's call to one of semel's own routes.
struct OwnApi<'a> {
    call: &'a Call,
    organization: &'a Organization,
    recorder: &'a Recorder,
}

impl OwnApi<'_> {
    /// A real 429 names its wait in its details too, so an injected one must.
    fn refuse(&self, error: Error) -> Reply {
        let wait = error.retry_after_seconds();
        let is_limited = error.code == Code::RateLimited;
        Reply::error(if is_limited { error.retry_after(wait) } else { error }, self.call.id)
    }
}

impl Handler for OwnApi<'_> {
    type Answer = Reply;

    async fn process(
        &self,
        mut pause: impl AsyncFnMut(Phase) -> Result<(), InjectedError>,
    ) -> Processed<Reply> {
        let processed = self.call.process(async |phase| Ok(pause(phase).await?)).await;
        let answer = processed.unwrap_or_else(|error| self.refuse(error));
        // `outcome_already_recorded` is the one refusal that is a retry's rightful answer.
        let is_done = matches!(answer.error, None | Some(Code::OutcomeAlreadyRecorded));
        Processed { handling: self.handling(&answer), answer, is_done }
    }

    fn error(&self, error: InjectedError) -> Reply {
        self.refuse(error.into())
    }

    fn delivery(reply: &Reply) -> Delivery {
        let retry_after_seconds = reply.header("retry-after").and_then(|wait| wait.parse().ok());
        Delivery::Sent { status: reply.status, retry_after_seconds }
    }

    fn now(&self) -> Moment {
        Moment::at(self.organization.clock.now())
    }
}

/// It looks like the real one.
impl From<InjectedError> for Error {
    fn from(InjectedError { status, retry_after_seconds, reason, .. }: InjectedError) -> Self {
        // semel's own 409s and 412s say something about a key or a record, which would be untrue.
        let own =
            Code::ALL.iter().find(|code| code.status() == status && !matches!(status, 409 | 412));
        let (code, message) = match own {
            Some(code) if status != 422 => (*code, code.meaning()),
            _ if status >= 500 => (Code::Internal, Code::Internal.meaning()),
            _ => (Code::InvalidRequest, "The request was refused."),
        };
        let error = Error { status, ..code.because(reason.unwrap_or(message)) };
        retry_after_seconds.into_iter().fold(error, Error::retry_after)
    }
}
