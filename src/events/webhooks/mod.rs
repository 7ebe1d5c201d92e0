//! Webhooks by Standard Webhooks: at least once, from the stored events, across restarts.

mod api;
mod courier;
mod sender;
pub mod store;
mod target;

pub use api::routes;
pub use courier::Couriers;
pub use target::Reach;
