//! Judges what `--state` has printed.

use super::Judge;
use crate::check::checkers::state::{Difference, Expected};
use crate::check::driver::RunPlan;
use crate::check::proxy::Ids;
use crate::check::{Case, Failure, Finding, FindingCode, Run};

impl Judge<'_, '_> {
    /// `second` is another run with no fault.
    pub(super) fn learn_the_state(&mut self, second: Run) -> Result<Vec<Finding>, Failure> {
        let Some(first) = &self.clean.state else { return Ok(Vec::new()) };
        if let Some(exit) = &second.failure {
            let message = format!("In a second run with no fault, the {exit}.");
            return Ok(vec![FindingCode::RunsDiffer.because(message)]);
        }
        let Some(printed) = &second.state else { return Ok(second.blockers) };
        match Expected::from(first, printed) {
            Ok(expected) => self.baseline.state = Some(expected),
            Err(doubt) => return Ok(vec![doubt]),
        }
        Ok(Vec::from_iter(self.state_without_work(&second)?))
    }

    /// Every run would pass if it began with the state that it must end with.
    fn state_without_work(&self, second: &Run) -> Result<Option<Finding>, Failure> {
        let case = Case::default();
        let plan = RunPlan { does_no_work: true, ..RunPlan::new(&case, &self.baseline) };
        let mut idle = Run::make(self.built_in, self.options, plan)?;
        let earlier_ids = Ids::of(&[&self.clean.history, &second.history]);
        idle.state = idle.state.map(|printed| earlier_ids.mask_long(&printed));
        let message = "--state prints the same before the program has run as after it.";
        let finding = FindingCode::StateFailed.because(message).fixed_by(
            "Make every run start with empty data: keep it in SEMEL_RUN_DIR, or reset it with \
             --before.\nIf it does, let --state print what the program's work changes.",
        );
        Ok((idle.state.is_some() && self.state_difference(&idle).is_none()).then_some(finding))
    }

    pub(super) fn state_difference(&self, run: &Run) -> Option<Difference> {
        self.baseline.state.as_ref()?.difference(run.state.as_ref()?)
    }
}
