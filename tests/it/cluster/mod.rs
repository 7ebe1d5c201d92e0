//! Several nodes on one PostgreSQL. Each test ends at once on a machine that has no PostgreSQL.

mod appends;
mod commands;
mod faults;
mod following;
mod leading;
mod problems;

use rustix::process::Signal;

use crate::support::cluster::{Cluster, Node, Seat, assert_files_agree};
use crate::support::postgres::{Postgres, url_of};
use crate::support::wire::{Cut, Wire};
use crate::support::*;

fn bind(node: &Node, key: &str) -> Answer {
    node.org.agent.key(key).post(AUTHORIZE, purchase(100))
}

/// Sends a binding again for as long as it gets a 503.
fn bind_patiently(node: &Node, key: &str) -> Answer {
    eventually(|| Some(bind(node, key)).filter(|answer| answer.status != 503)).authorized()
}

#[track_caller]
fn assert_replays(node: &Node, key: &str, first: &Answer) {
    let again = bind_patiently(node, key);
    assert_eq!((again.id(), &again["idempotent_replay"]), (first.id(), &json!(true)));
}

fn wait_until_it_leads(node: &Node) {
    eventually(|| node.leads().then_some(()));
}

/// An erasure is what makes a small cluster take a snapshot and trim its log.
fn redact_a_purchase(node: &Node, purpose: &str) {
    let paid = node.org.bind_with(1, json!({"purpose": purpose})).authorized();
    node.org.succeed(&paid).is(200);
    eventually(|| (node.org.rule("redact", &paid).status == 200).then_some(()));
}
