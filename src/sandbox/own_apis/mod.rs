//! semel's own APIs as a target: what their requests, answers and rows mean in a plain history.

mod effects;
mod handling;
mod request;

use std::sync::Arc;

use futures_util::future::LocalBoxFuture;

pub use effects::{effects, orders, writes};

use super::interception::{Processed, Target, now};
use super::{Interception, State};
use crate::error::{Code, Error, Result};
use crate::http::{Call, Connection, Hook, Reply, Wrote};
use crate::idempotency::Phase;
use crate::secrets::Secrets;

impl Hook for State {
    fn intercept(self: Arc<Self>, call: Call) -> LocalBoxFuture<'static, Reply> {
        Box::pin(async move {
            let Some(credential) = call.credential().ok().filter(|c| !c.actor.is_staff()) else {
                return self.let_through(&call).await;
            };
            let organization = &credential.organization;
            let target = self.with(organization.id, |state| OwnApi {
                call: &call,
                secrets: state.secrets.clone(),
                has_upstreams: !state.proxies.is_empty(),
            });
            let request = Arc::new(target.request(credential.actor, now(organization)));
            let connection = Connection::of(&call.request);
            let interception =
                Interception::begin(&self, &call.context, organization, request, connection);
            interception.run(&target).await
        })
    }
}

impl State {
    /// The staff meet no fault, and leave in the journal only that something changed.
    async fn let_through(&self, call: &Call) -> Reply {
        let reply = call.process(async |_| Ok(())).await;
        if let (Wrote::Effect, Ok(credential)) = (call.wrote(), call.credential())
            && !credential.has_ended()
        {
            self.with(credential.organization.id, |state| state.journal.owner_changes += 1);
        }
        reply.unwrap_or_else(|error| Reply::error(error, call.id))
    }
}

/// An agent's or a merchant's call to one of semel's own routes.
struct OwnApi<'a> {
    call: &'a Call,
    secrets: Arc<Secrets>,
    /// Only then is an answer searched for ids, which a request to an upstream may repeat.
    has_upstreams: bool,
}

impl Target for OwnApi<'_> {
    async fn process(&self, pause: impl AsyncFnMut(Phase) -> Result<()>) -> Processed {
        let reply = self.call.process(pause).await.unwrap_or_else(|error| self.error(error));
        // `outcome_already_recorded` is the one refusal that is a retry's rightful answer.
        let is_done = matches!(reply.error, None | Some(Code::OutcomeAlreadyRecorded));
        Processed { handling: self.handling(&reply), reply, is_done }
    }

    /// A real 429 names its wait in its details too, so an injected one must.
    fn error(&self, error: Error) -> Reply {
        let wait = error.retry_after_seconds();
        let is_limited = error.code == Code::RateLimited;
        Reply::error(if is_limited { error.retry_after(wait) } else { error }, self.call.id)
    }
}
