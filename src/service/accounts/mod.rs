//! Organizations and their credentials: who is calling, and on whose books.

mod caller;
mod credential;
mod directory;
pub mod installation;
pub mod key;
mod last_use;
mod news;
mod organization;
pub mod records;
mod role;
pub mod signing;
mod tenancy;

pub use caller::Caller;
pub use credential::{Credential, Record};
pub use directory::{Directory, Identity};
pub use news::{Subscription, Topic};
pub use organization::{Organization, Scope, Settings};
pub use role::{Actor, Role};
