//! Turns what was seen of a run into findings, by giving the checkers its history and its effects.

use parking_lot::Mutex;

use super::program::Ending;
use super::run::{Case, Run};
use super::scenario::Scenario;
use super::writes::Write;
use super::{Failure, Options};
use crate::checkers::effects::{Comparison, Noise, Variation};
use crate::checkers::{self, Finding, FindingCode, Grade, Severity, obstacles};
use crate::history::{Effect, Purpose};
use crate::proxy::{self, Ids};
use crate::server::Server;

pub struct Judge<'a> {
    server: &'a Server,
    options: &'a Options,
    clean: &'a Run,
    /// What has been learned so far of the values that differ from run to run.
    noise: Mutex<Noise>,
}

impl<'a> Judge<'a> {
    pub fn new(server: &'a Server, options: &'a Options, clean: &'a Run) -> Self {
        Self { server, options, clean, noise: Mutex::default() }
    }

    pub fn writes(&self) -> Vec<Write> {
        Write::all_in(&self.clean.history, &ids_of(&[self.clean]))
    }

    pub fn clean_run(&self, writes: &[Write]) -> Vec<Finding> {
        let Run { program, history, obstacles, .. } = self.clean;
        let Some(program) = program.as_ref().filter(|_| obstacles.is_empty()) else {
            return obstacles.clone();
        };
        let mut findings = checkers::findings(history);
        findings.retain(|finding| finding.code != FindingCode::NoTraffic);
        findings.extend(obstacles::uncounted_write(history));
        if !program.is_success() {
            let message = format!("With no fault at all, the program {}.", program.ending);
            findings.push(FindingCode::CleanRunFailed.because(message));
            return findings;
        }
        if Grade::of(&findings) == Grade::Pass {
            findings.extend(self.nothing_to_check(writes));
        }
        findings.extend(failed_verification(self.clean));
        findings
    }

    /// A program that goes around a proxy could charge twice there unseen.
    fn nothing_to_check(&self, writes: &[Write]) -> Option<Finding> {
        let requests = || self.clean.history.exchanges.iter().map(|exchange| &exchange.request);
        let mut names = self.options.upstreams.iter().map(|upstream| &upstream.name);
        if let Some(name) = names.find(|name| requests().all(|r| r.upstream.as_ref() != Some(name)))
        {
            let finding = FindingCode::NoTraffic.because(format!("No request was sent to {name}."));
            return Some(finding.fixed_by(format!(
                "Make the program take that API's base URL from the variable {name}."
            )));
        }
        if writes.is_empty() {
            let finding = FindingCode::NoTraffic.because("The program changed nothing.");
            return Some(finding.fixed_by(
                "Make the program write to an API that the check can see: semel's own, at \
                 SEMEL_URL, or one that --upstream names.",
            ));
        }
        writes.iter().all(|write| write.request.purpose == Purpose::Repeatable).then(|| {
            let finding = FindingCode::NoTraffic.because("Every write is marked as repeatable.");
            finding.fixed_by("Check a program that makes a write which must happen once.")
        })
    }

    pub fn faulted_run(&self, run: &Run, (write, scenario): Case) -> Result<Vec<Finding>, Failure> {
        let Some(program) = run.program.as_ref().filter(|_| run.obstacles.is_empty()) else {
            return Ok(run.obstacles.clone());
        };
        let mut findings = checkers::findings(&run.history);
        // The effects alone decide this one: a history cannot tell what was meant.
        findings.retain(|finding| finding.code != FindingCode::DuplicateEffect);
        let noise = Noise::new();
        let own =
            Comparison { run: &run.own_effects, clean: &self.clean.own_effects, noise: &noise };
        findings.extend(differences(&own, run));
        findings.extend(self.compare_upstreams(run)?);
        findings.extend(failed_verification(run));
        if !program.is_success() {
            findings.extend(self.gave_up(&program.ending, (write, scenario)));
        }
        if !run.has_fired {
            let message = format!("This time the program did not send {write}.");
            findings.push(FindingCode::FaultNeverFired.because(message));
        }
        self.excuse(&mut findings, run, (write, scenario));
        Ok(findings)
    }

    fn gave_up(&self, ending: &Ending, (write, scenario): Case) -> Option<Finding> {
        let finding = FindingCode::GaveUp.because(format!("The program {ending}."));
        let key = write.request.key.as_ref();
        let is_like_the_sdk = key.is_some_and(|key| key.dialect.sdks_give_up_on_cut_answers);
        match scenario {
            // Where no answer can come, giving up is the right thing to do.
            Scenario::LostAlways => None,
            Scenario::CutResponse if is_like_the_sdk && matches!(ending, Ending::Exited(_)) => {
                let message = format!(
                    "The program {ending} when half of the answer to {write} arrived. This API's \
                     own SDKs do not retry that, though the write has taken effect."
                );
                let finding = FindingCode::GaveUp.because(message).into_warning();
                Some(finding.fixed_by("Catch the SDK's error, and call again with the same key."))
            }
            _ if self.options.allow_give_up => Some(finding.into_warning()),
            _ => Some(finding),
        }
    }

    /// Takes back, or makes a warning of, what is not the program's mistake in this case.
    fn excuse(&self, findings: &mut Vec<Finding>, run: &Run, (write, scenario): Case) {
        use FindingCode::{DuplicateEffect, FaultNeverFired, GaveUp, VerifyFailed};
        for finding in findings.iter_mut() {
            let is_excused = match finding.code {
                DuplicateEffect | VerifyFailed => false,
                GaveUp | FaultNeverFired => write.request.purpose == Purpose::Repeatable,
                _ => finding.severity == Severity::Error && scenario == Scenario::LostAlways,
            };
            if is_excused {
                finding.severity = Severity::Warning;
            }
        }
        // An upstream that broke down in this run alone may be why the work was not done.
        if Grade::of(findings) == Grade::Fail
            && obstacles::server_error(&self.clean.history).is_none()
            && let Some(breakdown) = obstacles::server_error(&run.history)
        {
            findings
                .retain(|found| found.severity != Severity::Error || found.code == DuplicateEffect);
            findings.push(breakdown);
        }
    }

    fn compare_upstreams(&self, run: &Run) -> Result<Vec<Finding>, Failure> {
        if run.history.dropped > 0 {
            return Ok(Vec::new());
        }
        let [mut clean, mut made] = upstream_effects([self.clean, run]);
        let mut noise = self.noise.lock().clone();
        let mut findings = Vec::new();
        let first_look = Comparison { run: &made, clean: &clean, noise: &noise };
        if first_look.has_other_work() || (run.has_succeeded() && first_look.shortfall().is_some())
        {
            // The fault may not be why it differs. A second run with no fault shows that.
            let control = Run::make(self.server, self.options, None)?;
            if !control.obstacles.is_empty() {
                return Ok(control.obstacles);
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
        findings.extend(differences(&Comparison { run: &made, clean: &clean, noise: &noise }, run));
        Ok(findings)
    }
}

/// A program that gave up has said itself that its work is not done.
fn differences(comparison: &Comparison, run: &Run) -> Vec<Finding> {
    let mut findings = comparison.duplicates();
    findings.extend(comparison.shortfall().filter(|_| run.has_succeeded()));
    findings
}

fn failed_verification(run: &Run) -> Option<Finding> {
    let ending = &run.failed_hook.as_ref()?.ending;
    Some(FindingCode::VerifyFailed.because(format!("The --verify command {ending}.")))
}

fn ids_of(runs: &[&Run]) -> Ids {
    Ids::of(runs.iter().map(|run| &run.history), runs.iter().flat_map(|run| &run.given_ids))
}

fn upstream_effects(runs: [&Run; 2]) -> [Vec<Effect>; 2] {
    let ids = ids_of(&runs);
    runs.map(|run| proxy::effects(&run.history, &ids))
}
