//! The check's findings, as text, JSON or JUnit. Nothing in a report holds a secret.

mod junit;
mod text;
mod timeline;

use std::time::Duration;

use serde_json::{Value, json};

use super::Options;
use super::run::{Case, Run};
use super::scenario::Scenario;
use super::writes::Write;
use crate::checkers::{Finding, FindingCode, Grade};

/// How many lines of the end of a command's output are shown.
const OUTPUT_LINES: usize = 6;

/// What is kept of a run once it is judged.
pub struct RunReport {
    /// `None` for the clean run.
    case: Option<(Write, Scenario)>,
    /// The gravest first.
    findings: Vec<Finding>,
    timeline: Vec<String>,
    /// The last lines of each command that failed.
    output: Vec<String>,
    /// The command that makes this run again.
    again: Option<String>,
    took: Duration,
}

impl RunReport {
    pub fn new(
        run: &Run,
        mut findings: Vec<Finding>,
        case: Option<Case>,
        options: &Options,
    ) -> Self {
        findings.sort_by_key(|finding| (finding.severity, finding.code));
        let failed = run.program.iter().chain(&run.failed_hook).filter(|ran| !ran.is_success());
        let output = failed.flat_map(|ran| {
            let output = run.secrets.redact_prose(&console::strip_ansi_codes(&ran.output));
            let lines = output.lines().filter(|line| !line.trim().is_empty());
            let mut lines = Vec::from_iter(lines.map(str::to_owned));
            lines.split_off(lines.len().saturating_sub(OUTPUT_LINES))
        });
        let again = case.map(|(write, scenario)| {
            let words =
                options.arguments.iter().map(|word| quoted(&run.secrets.redact_prose(word)));
            let rest = Vec::from_iter(words).join(" ");
            format!("semel check --only {scenario} --write {} {rest}", write.number)
        });
        Self {
            case: case.map(|(write, scenario)| (write.clone(), scenario)),
            timeline: timeline::of(&run.history, &findings, &run.secrets),
            findings,
            output: output.collect(),
            again,
            took: run.took,
        }
    }

    pub fn grade(&self) -> Grade {
        Grade::of(&self.findings)
    }

    pub fn has(&self, code: FindingCode) -> bool {
        self.findings.iter().any(|finding| finding.code == code)
    }

    fn write(&self) -> Option<&Write> {
        self.case.as_ref().map(|(write, _)| write)
    }

    fn scenario_name(&self) -> &'static str {
        self.case.as_ref().map_or("clean", |(_, scenario)| scenario.word())
    }
}

/// As a POSIX shell would need it. Only a NUL cannot be quoted, and no command can hold one.
fn quoted(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into_owned()
}

pub struct Report<'a> {
    pub(super) options: &'a Options,
    pub(super) writes: Vec<Write>,
    pub(super) clean: RunReport,
    pub(super) runs: Vec<RunReport>,
}

impl Report<'_> {
    /// A check in which no scenario applied has shown nothing.
    pub fn grade(&self) -> Grade {
        self.listed().map(RunReport::grade).max().unwrap_or(Grade::Inconclusive)
    }

    /// The clean run is listed only where it stopped the check.
    fn listed(&self) -> impl Iterator<Item = &RunReport> + Clone {
        Some(&self.clean).filter(|clean| clean.grade() != Grade::Pass).into_iter().chain(&self.runs)
    }

    pub fn json(&self) -> Value {
        let runs = self.listed().map(|run| {
            let mut shown = json!({
                "write": run.write().map(Write::name),
                "scenario": run.scenario_name(),
                "verdict": run.grade(),
                "findings": run.findings,
            });
            if let Some(upstream) = run.write().and_then(|write| write.request.upstream.as_deref())
            {
                shown["upstream"] = upstream.into();
            }
            if !run.output.is_empty() {
                shown["output"] = run.output.join("\n").into();
            }
            shown
        });
        let mut report = json!({"verdict": self.grade(), "runs": Vec::from_iter(runs)});
        if self.clean.grade() == Grade::Pass && !self.clean.findings.is_empty() {
            report["clean_run_warnings"] = json!(self.clean.findings);
        }
        report
    }
}
