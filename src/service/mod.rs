//! The service: Quattrino's spend authorizations and Delivr's orders, on one SQLite file. It knows
//! nothing of the check, and of faults only [one hook](http::Hook).

pub mod accounts;
pub mod admin;
pub mod cluster;
mod console;
pub mod db;
pub mod delivery;
mod error;
pub mod events;
pub mod http;
pub mod idempotency;
mod indexing;
pub mod input;
pub mod mcp;
mod metrics;
mod redaction;
pub mod remote;
pub mod server;
pub mod setup;
pub mod spend;

// The names that most of its parts use.
pub use accounts::{Actor, Caller, Directory, Organization, Role, Scope};
pub use db::{Json, Page, Priority, Tx, Window};
pub use error::{Code, Error, Result, invariant};
pub use events::{Audience, EventType};
pub use http::{Call, Context, Reply, Route};
pub use idempotency::Answer;
