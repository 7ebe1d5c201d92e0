//! Tests of the built binary, over real sockets and real files. Each starts a server of its own.

mod support;

mod agents;
mod authorize;
mod check;
mod clock;
mod commands;
mod currencies;
mod damage;
mod deliveries;
mod delivr_page;
mod disk;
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
mod proxy;
mod quattrino_page;
mod races;
mod released;
mod requests;
mod restore;
mod roles;
mod rulings;
mod signals;
mod stopping;
mod team;
mod verdict;
mod webhooks;
