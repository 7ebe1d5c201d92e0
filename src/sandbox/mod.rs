//! What only the test double has: movable clocks, faults, holds, the journal and its verdict.
//!
//! All of it reaches a request through the one [`Hook`](crate::http::Hook) that [`Lab`] is, so the
//! products do not know that faults exist.

mod api;
mod clock;
mod conductor;
mod faults;
mod holds;
pub mod journal;
mod lab;
mod line;
mod reset;
pub mod verdict;

pub use conductor::{Mishap, Script, Stage};
pub use faults::Deed;
pub use lab::Lab;
pub use line::Line;

use crate::http::Route;

pub fn routes() -> impl Iterator<Item = Route> {
    let routes = clock::routes().into_iter().chain(api::routes()).chain(reset::routes());
    routes.map(|route| route.tagged("Sandbox"))
}
