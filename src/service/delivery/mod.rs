//! Delivr's API: quotes and orders.

mod api;
mod rules;
mod service;
mod store;
mod wire;

pub use api::routes;
pub use rules::OrderStatus;
pub use service::redaction;
pub use store::{OrderSummary, audit, order_summaries};
