//! All that the check knows of the APIs that a program calls.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;

use super::checkers::Advice;
use super::recorder::Recorder;
use super::{Effect, Failure, Finding, History};

/// What answers a program in one run: an upstream's proxy, the capture, or semel's own APIs. It
/// takes each request through the run's [`Recorder`]. Dropping it ends it.
pub trait Target {
    /// The variables that lead a program to it.
    fn variables(&self) -> Vec<(String, String)> {
        Vec::new()
    }

    /// The real host that it stands for, if the capture is to lead there.
    fn own_host(&self) -> Option<OwnHost> {
        None
    }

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

    /// What has kept it from seeing all that the run's processes sent.
    fn blockers(&self) -> Vec<Finding> {
        Vec::new()
    }

    /// What only the API itself can say of a run that has ended.
    fn account_of(&self, _: &History) -> Result<Account, Failure> {
        Ok(Account::default())
    }
}

#[derive(Default)]
pub struct Account {
    /// Those that do not follow from the history.
    pub effects: Vec<Effect>,
    /// Whether the program answered one of its webhooks twice.
    pub has_repeated_a_webhook: bool,
    /// By each API's name in a history, which is `None` for semel's own.
    pub advice: HashMap<Option<Arc<str>>, Advice>,
}

/// A host whose requests go to one of semel's own APIs.
pub struct OwnHost {
    pub name: &'static str,
    pub address: SocketAddr,
    /// It replaces whatever API key a request has.
    pub key: String,
}

/// Gives each run its own instance of a target that the check cannot make by itself.
pub type StartTarget<'a> =
    &'a (dyn Fn(Arc<Recorder>) -> Result<Box<dyn Target + 'a>, Failure> + Sync);
