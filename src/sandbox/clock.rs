//! The routes that read and move an organization's clock.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::journal::ClockMove;
use super::state::OrganizationState;
use crate::service::accounts::Role::Owner;
use crate::service::idempotency::OPTIONAL_KEY;
use crate::service::{Answer, Call, Error, Organization, Reply, Result, Route, spend};
use crate::value::{MAX_INTEGER, Timestamp, whole_number};

/// The steps of expiries that a move records before it answers. The sweep records the rest.
const EXPIRY_STEPS: usize = 10;

whole_number!(Seconds, 0, MAX_INTEGER);

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ClockChange {
    advance_seconds: Option<Seconds>,
    advance_to: Option<Timestamp>,
    frozen: Option<bool>,
}

impl ClockChange {
    fn target(&self, now: Timestamp) -> Result<Timestamp> {
        let (field, target) = match (self.advance_seconds, self.advance_to) {
            (Some(_), Some(_)) => {
                return Err(Error::invalid("advance_to", "cannot go with advance_seconds"));
            }
            (None, None) if self.frozen.is_none() => {
                let problem = "is required, unless advance_to or frozen is given";
                return Err(Error::invalid("advance_seconds", problem));
            }
            (None, None) => return Ok(now),
            (Some(Seconds(seconds)), None) => ("advance_seconds", now.plus_seconds(seconds)),
            (None, Some(moment)) => ("advance_to", moment),
        };
        if !(now..=Timestamp::LAST).contains(&target) {
            let problem = format_args!("must lead to a time from {now} to {}", Timestamp::LAST);
            return Err(Error::invalid(field, problem));
        }
        Ok(target)
    }
}

#[derive(Serialize, ToSchema)]
#[schema(as = Clock)]
struct Shown {
    now: Timestamp,
    frozen: bool,
}

impl Shown {
    fn of(organization: &Organization) -> Self {
        let reading = organization.clock.read();
        Self { now: reading.now, frozen: reading.frozen }
    }
}

pub fn routes() -> [Route; 2] {
    [
        Route::new("GET /_sandbox/clock", &[Owner], read)
            .named("read_clock", "Read the clock")
            .answers::<Shown>(200),
        Route::new("POST /_sandbox/clock", &[Owner], change)
            .named("move_clock", "Move the clock")
            .explained("Forward only. It drives expiry, key retention, periods and rate limits.")
            .keyed(&OPTIONAL_KEY)
            .takes::<ClockChange>(r#"{"advance_seconds": 900}"#)
            .answers::<Shown>(200),
    ]
}

async fn read(call: &Call) -> Result<Reply> {
    Reply::json(&Shown::of(&call.credential()?.organization))
}

async fn change(call: &Call) -> Result<Reply> {
    let change: ClockChange = call.body()?;
    let state = OrganizationState::of(call)?;
    let request_id = call.id;
    call.write(move |scope| {
        let (organization, target) = (scope.organization, change.target(scope.now)?);
        organization.clock.set(target, change.frozen);
        scope.save_clock()?;
        if target > scope.now {
            let moved = ClockMove { request_id, from: scope.now, to: target };
            scope.on_commit(move || state.notes.lock().clock_moved(moved));
        }
        let later = organization.scope(scope, scope.actor);
        for _ in 0..EXPIRY_STEPS {
            if !spend::expire_due(&later)? {
                break;
            }
        }
        Answer::ok(&Shown::of(organization))
    })
    .await
}
