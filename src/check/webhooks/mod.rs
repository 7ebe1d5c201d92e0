//! `--webhook`: takes a provider's events to the program, once, twice, early, out of order or never.
//!
//! An event comes from a stub, or from the user's own mock by way of the [`inbox`]. It waits in the
//! [`outbox`] until the [`courier`] delivers it.

mod courier;
mod inbox;
mod letter;
mod outbox;
mod webhook;

pub use self::courier::{Courier, Errand};
pub use self::outbox::{Deliveries, Progress, Subscription};
pub use self::webhook::Webhook;
