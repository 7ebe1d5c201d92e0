//! What every route shares: the credential, the rate limit, the body, the key, the error envelope
//! and the OpenAPI description.

mod body;
mod call;
pub mod client;
mod connection;
mod context;
mod drain;
pub mod openapi;
mod pipeline;
mod reply;
mod route;
mod share;
pub mod tls;

pub use call::{Call, Wrote};
pub use connection::Connection;
pub use context::{Context, Hook};
pub use pipeline::mount;
pub use reply::{Body, Reply};
pub use route::{Route, Wait};
pub use share::Share;
