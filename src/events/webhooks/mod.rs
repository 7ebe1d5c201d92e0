//! Webhooks by Standard Webhooks: at least once, from the stored events, across restarts.

mod api;
mod courier;
mod faults;
mod sender;
mod slack;
pub mod store;
mod target;

pub use api::routes;
pub use courier::Couriers;
pub use faults::{WebhookFault, WebhookFaults};
pub use slack::{Slack, Summary};
pub use target::Reach;
