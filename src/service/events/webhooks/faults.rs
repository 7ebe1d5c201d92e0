//! Carries out a sandbox's faults on a delivery.

use super::store;
use crate::service::http::WebhookFault;
use crate::service::{Result, Scope};
use crate::value::{EventId, WebhookId};

/// An event that waits to be overtaken is sent anyway after this long.
const REORDER_SECONDS: i64 = 5;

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
