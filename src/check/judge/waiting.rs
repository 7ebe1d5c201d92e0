//! Judges a run in which the program waited longer than the check would.

use super::Judge;
use crate::check::{Aim, Case, Failure, Finding, FindingCode, Run, Scenario};

impl Judge<'_, '_> {
    pub(super) fn waited_too_long(
        &self,
        run: &Run,
        case: &Case,
    ) -> Result<Option<Finding>, Failure> {
        if let Some(write) = case.write().filter(|_| case.has(Scenario::Timeout)) {
            self.times_out.lock().insert(write, !run.ran_out_of_patience);
        }
        if !run.ran_out_of_patience {
            return Ok(None);
        }
        let seconds = self.options.patience.as_secs_f64();
        if !case.has(Scenario::Timeout) && !case.has(Scenario::Stall) {
            let message =
                format!("The program had not retried after {seconds} s, so it never met the 409.");
            let fix = "Shorten the program's wait before a retry, or raise --patience above it.";
            return Ok(Some(FindingCode::NotTested.because(message).fixed_by(fix)));
        }
        if let Some(write) = case.write().filter(|_| case.has(Scenario::Stall))
            && needed_the_body(run)
            && self.times_out(write)?
        {
            return Ok(Some(FindingCode::NoTimeout.because(format!(
                "The program times out when no answer comes. But once the headers had come, it \
                 was still waiting for the body after {seconds} s."
            ))));
        }
        Ok(Some(FindingCode::NotTested.because(format!(
            "The program was still waiting for its answer after {seconds} s, so what it does \
             after a timeout of its own is not known."
        ))))
    }

    /// Whether the program stops waiting for this write when no answer comes at all.
    fn times_out(&self, write: usize) -> Result<bool, Failure> {
        if let Some(known) = self.times_out.lock().get(&write) {
            return Ok(*known);
        }
        let run = self.control_run(&Case::of(Scenario::Timeout, Aim::Write(write)))?;
        Ok(run.blockers.is_empty() && !run.fired.0.is_empty() && !run.ran_out_of_patience)
    }
}

/// A program that wants only the status may leave the connection open, and not be waiting at all.
fn needed_the_body(run: &Run) -> bool {
    let mut from_the_fault = run.history.exchanges.iter().skip_while(|other| other.fault.is_none());
    let stalled = from_the_fault.next().map(|stalled| stalled.request.work_digest);
    run.gave_up.is_some() || from_the_fault.any(|later| Some(later.request.work_digest) == stalled)
}
