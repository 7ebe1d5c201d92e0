//! Joins the two wings. A sandbox is the service with movable clocks, faults, holds, upstreams, a
//! journal and a verdict. It is also [one target of the check](BuiltInApis).
//!
//! A request to semel's own APIs gets here through the one [`Hook`], and a request for an upstream
//! through its proxy's port. Both then go through their organization's recorder, so neither the
//! service nor the proxy knows which faults are armed.

mod api;
mod clock;
pub mod embedded;
mod faults;
mod holds;
mod injector;
mod journal;
mod own_apis;
mod reset;
mod setup;
mod state;
mod target;
mod upstreams;
mod verdict;

use std::sync::Arc;

use futures_util::future::LocalBoxFuture;

pub use self::setup::Setup;
pub use self::state::State;
pub use self::target::{Approvals, BuiltInApis, Owner};
use crate::service::http::{Hook, WebhookFault};
use crate::service::{Call, Directory, Priority, Reply, Result, Route, Tx};
use crate::value::OrganizationId;

impl Hook for State {
    fn routes(&self) -> Vec<Route> {
        let routes = clock::routes().into_iter().chain(api::routes()).chain(upstreams::routes());
        let routes = routes.chain(reset::routes());
        routes.map(|route| route.tagged("Sandbox").priority(Priority::Ending)).collect()
    }

    fn open(&self, tx: &Tx, directory: &Arc<Directory>) -> Result<()> {
        self.find_or_found_first(tx, directory)
    }

    fn intercept(self: Arc<Self>, call: Call) -> LocalBoxFuture<'static, Reply> {
        Box::pin(async move {
            let reply = own_apis::answer(&self, &call).await;
            reply.unwrap_or_else(|error| Reply::error(error, call.id))
        })
    }

    fn webhook_fault(&self, organization: OrganizationId) -> Option<WebhookFault> {
        let state = self.find(organization)?;
        let repeat = state.recorder.repeats_webhook().then_some(WebhookFault::Repeat);
        repeat.or_else(|| state.injector.faults.lock().fire_on_webhook())
    }

    fn forget(&self, organization: OrganizationId) {
        self.remove(organization);
    }

    fn close(&self) {
        self.remove_all();
    }
}
