//! What every route shares: the credential, the rate limit, the body, the key, the error envelope
//! and the OpenAPI description.

mod body;
mod call;
mod context;
mod drain;
pub mod openapi;
mod pipeline;
mod reply;
mod route;
pub mod tls;

pub use call::{Call, Wrote};
pub use context::{Context, Hook};
pub use pipeline::mount;
pub use reply::{Body, Reply};
pub use route::{Route, Wait};
