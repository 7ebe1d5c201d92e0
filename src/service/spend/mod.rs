//! Quattrino's API: who may spend what, and what they have spent.
//!
//! `api` speaks HTTP, `service` loads, decides and applies, `store` is the SQL, and `rules` are
//! pure functions of a request, the authority state and the time.

mod api;
mod audit;
mod proof;
mod report;
mod rules;
mod service;
mod store;
mod summary;
mod warnings;
mod wire;

pub use api::routes;
pub use audit::audit;
pub use rules::{
    Agent, Bounds, Decision, Execution, Grant, GrantId, GrantKind, OutcomeStatus, Percent, Period,
    Policy, ReasonCode, Status, Terms,
};
pub use service::agents::{
    create as create_agent, ensure_live as ensure_live_agent, revoke as revoke_agent, set_paused,
};
pub use service::expiry::{expire_due, has_due_expiries};
pub use service::grants::revoke as revoke_grant;
pub use service::redacting::redaction;
pub use service::revoking::resume as resume_revoking;
pub use service::rewind::rewind;
pub use service::rulings::{approve, reject};
pub use store::agents::save as save_agent;
pub use store::authorizations::{
    longest_wait, pending as pending_approvals, stored as authorization,
};
pub use store::effects::{Effect, effects};
pub use store::grants::{all as grants, insert as insert_grant};
pub use store::parts::has_old as has_old_parts;
pub use store::parts::sweep as sweep_parts;
pub use store::services::{Service, insert as create_service};
pub use summary::summarize;
pub use warnings::{Warning, warn_of_currency};
