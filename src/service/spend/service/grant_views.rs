//! A task, envelope or delegation as answers and events show it.

use super::authority;
use crate::service::db::skip_damaged;
use crate::service::events::log;
use crate::service::spend::rules::{Grant, GrantKind, GrantStatus};
use crate::service::spend::store::ledgers;
use crate::service::spend::wire::ShownGrant;
use crate::service::{Audience, EventType, Result, Scope};

pub fn show(scope: &Scope, grant: Grant) -> Result<ShownGrant> {
    let ledger = ledgers::load(scope, grant.id.number, &grant.bounds.currency)?;
    let available_minor = match grant.status(scope.now) {
        // A damaged budget above it denies everything.
        GrantStatus::Active => skip_damaged(authority::available_in(scope, grant.id))?.unwrap_or(0),
        _ => 0,
    };
    Ok(grant.shown(&ledger.totals, available_minor, scope.now))
}

#[derive(Clone, Copy)]
pub(super) enum Change {
    Created,
    Updated,
    Revoked,
}

pub(super) fn announce(scope: &Scope, change: Change, grant: Grant) -> Result<ShownGrant> {
    let event = match (grant.id.kind, change) {
        (GrantKind::Task, Change::Created) => EventType::TaskCreated,
        (GrantKind::Task, Change::Updated) => EventType::TaskUpdated,
        (GrantKind::Task, Change::Revoked) => EventType::TaskRevoked,
        (GrantKind::Envelope, Change::Created) => EventType::EnvelopeCreated,
        (GrantKind::Envelope, Change::Updated) => EventType::EnvelopeUpdated,
        (GrantKind::Envelope, Change::Revoked) => EventType::EnvelopeRevoked,
        (GrantKind::Delegation, Change::Created) => EventType::DelegationCreated,
        (GrantKind::Delegation, Change::Updated) => EventType::DelegationUpdated,
        (GrantKind::Delegation, Change::Revoked) => EventType::DelegationRevoked,
    };
    let audience = audience(&grant);
    let subject = grant.id.number;
    let shown = show(scope, grant)?;
    log::append(scope, event, subject, audience, &shown)?;
    Ok(shown)
}

pub(super) fn audience(grant: &Grant) -> Audience {
    grant.delegate().or(grant.maker).map_or(Audience::Nobody, Audience::Agent)
}
