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
    let groups: [(_, Vec<Route>); _] = [
        ("Authorizations", authorize::routes().into()),
        ("Authorizations", authorizations::routes().into()),
        ("Rulings", rulings::routes().into()),
        ("Agents", usage::routes().into()),
        ("Agents", agents::routes().into()),
        ("Budgets", grants::routes().collect()),
        ("Reports", reports::routes().into()),
        ("Services, signals and proofs", catalog::routes().into()),
    ];
    groups.into_iter().flat_map(|(tag, routes)| routes.into_iter().map(move |one| one.tagged(tag)))
}
