//! The event log, and the three ways to hear of it: a list, a stream and webhooks.

mod api;
mod listener;
pub mod log;
mod query;
pub mod webhooks;

pub use listener::Listener;
pub use log::{Audience, Event, EventType};

use super::{Result, Route, Tx};

pub fn routes() -> impl Iterator<Item = Route> {
    api::routes().into_iter().chain(webhooks::routes()).map(|route| route.tagged("Events"))
}

/// Tells `differs` of each event and webhook that cannot be read.
pub fn audit(tx: &Tx, differs: &mut dyn FnMut(String)) -> Result<()> {
    log::name_damaged(tx, differs)?;
    webhooks::store::name_damaged(tx, differs)
}
