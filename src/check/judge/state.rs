//! Judges what `--state` has printed.

use super::Judge;
use crate::check::checkers::state::{Difference, Expected};
use crate::check::{Failure, Finding, FindingCode, Run};

impl Judge<'_, '_> {
    /// A second run with no fault shows which values differ by themselves.
    pub(super) fn learn_the_state(&mut self) -> Result<Vec<Finding>, Failure> {
        let Some(first) = &self.clean.state else { return Ok(Vec::new()) };
        let second = self.second_clean_run()?;
        if let Some(exit) = &second.failure {
            let message = format!("In a second run with no fault, the {exit}.");
            return Ok(vec![FindingCode::RunsDiffer.because(message)]);
        }
        let Some(printed) = &second.state else { return Ok(second.blockers) };
        match Expected::from(first, printed) {
            Ok(expected) => self.baseline.state = Some(expected),
            Err(doubt) => return Ok(vec![doubt]),
        }
        Ok(Vec::new())
    }

    pub(super) fn state_difference(&self, run: &Run) -> Option<Difference> {
        self.baseline.state.as_ref()?.difference(run.state.as_ref()?)
    }
}
