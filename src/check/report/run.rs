//! What is kept of a run once it is judged.

use std::time::Duration;

use super::timeline;
use crate::check::Options;
use crate::check::case::Case;
use crate::check::run::Run;
use crate::check::runner::{Ending, Finished};
use crate::checkers::{self, Finding, FindingCode, Grade, Severity};

/// How many lines of the end of a command's output are shown.
const OUTPUT_LINES: usize = 6;

pub struct RunReport {
    pub case: Case,
    /// The gravest first.
    pub(super) findings: Vec<Finding>,
    pub(super) timeline: Vec<String>,
    /// The last lines of each command that failed.
    pub(super) output: Vec<String>,
    /// The command that makes this run again. The clean run needs none.
    pub(super) again: Option<String>,
    pub(super) took: Duration,
}

impl RunReport {
    pub fn new(run: &Run, findings: Vec<Finding>, case: Case, options: &Options) -> Self {
        let mut findings = checkers::listed(findings);
        let warnings = findings.iter_mut().filter(|found| found.severity == Severity::Warning);
        warnings.filter(|_| options.strict).for_each(|found| found.severity = Severity::Error);
        findings.sort_by_key(|finding| finding.severity);

        // An app or a worker may tell only in its output why its work was not done.
        let is_undone = findings.iter().any(|finding| {
            use FindingCode::{AppFailed, CleanRunFailed, GaveUp, LostWork, NoTraffic};
            matches!(finding.code, GaveUp | LostWork | CleanRunFailed | NoTraffic | AppFailed)
        });
        let is_shown = |Finished { exit, .. }: &&Finished| {
            let has_failed = !exit.is_success() && !matches!(exit.ending, Ending::Stopped);
            has_failed || (is_undone && options.commands.has_services())
        };
        let output = run.processes.iter().filter(is_shown).flat_map(|process| {
            let output = run.secrets.redact_prose(&console::strip_ansi_codes(&process.output));
            let lines = output.lines().filter(|line| !line.trim().is_empty());
            let mut lines = Vec::from_iter(lines.map(str::to_owned));
            let mut lines = lines.split_off(lines.len().saturating_sub(OUTPUT_LINES));
            if options.commands.has_services() && !lines.is_empty() {
                lines.insert(0, format!("(from the {})", process.exit.name));
            }
            lines
        });
        let again = (!case.0.is_empty()).then(|| {
            let words =
                options.arguments.iter().map(|word| quoted(&run.secrets.redact_prose(word)));
            format!("semel check {} {}", case.flags(), Vec::from_iter(words).join(" "))
        });
        Self {
            case,
            timeline: timeline::of(run, &findings),
            output: output.collect(),
            findings,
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

    /// Whether it found nothing wrong, but did not get to show what its scenario is for.
    pub fn is_not_tested(&self) -> bool {
        self.grade() == Grade::Pass && self.has(FindingCode::NotTested)
    }

    pub fn result(&self) -> &'static str {
        if self.is_not_tested() { "not tested" } else { self.grade().word() }
    }

    /// Whether it fails with the gravest finding of `other`.
    pub fn fails_like(&self, other: &Self) -> bool {
        let gravest = other.findings.first().map(|finding| finding.code);
        let mut errors = self.findings.iter().filter(|found| found.severity == Severity::Error);
        errors.any(|finding| Some(finding.code) == gravest)
    }
}

/// As a POSIX shell would need it. Only a NUL cannot be quoted, and no command can hold one.
fn quoted(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into_owned()
}
