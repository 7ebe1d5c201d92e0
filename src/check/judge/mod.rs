//! Turns what was seen of a run into findings, by giving the checkers its history and its effects.

mod advice;
mod clean;
#[cfg(test)]
mod tests;
mod waiting;

use std::collections::HashMap;

use parking_lot::Mutex;

use super::checkers::effects::{Comparison, Noise, Variation};
use super::checkers::{blockers, references};
use super::proxy::Ids;
use super::runner::{Ending, Exit};
use super::target::StartTarget;
use super::{
    Case, Effect, Failure, Finding, FindingCode, Grade, Options, RequestKind, Run, Scenario,
    Severity, Write, checkers, proxy,
};

pub struct Judge<'a, 't> {
    built_in: StartTarget<'t>,
    options: &'a Options,
    clean: &'a Run,
    pub writes: Vec<Write>,
    /// Whether even the clean run reports one authorization as paid with two references.
    references_vary: bool,
    /// What has been learned so far of the values that differ from run to run.
    noise: Mutex<Noise>,
    /// For each write that `timeout` has been tried on, whether the program stopped waiting.
    times_out: Mutex<HashMap<usize, bool>>,
}

impl<'a, 't> Judge<'a, 't> {
    pub fn new(built_in: StartTarget<'t>, options: &'a Options, clean: &'a Run) -> Self {
        let findings = checkers::findings(&clean.history);
        Self {
            built_in,
            options,
            clean,
            writes: Write::all_in(&clean.history, &Ids::of(&[&clean.history])),
            references_vary: findings.iter().any(|f| f.code == FindingCode::ReferencesDiffer),
            noise: Mutex::default(),
            times_out: Mutex::default(),
        }
    }

    /// In a random mix, it is usual for some faults to meet no request.
    pub fn faulted_run(
        &self,
        run: &Run,
        case: &Case,
        is_random: bool,
    ) -> Result<Vec<Finding>, Failure> {
        if !run.blockers.is_empty() {
            return Ok(run.blockers.clone());
        }
        let must_be_complete = self.must_be_complete(run, case);
        let conduct = checkers::findings(&run.history).into_iter();
        let mut findings = Vec::from_iter(conduct.filter_map(|found| self.weigh(found, run, case)));
        findings.extend(self.compare_own_apis(run, must_be_complete));
        findings.extend(self.compare_upstreams(run, must_be_complete)?);
        let must_have_all = must_be_complete && !case.has(Scenario::LostAlways);
        findings.extend(self.unmet_expectations(run, must_have_all));
        findings.extend(failed_verification(run));
        findings.extend(run.gave_up.as_ref().and_then(|exit| self.gave_up(exit, case)));
        findings.extend(self.waited_too_long(run, case)?);
        findings.extend(self.unfired(run, case, is_random));
        self.excuse(&mut findings, run, case);
        let advise = |finding| advice::advise(finding, case, &run.history, self.options);
        Ok(findings.into_iter().map(advise).collect())
    }

    /// A program that gave up has said itself that its work is not done. A worker or a webhook's
    /// handler has no way to say so, and nothing can be done with an expired authorization.
    fn must_be_complete(&self, run: &Run, case: &Case) -> bool {
        let gives_up_silently = !self.options.commands.workers.is_empty() || run.webhooks > 0;
        run.gave_up.is_none()
            && !case.has(Scenario::RestartExpired)
            && !(gives_up_silently && case.allows_giving_up())
    }

    /// The check knows more than a history tells: what was meant, and how the program ended.
    fn weigh(&self, finding: Finding, run: &Run, case: &Case) -> Option<Finding> {
        match finding.code {
            // The effects alone decide these.
            FindingCode::DuplicateEffect | FindingCode::MayBeDuplicate => None,
            FindingCode::ReferencesDiffer if !self.references_vary => Some(finding.into_error()),
            // The program has said that it failed, or it may have heard by a webhook.
            FindingCode::NeverRetried if run.gave_up.is_some() || run.webhooks > 0 => None,
            FindingCode::NeverRetried if finding.severity == Severity::Warning => None,
            // A script has exited, so no retry under another key can still come.
            FindingCode::NeverRetried if self.options.settle.is_zero() => {
                Some(finding.into_warning())
            }
            // One copy's requests cannot be told from the other's retries.
            _ if case.has(Scenario::TwoCopies) && finding.severity != Severity::Inconclusive => {
                None
            }
            _ => Some(finding),
        }
    }

    fn gave_up(&self, exit: &Exit, case: &Case) -> Option<Finding> {
        if case.allows_giving_up() {
            return None;
        }
        if let Some(write) = case.write_among(&self.writes)
            && let Some(name) = write.request.key.as_ref().and(write.request.upstream.as_ref())
            && let Some(upstream) = self.options.upstreams.iter().find(|one| one.name == *name)
            && upstream.dialect.sdks_give_up_on_cut_answers
            && (case.has(Scenario::CutResponse) || case.has(Scenario::Stall))
            && matches!(exit.ending, Ending::Exited(_))
        {
            let message = format!(
                "The {exit} when half of the answer to {write} arrived. This API's own SDKs do \
                 not retry that, though the write has taken effect."
            );
            let finding = FindingCode::GaveUp.because(message).into_warning();
            return Some(
                finding.fixed_by("Catch the SDK's error, and call again with the same key."),
            );
        }
        let finding = FindingCode::GaveUp.because(format!("The {exit}."));
        Some(if self.options.allow_give_up { finding.into_warning() } else { finding })
    }

    fn unfired(&self, run: &Run, case: &Case, is_random: bool) -> Option<Finding> {
        if run.fired.0.is_empty() {
            let message = match case.write_among(&self.writes) {
                Some(write) => format!("This time the program did not send {write}."),
                None => format!("This time nothing met {case}."),
            };
            return Some(FindingCode::FaultNeverFired.because(message));
        }
        if case.has(Scenario::WebhookTwice) && !run.has_repeated_a_webhook {
            let finding = FindingCode::NotTested.because("No webhook was answered a second time.");
            return Some(finding.fixed_by("Start the webhook's receiver with --app."));
        }
        (run.fired != *case && !is_random).then(|| {
            let message = format!("Of these faults, only {} met a request.", run.fired);
            FindingCode::NotTested.because(message).fixed_by("Leave the others out of --faults.")
        })
    }

    /// Takes back, or makes a warning of, what is not the program's mistake in this case.
    fn excuse(&self, findings: &mut Vec<Finding>, run: &Run, case: &Case) {
        use FindingCode::*;
        let is_repeatable = case
            .write_among(&self.writes)
            .is_some_and(|write| write.request.kind == RequestKind::Repeatable);
        for finding in findings.iter_mut() {
            let is_excused = match finding.code {
                DuplicateEffect | ReferencesDiffer | SharedReference => false,
                UnexpectedCount | VerifyFailed => false,
                GaveUp | FaultNeverFired => is_repeatable,
                _ => finding.severity == Severity::Error && case.has(Scenario::LostAlways),
            };
            if is_excused {
                finding.severity = Severity::Warning;
            }
        }
        // An upstream that broke down in this run alone may be why the work was not done.
        if Grade::of(findings) == Grade::Fail
            && blockers::server_error(&self.clean.history).is_none()
            && let Some(breakdown) = blockers::server_error(&run.history)
        {
            findings
                .retain(|found| found.severity != Severity::Error || found.code == DuplicateEffect);
            findings.push(breakdown);
        }
    }

    fn compare_own_apis(&self, run: &Run, must_be_complete: bool) -> Vec<Finding> {
        let clean = &self.clean.history.effects;
        let comparison = Comparison { run: &run.history.effects, clean, noise: &Noise::new() };
        let findings = differences(&comparison, must_be_complete);
        if !findings.is_empty() || !references::shared(clean).is_empty() {
            return findings;
        }
        // The count is right if one order was placed twice and another not at all.
        references::shared(&run.history.effects).into_iter().map(Finding::into_error).collect()
    }

    fn compare_upstreams(
        &self,
        run: &Run,
        must_be_complete: bool,
    ) -> Result<Vec<Finding>, Failure> {
        if run.history.dropped > 0 {
            return Ok(Vec::new());
        }
        let [mut clean, mut made] = upstream_effects([self.clean, run]);
        let mut noise = self.noise.lock().clone();
        let mut findings = Vec::new();
        let first_look = Comparison { run: &made, clean: &clean, noise: &noise };
        if first_look.has_other_work() || (must_be_complete && first_look.shortfall().is_some()) {
            // The fault may not be why it differs. A second run with no fault shows that.
            let control = self.control_run(&Case::default())?;
            if !control.blockers.is_empty() {
                return Ok(control.blockers);
            }
            let [first, second] = upstream_effects([self.clean, &control]);
            let variation = Variation::between(&first, &second);
            findings.extend(variation.warning());
            if let Some(doubt) = variation.doubt {
                findings.push(doubt);
                clean.retain(|effect| variation.steady_kinds.contains(&effect.kind));
                made.retain(|effect| variation.steady_kinds.contains(&effect.kind));
            }
            noise.extend(variation.noise);
            self.noise.lock().extend(noise.clone());
        }
        let comparison = Comparison { run: &made, clean: &clean, noise: &noise };
        findings.extend(differences(&comparison, must_be_complete));
        Ok(findings)
    }

    fn unmet_expectations(&self, run: &Run, must_be_complete: bool) -> Vec<Finding> {
        let expectations = self.options.expectations.iter();
        expectations.filter_map(|expected| expected.unmet(&run.history, must_be_complete)).collect()
    }

    /// A run that is made only to judge another, and is not reported.
    fn control_run(&self, case: &Case) -> Result<Run, Failure> {
        Run::make(self.built_in, self.options, case, &self.writes)
    }
}

fn differences(comparison: &Comparison, must_be_complete: bool) -> Vec<Finding> {
    let mut findings = comparison.duplicates();
    findings.extend(comparison.shortfall().filter(|_| must_be_complete));
    findings
}

fn failed_verification(run: &Run) -> Option<Finding> {
    let exit = run.failed_verification.as_ref()?;
    Some(FindingCode::VerifyFailed.because(format!("The {exit}.")))
}

fn upstream_effects(runs: [&Run; 2]) -> [Vec<Effect>; 2] {
    let ids = Ids::of(&runs.map(|run| &run.history));
    runs.map(|run| proxy::effects(&run.history, &ids))
}
