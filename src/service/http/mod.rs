//! What every route shares: the credential, the rate limit, the body, the key, the error envelope
//! and the OpenAPI description.

pub mod body;
mod call;
mod connection;
mod context;
mod description;
mod drain;
mod gated;
mod hook;
mod host;
mod logging;
pub mod openapi;
mod pipeline;
mod reply;
mod route;
mod share;

pub use call::{Call, Route, Wrote};
pub use connection::Connection;
pub use context::Context;
pub use drain::{Drain, Running};
pub use hook::{Hook, WebhookFault};
pub use host::{Arrival, Host, api_key, mount};
pub use pipeline::handle;
pub use reply::{Body, Reply};
pub use route::Wait;
pub use share::{Pool, Share};
