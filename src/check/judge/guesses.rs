//! A clean run may have gone wrong only because the stub had to guess an answer.

use crate::check::checkers::causes::table_of;
use crate::check::provider::Provider;
use crate::check::proxy::Ids;
use crate::check::{Exchange, Finding, History};

/// How many of the last guesses are named.
const MAX_NAMED: usize = 3;

/// Adds the routes of those guesses to the finding, with config that would answer them.
pub fn add_to(mut finding: Finding, history: &History) -> Finding {
    let ids = Ids::of(&[history]);
    let is_a_guess = |one: &&Exchange| one.handling.as_ref().is_some_and(|done| done.is_a_guess);
    let mut routes = Vec::new();
    for Exchange { request, .. } in history.exchanges.iter().rev().filter(is_a_guess) {
        let route = format!("{} {:.300}", request.method, ids.route(request));
        let guess = (route, request.upstream.as_deref().unwrap_or_default());
        if routes.len() < MAX_NAMED && !routes.contains(&guess) {
            routes.push(guess);
        }
    }
    if routes.is_empty() {
        return finding;
    }
    routes.reverse();
    let named = Vec::from_iter(routes.iter().map(|(route, api)| format!("{route} at {api}")));
    finding.message += &format!(" semel had to guess its answer to {}.", named.join(", and to "));
    let blocks = routes.iter().map(|(route, api)| {
        let (table, route) = (table_of(api), serde_json::Value::from(&**route));
        format!(
            "\n  [[{table}.routes]]\n  on = {route}\n  answer.status = 200\n  \
             answer.json = '{{\"id\": \"{{{{uuid}}}}\"}}'"
        )
    });
    let finding = finding.or(format!(
        "Fill in the answer that the program needs, in a file for --config:{}",
        String::from_iter(blocks)
    ));
    match routes.iter().rfind(|(_, api)| api.contains('.') && Provider::at(api).is_none()) {
        Some((_, host)) => finding.or(format!(
            "If no money can move there, as at a package index, pass --allow-host {host}."
        )),
        None => finding,
    }
}
