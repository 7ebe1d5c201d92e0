//! The one way in which faults enter the service.

use std::any::Any;
use std::sync::Arc;

use futures_util::future::LocalBoxFuture;

use super::{Call, Reply, Route};
use crate::service::{Directory, Result, Tx};
use crate::value::OrganizationId;

/// All that a sandbox adds to a server. `serve` has none.
pub trait Hook: Any + Send + Sync {
    fn routes(&self) -> Vec<Route>;

    /// Runs at each start, before the first request.
    fn open(&self, tx: &Tx, directory: &Arc<Directory>) -> Result<()>;

    /// Takes a call through [`Call::process`], doing whatever it likes around and between phases.
    fn intercept(self: Arc<Self>, call: Call) -> LocalBoxFuture<'static, Reply>;

    /// Is asked before each event's first delivery to one of the organization's webhooks.
    fn webhook_fault(&self, organization: OrganizationId) -> Option<WebhookFault>;

    /// Is told that an organization is being erased.
    fn forget(&self, organization: OrganizationId);

    /// Lets go of the server, which could otherwise not close its file.
    fn close(&self);
}

/// What a sandbox can do to a delivery. A receiver must expect both from any sender.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WebhookFault {
    /// The event is delivered, and then delivered again.
    Repeat,
    /// The event is delivered after the next one.
    Reorder,
}
