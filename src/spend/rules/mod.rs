//! The rules of spending. They take state and `now` as arguments, and know nothing of HTTP, SQL
//! or clocks.

mod authorization;
mod decide;
mod fields;
mod grant;
mod ledger;
mod policy;
mod reason;
mod terms;

pub use authorization::{Authorization, Outcome, OutcomeStatus, Part, Reservation, Status};
pub use decide::{Authority, Budget, decide};
pub use fields::Fields;
pub use grant::{Bounds, Grant, GrantId, GrantKind, GrantStatus};
pub use ledger::{Day, Held, Ledger, Period, Totals};
pub use policy::{Agent, Limit, OnExpiry, Policy};
pub use reason::{Decision, Reason, ReasonCode};
pub use terms::{Execution, LISTED, Mode, Terms};

use crate::error::{Error, Result};

/// Every list in a rule is walked at each decision.
const MAX_LIST: usize = 1000;

fn at_most<T>(most: usize, field: &str, list: &Option<Vec<T>>) -> Result<()> {
    match list {
        Some(list) if list.len() > most => {
            Err(Error::invalid(field, format_args!("must have {most} items at most")))
        }
        _ => Ok(()),
    }
}
