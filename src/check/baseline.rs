//! What the clean run has shown, and later runs go by.

use super::Write;
use super::checkers::state::Expected;
use super::steps::CleanSteps;
use super::webhooks::Subscription;

/// It is empty for the clean run itself.
#[derive(Clone, Default)]
pub struct Baseline {
    pub writes: Vec<Write>,
    pub steps: CleanSteps,
    pub subscription: Option<Subscription>,
    pub state: Option<Expected>,
}
