//! What goes on while the driver waits, and why a wait is broken off.

use std::io;
use std::time::{Duration, Instant};

use crate::check::injector::CaseInjector;
use crate::check::runner::{Exit, SLOW_POLL};
use crate::check::targets::Targets;
use crate::check::{Failure, Finding, FindingCode, Options, Scenario, Target};

#[derive(derive_more::From)]
pub enum Halt {
    Kill(Scenario),
    #[from]
    Blocked(Finding),
    LiveCredential,
    #[from(Failure, io::Error)]
    Failure(Failure),
}

impl From<Exit> for Halt {
    fn from(app: Exit) -> Self {
        FindingCode::AppFailed.because(format!("The {app}, so the program was not run.")).into()
    }
}

#[derive(Clone, Copy)]
pub struct Watch<'a, 't> {
    pub options: &'a Options,
    pub targets: &'a Targets<'t>,
    pub injector: &'a CaseInjector,
    /// While an app is starting, a webhook's attempts would be used up in vain.
    pub apps_are_up: bool,
    pub next_slow_poll: Instant,
}

impl Watch<'_, '_> {
    /// Sleeps, does what the run needs done meanwhile, and sees whether it must be broken off. Says
    /// whether it is time to look at the slower things.
    pub fn pause(&mut self, time: Duration) -> Result<bool, Halt> {
        self.options.interrupt.sleep(time)?;
        if self.targets.saw_live_credential() {
            return Err(Halt::LiveCredential);
        }
        if let Some(scenario) = self.injector.wanted_kill() {
            return Err(Halt::Kill(scenario));
        }
        if Instant::now() < self.next_slow_poll {
            return Ok(false);
        }
        self.targets.attend()?;
        if self.injector.webhooks() > 0 && self.apps_are_up {
            self.targets.each(Target::hasten_webhooks)?;
        }
        self.next_slow_poll = Instant::now() + SLOW_POLL;
        Ok(true)
    }
}
