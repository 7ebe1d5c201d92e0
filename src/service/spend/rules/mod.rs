//! The rules of spending. They take state and `now` as arguments, and know nothing of HTTP, SQL
//! or clocks.

mod authorization;
mod available;
mod decide;
mod fields;
mod grant;
mod ledger;
mod policy;
mod reason;
mod review;
mod terms;
mod tightening;

pub use authorization::{
    Authorization, Outcome, OutcomeStatus, Part, Reservation, Standing, Status,
};
pub use available::available_minor;
pub use decide::{Authority, Budget, Recent, decide};
pub use fields::{Execution, Fields};
pub use grant::{Bounds, Grant, GrantId, GrantKind, GrantStatus};
pub use ledger::{Held, Ledger, Limit, Percent, Period, Totals};
pub use policy::{Agent, OnExpiry, Policy};
pub use reason::{Decision, Reason, ReasonCode};
pub use review::{Review, Ruling, RulingAction};
pub use terms::{LISTED, Mode, Share, Terms};

use crate::service::{Error, Result};

pub const MAX_LIST: usize = 1000;

pub fn at_most<T>(most: usize, field: &str, list: &Option<impl AsRef<[T]>>) -> Result<()> {
    match list {
        Some(list) if list.as_ref().len() > most => {
            Err(Error::invalid(field, format_args!("must have {most} items at most")))
        }
        _ => Ok(()),
    }
}
