//! What only the test double has: movable clocks, faults, holds, upstreams, the journal and its
//! verdict.
//!
//! A request to semel's own APIs gets here through the one [`Hook`](crate::http::Hook), and a
//! request for an upstream through its proxy's port. Both then take the same way, an
//! [`Interception`], so neither the products nor the proxy know that faults exist.

mod api;
mod broken;
mod clock;
mod faults;
mod holds;
mod interception;
mod journal;
pub mod own_apis;
mod reset;
mod state;
mod upstreams;
mod verdict;

pub use interception::{Disruption, Injector, Interception};
pub use reset::delete_organization;
pub use state::State;
pub use upstreams::{MAX_PROXIES, MAX_UPSTREAMS, start_proxy};

use crate::db::Priority;
use crate::http::Route;

pub fn routes() -> impl Iterator<Item = Route> {
    let routes = clock::routes().into_iter().chain(api::routes()).chain(upstreams::api::routes());
    routes.chain(reset::routes()).map(|route| route.tagged("Sandbox").priority(Priority::Ending))
}
