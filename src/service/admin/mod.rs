//! Running the service: organizations, their keys, its health, and the audit of its file.

pub mod audit;
pub mod clocks;
mod credentials;
mod document;
mod health;
pub mod organizations;
pub mod restore;

pub use document::{ANSWER_HEADERS, document};
pub use health::{ApiDocument, routes as health_routes};

use super::Route;

pub fn routes() -> impl Iterator<Item = Route> {
    let routes = organizations::routes().into_iter().chain(credentials::routes());
    routes.map(|route| route.tagged("Organizations and keys"))
}
