//! Tests of the built binary, over real sockets and real files. Each starts a server of its own.

mod support;

mod agents;
mod authorize;
mod check;
mod commands;
mod deliveries;
mod delivr_page;
mod documents;
mod durability;
mod edge;
mod embedded;
mod endings;
mod events;
mod faults;
mod grants;
mod model;
mod overload;
mod quattrino_page;
mod races;
mod requests;
mod roles;
mod rulings;
mod signals;
mod verdict;
mod webhooks;
