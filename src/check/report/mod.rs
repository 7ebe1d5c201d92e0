//! The check's findings, as text, JSON or JUnit. Nothing in a report holds a secret.

mod json;
pub mod junit;
pub(super) mod layout;
mod output;
mod run;
mod text;
pub(super) mod timeline;

use quick_junit::TestCase;
use serde_json::Value;

pub use output::telling_lines;
pub use run::{RunReport, gravest_first};

use super::capture::Treatment;
use super::{FindingCode, Grade, Options, Scenario, Write};

/// What a command has found. It displays as the report for a person.
pub trait Reported: std::fmt::Display {
    const COMMAND: &'static str;

    fn grade(&self) -> Grade;
    fn json(&self) -> Value;
    fn test_cases(&self) -> Vec<TestCase>;
}

pub struct Report<'a> {
    pub(super) options: &'a Options,
    pub(super) writes: Vec<Write>,
    /// What the clean run left, each with how many there are of it.
    pub(super) effects: Vec<(String, usize)>,
    /// The routes that are safe to repeat, and that some run did repeat.
    pub(super) safe_repeats: Vec<String>,
    pub(super) clean: RunReport,
    /// Whether the clean run kept any fault from being tried.
    pub(super) has_stopped_early: bool,
    /// The scenarios that could not be tried somewhere, each with the reason.
    pub(super) inapplicable: Vec<(Scenario, &'static str)>,
    pub(super) runs: Vec<RunReport>,
    /// The runs of `--explore`.
    pub(super) mixes: Vec<RunReport>,
    /// The places among `mixes` of the failures that have been shrunk.
    pub(super) shrunk: Vec<usize>,
}

impl Reported for Report<'_> {
    const COMMAND: &'static str = "semel check";

    fn grade(&self) -> Grade {
        Grade::of_all(self.listed().map(|(_, run)| run.result))
    }

    fn json(&self) -> Value {
        self.as_json()
    }

    fn test_cases(&self) -> Vec<TestCase> {
        junit::test_cases(self)
    }
}

impl Report<'_> {
    pub(super) fn saw_live_credential(&self) -> bool {
        self.faulted().any(|run| run.has(FindingCode::LiveCredential))
    }

    /// The hosts that the runs have called, each with what became of that.
    fn hosts(&self) -> Vec<(String, Treatment)> {
        self.options.capture.iter().flat_map(|capture| capture.hosts.seen()).collect()
    }

    /// What the reader should know, and that is no finding.
    fn notes(&self) -> Vec<String> {
        let repeats = self.safe_repeats.iter().map(|route| {
            format!("{route} was repeated in some runs. That route is marked as safe to repeat.")
        });
        let warning = self.options.capture.as_ref().and_then(|capture| capture.warning());
        warning.into_iter().chain(repeats).collect()
    }

    /// The scenarios that `--only` or `--skip` has left out.
    fn left_out(&self) -> impl Iterator<Item = Scenario> {
        let Options { scenarios, thorough, faults, .. } = self.options;
        let usual = Scenario::ALL.iter().copied().filter(|other| *thorough || !other.is_thorough());
        usual.filter(|other| faults.is_none() && !scenarios.contains(other))
    }

    fn faulted(&self) -> impl Iterator<Item = &RunReport> {
        self.runs.iter().chain(&self.mixes)
    }

    /// Each run with the name of its scenario. The clean run is listed only if it did not pass.
    fn listed(&self) -> impl Iterator<Item = (&'static str, &RunReport)> {
        let clean = Some(("clean", &self.clean)).filter(|(_, run)| run.grade() != Grade::Pass);
        let runs = self.runs.iter().map(|run| {
            let fault = run.case.single().filter(|_| run.case.is_in_the_table());
            (fault.map_or("faults", |fault| fault.scenario.word()), run)
        });
        clean.into_iter().chain(runs).chain(self.mixes.iter().map(|run| ("explore", run)))
    }
}
