//! Organizations and their credentials: who is calling, and on whose books.

pub mod credential;
mod directory;
pub mod installation;
pub mod key;
mod organization;

pub use credential::{Actor, Credential, Role};
pub use directory::{Directory, Identity};
pub use organization::{Organization, Scope, Settings, Zone};
