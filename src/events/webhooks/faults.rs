//! What a sandbox can do to a delivery. A receiver must expect both from any sender.

use super::store;
use crate::accounts::Scope;
use crate::error::Result;
use crate::value::id::{EventId, OrganizationId, WebhookId};

/// An event that waits to be overtaken is sent anyway after this long.
const REORDER_SECONDS: i64 = 5;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WebhookFault {
    /// The event is delivered, and then delivered again.
    Repeat,
    /// The event is delivered after the next one.
    Reorder,
}

/// A sandbox has these, and `serve` has none.
pub trait WebhookFaults: Send + Sync {
    /// Is asked before each event's first delivery to one of the organization's webhooks.
    fn next(&self, organization: OrganizationId) -> Option<WebhookFault>;
}

/// Schedules what follows from an event's first delivery, or from its being held back.
pub(super) fn apply(
    scope: &Scope,
    webhook: WebhookId,
    event: EventId,
    fault: Option<WebhookFault>,
) -> Result<()> {
    if fault == Some(WebhookFault::Reorder) {
        return store::schedule(scope, webhook, event, 0, scope.now.plus_seconds(REORDER_SECONDS));
    }
    if fault == Some(WebhookFault::Repeat) {
        store::schedule(scope, webhook, event, 0, scope.now)?;
    }
    store::release_unattempted(scope, webhook)
}
