//! What is kept of a run once it is judged.

use std::time::Duration;

use super::timeline;
use crate::check::runner::{Ending, Finished};
use crate::check::{Case, Finding, FindingCode, Grade, Options, Run, Severity, checkers};
use crate::value::Secrets;

/// How many lines of the end of a command's output are shown.
const OUTPUT_LINES: usize = 6;

/// `C` says which run it was.
pub struct RunReport<C = Case> {
    pub case: C,
    /// The gravest first.
    pub findings: Vec<Finding>,
    pub timeline: Vec<String>,
    /// The last lines of each command that failed.
    pub output: Vec<String>,
    /// The command that makes this run again. The clean run needs none.
    pub again: Option<String>,
    pub took: Duration,
}

impl RunReport {
    pub fn new(run: &Run, findings: Vec<Finding>, case: Case, options: &Options) -> Self {
        let advised = |finding| run.advice.iter().copied().fold(finding, Finding::advised);
        let findings = checkers::listed(findings.into_iter().map(advised).collect());
        let findings = gravest_first(findings, |_| options.strict);

        // An app or a worker may tell only in its output why its work was not done.
        let is_undone = findings.iter().any(|finding| {
            use FindingCode::{AppFailed, CleanRunFailed, GaveUp, LostWork, NoTraffic};
            matches!(finding.code, GaveUp | LostWork | CleanRunFailed | NoTraffic | AppFailed)
        });
        let is_shown = |Finished { exit, .. }: &&Finished| {
            let has_failed = !exit.is_success() && !matches!(exit.ending, Ending::Stopped);
            has_failed || (is_undone && options.commands.has_services())
        };
        let output = (run.processes.iter().filter(is_shown))
            .flat_map(|process| last_lines(process, &run.secrets, options.commands.has_services()));
        let again = (!case.0.is_empty()).then(|| {
            let words =
                options.arguments.iter().map(|word| quoted(&run.secrets.redact_prose(word)));
            format!("semel check {} {}", case.flags(), Vec::from_iter(words).join(" "))
        });
        Self {
            case,
            timeline: timeline::of(&run.history, &findings, &run.secrets),
            output: output.collect(),
            findings,
            again,
            took: run.took,
        }
    }
}

impl<C> RunReport<C> {
    pub fn grade(&self) -> Grade {
        Grade::of(&self.findings)
    }

    pub fn has(&self, code: FindingCode) -> bool {
        self.findings.iter().any(|finding| finding.code == code)
    }

    /// Whether it found nothing wrong, but did not get to show what its scenario is for.
    pub fn is_not_tested(&self) -> bool {
        self.why_not_tested().is_some()
    }

    pub fn why_not_tested(&self) -> Option<&Finding> {
        let reason = self.findings.iter().find(|finding| finding.code == FindingCode::NotTested);
        reason.filter(|_| self.grade() == Grade::Pass)
    }

    pub fn result(&self) -> &'static str {
        if self.is_not_tested() { "not tested" } else { self.grade().word() }
    }

    pub fn warnings(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.severity == Severity::Warning)
    }

    /// Whether it fails with the gravest finding of `other`.
    pub fn fails_like(&self, other: &Self) -> bool {
        let gravest = other.findings.first().map(|finding| finding.code);
        let mut errors = self.findings.iter().filter(|found| found.severity == Severity::Error);
        errors.any(|finding| Some(finding.code) == gravest)
    }
}

/// Makes an error of each warning that `is_strict` about, and then sorts them.
pub fn gravest_first(
    mut findings: Vec<Finding>,
    is_strict: impl Fn(&Finding) -> bool,
) -> Vec<Finding> {
    for finding in &mut findings {
        if finding.severity == Severity::Warning && is_strict(finding) {
            finding.severity = Severity::Error;
        }
    }
    findings.sort_by_key(|finding| finding.severity);
    findings
}

/// The end of a command's output, without secrets, and if `is_named` after the command's name.
pub fn last_lines(command: &Finished, secrets: &Secrets, is_named: bool) -> Vec<String> {
    let output = secrets.redact_prose(&console::strip_ansi_codes(&command.output));
    let lines = output.lines().filter(|line| !line.trim().is_empty());
    let mut lines = Vec::from_iter(lines.map(str::to_owned));
    let mut lines = lines.split_off(lines.len().saturating_sub(OUTPUT_LINES));
    if is_named && !lines.is_empty() {
        lines.insert(0, format!("(from the {})", command.exit.name));
    }
    lines
}

/// As a POSIX shell would need it. Only a NUL cannot be quoted, and no command can hold one.
fn quoted(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into_owned()
}
