//! Judges each run, and gives the whole as text, JSON or JUnit.

mod junit;
mod text;
mod timeline;

use std::time::Duration;

use serde_json::{Value, json};

use super::Options;
use super::compare::EndState;
use super::scenario::{Scenario, Write};
use super::trial::Trial;
use crate::sandbox::verdict::{self, Finding, FindingCode, Grade, Severity};

pub struct Run {
    /// `None` for the clean run.
    case: Option<(Write, Scenario)>,
    /// The gravest first.
    findings: Vec<Finding>,
    timeline: Vec<String>,
    /// Kept only if the program failed.
    output: String,
    state: EndState,
    took: Duration,
}

impl Run {
    pub fn clean(trial: Trial, writes: &[Write]) -> Self {
        let mut findings = verdict::findings(&trial.journal);
        if !trial.ending.is_success() {
            findings.retain(|finding| finding.code != FindingCode::NoTraffic);
            let message = format!("With no fault at all, the program {}.", trial.ending);
            findings.push(FindingCode::CleanRunFailed.because(message));
        } else if writes.is_empty() && Grade::of(&findings) == Grade::Pass {
            findings.push(FindingCode::NoTraffic.because("The program changed nothing."));
        }
        Self::new(None, findings, trial)
    }

    pub fn faulted(
        trial: Trial,
        write: &Write,
        scenario: Scenario,
        clean: &Self,
        options: &Options,
    ) -> Self {
        let mut findings = verdict::findings(&trial.journal);
        // The end state alone decides this one: the journal cannot tell what was meant.
        findings.retain(|finding| finding.code != FindingCode::DuplicateEffect);
        findings.extend(trial.state.duplicates(&clean.state, &trial.journal));
        if trial.ending.is_success() {
            findings.extend(trial.state.shortfall(&clean.state));
        } else {
            findings.push(FindingCode::GaveUp.because(format!("The program {}.", trial.ending)));
        }
        if !trial.has_fired {
            let message = format!("This time the program did not send {write}.");
            findings.push(FindingCode::FaultNeverFired.because(message));
        }
        for finding in findings.iter_mut().filter(|finding| finding.severity == Severity::Error) {
            let is_excused = match finding.code {
                FindingCode::DuplicateEffect => false,
                FindingCode::GaveUp if options.allow_give_up => true,
                _ => scenario == Scenario::LostAlways,
            };
            if is_excused {
                finding.severity = Severity::Warning;
            }
        }
        // Where no answer can come, giving up is the right thing to do.
        findings.retain(|f| !(f.code == FindingCode::GaveUp && scenario == Scenario::LostAlways));
        Self::new(Some((write.clone(), scenario)), findings, trial)
    }

    fn new(case: Option<(Write, Scenario)>, mut findings: Vec<Finding>, trial: Trial) -> Self {
        findings.sort_by_key(|finding| (finding.severity, finding.code));
        let Trial { ending, output, journal, state, took, .. } = trial;
        let timeline = timeline::of(&journal, &findings);
        let output = if ending.is_success() { String::new() } else { output };
        Self { case, findings, timeline, output, state, took }
    }

    pub fn grade(&self) -> Grade {
        Grade::of(&self.findings)
    }

    fn write_name(&self) -> Option<String> {
        self.case.as_ref().map(|(write, _)| write.to_string())
    }

    fn scenario_name(&self) -> &'static str {
        self.case.as_ref().map_or("clean", |(_, scenario)| scenario.word())
    }
}

pub struct Report<'a> {
    pub(super) options: &'a Options,
    pub(super) writes: Vec<Write>,
    pub(super) clean: Run,
    pub(super) runs: Vec<Run>,
}

impl Report<'_> {
    /// A check in which no scenario applied has shown nothing.
    pub fn grade(&self) -> Grade {
        self.listed().map(Run::grade).max().unwrap_or(Grade::Inconclusive)
    }

    /// The clean run is listed only where it stopped the check.
    fn listed(&self) -> impl Iterator<Item = &Run> + Clone {
        Some(&self.clean).filter(|clean| clean.grade() != Grade::Pass).into_iter().chain(&self.runs)
    }

    pub fn json(&self) -> Value {
        let runs = self.listed().map(|run| {
            json!({
                "write": run.write_name(),
                "scenario": run.scenario_name(),
                "verdict": run.grade(),
                "findings": run.findings,
            })
        });
        json!({"verdict": self.grade(), "runs": Vec::from_iter(runs)})
    }
}
