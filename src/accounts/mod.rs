//! Organizations and their credentials: who is calling, and on whose books.

mod credential;
mod directory;
pub mod installation;
pub mod key;
mod last_use;
mod organization;
pub mod records;
mod role;

pub use credential::{Caller, Credential};
pub use directory::{Directory, Identity};
pub use organization::{Organization, Scope, Settings};
pub use role::{Actor, Role};
