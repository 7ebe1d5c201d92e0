//! All that the check knows of the APIs that a program calls.

use std::sync::Arc;

use super::checkers::Advice;
use super::recorder::Recorder;
use super::{Effect, Failure, History};

/// One API, for the length of one run: a proxy before an upstream, or semel's built-in APIs. It
/// takes each request through the run's [`Recorder`]. Dropping it ends it.
pub trait Target {
    /// The variables that lead a program to it.
    fn variables(&self) -> Vec<(String, String)>;

    /// Is called often during a run. It does what the program is waiting for others to do, such as
    /// approving a purchase.
    fn attend(&self) -> Result<(), Failure> {
        Ok(())
    }

    /// Brings the retries of failed webhooks forward, and says whether any is still to be sent.
    fn hasten_webhooks(&self) -> Result<bool, Failure> {
        Ok(false)
    }

    /// Moves its clock to when all that it has granted has expired.
    fn expire_grants(&self) -> Result<(), Failure> {
        Ok(())
    }

    /// Forgets the idempotency keys that `--before` or the program has used, if it can.
    fn forget_keys(&self) {}

    /// What only the API itself can say of a run that has ended.
    fn account_of(&self, _: &History) -> Result<Account, Failure> {
        Ok(Account::default())
    }
}

#[derive(Default)]
pub struct Account {
    /// The API's name in a history. `None` for semel's own.
    pub upstream: Option<Arc<str>>,
    /// Those that do not follow from the history.
    pub effects: Vec<Effect>,
    /// Whether the program answered one of its webhooks twice.
    pub has_repeated_a_webhook: bool,
    pub advice: Advice,
}

/// Gives each run its own instance of a target that the check cannot make by itself.
pub type StartTarget<'a> =
    &'a (dyn Fn(Arc<Recorder>) -> Result<Box<dyn Target + 'a>, Failure> + Sync);
