//! What follows from revoking an agent or a grant: its open authorizations are cancelled, and the
//! grants below it are revoked in their turn.
//!
//! There can be any number of those, so the work is done in steps, between which other
//! organizations write. The organization's own writes wait for the last step, so to them the
//! revoking happens at once.

use super::grant_views::{Change, announce};
use super::{StepLimit, ending};
use crate::service::spend::store::revocations::Revocation;
use crate::service::spend::store::{authorizations, grants, revocations};
use crate::service::{Directory, Result, Scope, Tx, indexing};

/// `budget` is already marked as revoked. Most revokings end within this first step.
pub(super) fn begin(scope: &Scope, budget: i64) -> Result<()> {
    // The steps find what is open in the indexes. Nothing is bound until the last of them.
    indexing::index_tail(scope)?;
    revocations::insert(scope, budget)?;
    if step(scope)? {
        scope.organization.finish_first(step);
    }
    Ok(())
}

/// Takes up what a stopped server left unfinished.
pub fn resume(tx: &Tx, directory: &Directory) -> Result<()> {
    let unfinished = revocations::organizations(tx)?.into_iter();
    unfinished.filter_map(|id| directory.organization(id)).for_each(|own| own.finish_first(step));
    Ok(())
}

/// Says whether more may remain.
fn step(scope: &Scope) -> Result<bool> {
    let mut limit = StepLimit::start();
    while limit.allows_another() {
        let Some(revocation) = revocations::first(scope)? else { return Ok(false) };
        let revoker = scope.acting_as(revocation.actor).called_by(revocation.caller.as_ref());
        end_one(&revoker, &revocation)?;
    }
    Ok(true)
}

fn end_one(scope: &Scope, revocation: &Revocation) -> Result<()> {
    let Revocation { budget, passed, .. } = *revocation;
    if let Some(open) = authorizations::first_open_in(scope, budget)? {
        return ending::cancel_revoked(scope, open);
    }
    if let Some(below) = grants::next_below(scope, budget, passed)? {
        revocations::pass(scope, budget, below)?;
        return match grants::revoke(scope, below)? {
            true => revocations::insert(scope, below),
            false => Ok(()),
        };
    }
    if let Some(id) = grants::id_of(scope, budget)? {
        let grant = grants::find_despite_damage(scope, id)?;
        scope.unless_damaged(|| announce(scope, Change::Revoked, grant))?;
    }
    revocations::delete(scope, budget)
}
