//! The routes of spending.

mod agents;
mod authorizations;
mod authorize;
mod catalog;
mod grants;
mod reports;
mod rulings;
mod usage;
mod versions;

use crate::service::Route;

pub fn routes() -> impl Iterator<Item = Route> {
    fn tagged(
        tag: &'static str,
        routes: impl IntoIterator<Item = Route>,
    ) -> impl Iterator<Item = Route> {
        routes.into_iter().map(move |route| route.tagged(tag))
    }
    tagged("Authorizations", authorize::routes())
        .chain(tagged("Authorizations", authorizations::routes()))
        .chain(tagged("Rulings", rulings::routes()))
        .chain(tagged("Agents", usage::routes()))
        .chain(tagged("Agents", agents::routes()))
        .chain(tagged("Budgets", grants::routes()))
        .chain(tagged("Reports", reports::routes()))
        .chain(tagged("Services, signals and proofs", catalog::routes()))
}
