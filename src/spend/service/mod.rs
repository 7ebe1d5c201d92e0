//! What each spending write does: load, decide, apply, and append its event.

pub mod agents;
pub mod authority;
pub mod binding;
pub mod ending;
pub mod grants;
pub mod rulings;
mod signals;

use super::rules::Authorization;
use super::store::authorizations;
use crate::accounts::Scope;
use crate::error::Result;
use crate::events::{Audience, EventType, log};
use crate::idempotency::Answer;

/// Appends the event, and gives the authorization as an answer.
fn announce(scope: &Scope, event: EventType, authorization: &Authorization) -> Result<Answer> {
    let audience = Audience::Agent(authorization.agent);
    log::append(scope, event, authorization.id.0, audience, authorization)
}

fn save(scope: &Scope, event: EventType, authorization: &Authorization) -> Result<()> {
    authorizations::update(scope, authorization)?;
    announce(scope, event, authorization).map(drop)
}
