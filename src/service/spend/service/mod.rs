//! What each spending write does: load, decide, apply, and append its event.

pub mod agents;
pub mod authority;
pub mod binding;
pub mod corrections;
pub mod ending;
pub mod expiry;
pub mod grant_edits;
pub mod grant_views;
pub mod grants;
pub mod redacting;
pub mod revoking;
pub mod rewind;
pub mod rulings;
mod signals;
mod thresholds;

use std::time::{Duration, Instant};

use super::rules::Authorization;
use super::store::entries::Cause;
use super::store::{authorizations, entries, ledgers, parts};
use crate::service::events::log;
use crate::service::{Answer, Audience, Error, EventType, Result, Scope};
use crate::value::MAX_INTEGER;

/// How many records one write ends, where there may be any number to end.
const RECORDS_PER_STEP: u32 = 100;

/// Large records are slow, so a step also has a limit on its time.
const STEP_TIME: Duration = Duration::from_millis(100);

/// Keeps one step of a long piece of work short, so that it holds up no other write for long.
struct StepLimit {
    left: u32,
    end: Instant,
}

impl StepLimit {
    fn start() -> Self {
        Self { left: RECORDS_PER_STEP, end: Instant::now() + STEP_TIME }
    }

    fn allows_another(&mut self) -> bool {
        let allows = self.left == RECORDS_PER_STEP || (self.left > 0 && Instant::now() < self.end);
        self.left -= u32::from(allows);
        allows
    }
}

/// Appends the event, and gives the authorization as an answer.
fn announce(scope: &Scope, event: EventType, authorization: &Authorization) -> Result<Answer> {
    let audience = Audience::Agent(authorization.agent);
    log::append(scope, event, authorization.id.0, audience, authorization)
}

fn save(scope: &Scope, event: EventType, authorization: &Authorization) -> Result<()> {
    authorizations::update(scope, authorization)?;
    announce(scope, event, authorization).map(drop)
}

/// Makes a `change` to what an authorization has reserved or spent. Its budgets follow, even past
/// their limits, and a change in what is spent gets its entry.
fn rebook(
    scope: &Scope,
    changed: &mut Authorization,
    cause: &Cause,
    change: impl FnOnce(&mut Authorization),
) -> Result<()> {
    let (held_before, spent_before) = (changed.reservation(), changed.spent_minor);
    change(changed);
    let Some(bound_day) = changed.bound_day else { return Ok(()) };
    let (held, more_minor) = (changed.reservation(), changed.spent_minor - spent_before);
    for budget in changed.budgets() {
        let mut ledger = ledgers::load(scope, budget, &changed.currency())?;
        if let Some(before) = held_before {
            ledgers::release(scope, &mut ledger, before)?;
        }
        ledger.totals.add(bound_day, 0, more_minor);
        if !ledger.is_within_ceiling() {
            let problem = format_args!("would take a budget's total past {MAX_INTEGER}");
            return Err(Error::invalid("amount_minor", problem));
        }
        match held {
            Some(held) => ledgers::reserve(scope, ledger, held)?,
            None => ledgers::save(scope, ledger)?,
        }
    }
    entries::insert(scope, changed, more_minor, cause)?;
    parts::recount(scope, changed)
}

/// The versions that an edit may be made to. `None`: any.
pub type Expected = Option<Vec<i64>>;
