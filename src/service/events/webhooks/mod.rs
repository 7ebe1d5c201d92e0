//! Webhooks by Standard Webhooks: at least once, from the stored events, across restarts.

mod api;
mod dispatch;
mod faults;
mod round;
pub mod secret;
mod sender;
mod slack;
pub mod store;
mod target;

pub use api::{NewWebhook, remove, routes};
pub use dispatch::start;
pub use slack::{Slack, Summary};
pub use target::Reach;
