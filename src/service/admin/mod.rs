//! Running the service: organizations, their keys, its health, and the audit of its file.

pub mod audit;
pub mod clocks;
mod credentials;
mod document;
pub mod erasure;
pub mod health;
pub mod organizations;
pub mod restore;
mod server_keys;
pub mod transfer;

pub use document::{ANSWER_HEADERS, document};
pub use health::ApiDocument;

use super::Route;

pub fn routes() -> impl Iterator<Item = Route> {
    let routes = organizations::routes().into_iter().chain(erasure::routes());
    let routes = routes.chain(credentials::routes()).chain(server_keys::routes());
    routes.map(|route| route.tagged("Organizations and keys"))
}
