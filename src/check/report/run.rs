//! What is kept of a run once it is judged.

use std::time::Duration;

use super::{telling_lines, timeline};
use crate::check::runner::{Ending, Finished};
use crate::check::{
    Case, Finding, FindingCode, Grade, Options, Run, RunResult, Severity, checkers,
};

/// `C` says which run it was.
pub struct RunReport<C = Case> {
    pub case: C,
    /// What the program had in `SEMEL_RUN_ID`.
    pub id: Option<String>,
    /// The gravest first.
    pub findings: Vec<Finding>,
    pub result: RunResult,
    pub timeline: Vec<String>,
    /// What its commands said of their errors.
    pub output: Vec<String>,
    /// The command that makes this run again. The clean run needs none.
    pub again: Option<String>,
    pub took: Duration,
}

impl RunReport {
    pub fn new(run: &Run, findings: Vec<Finding>, case: Case, options: &Options) -> Self {
        let mut findings = gravest_first(checkers::listed(findings), options.strict);
        // A secret may have become known only after a request was recorded.
        for finding in &mut findings {
            finding.message = match finding.message.contains('\n') {
                // These lines are what `--state` has printed.
                true => run.secrets.redact(&finding.message),
                false => run.secrets.redact_known(&finding.message),
            };
        }
        let result = RunResult::of(&findings, run.was_run_again);

        // An app or a worker may tell only in its output why its work was not done.
        let is_undone = findings.iter().any(|finding| {
            use FindingCode::*;
            matches!(
                finding.code,
                GaveUp
                    | LostWork
                    | CleanRunFailed
                    | NoTraffic
                    | AppFailed
                    | NeverRetried
                    | WebhookFailed
            )
        });
        let has_services = options.commands.has_services();
        let lines_of = |process @ Finished { exit, .. }: &Finished| {
            let has_failed = !exit.is_success() && !matches!(exit.ending, Ending::Stopped);
            let with_its_end = has_failed || (is_undone && has_services);
            telling_lines(process, &run.secrets, with_its_end, has_services)
        };
        let shown = run.processes.iter().filter(|_| result != RunResult::Passed);
        let mut output = Vec::from_iter(shown.map(lines_of));
        output.dedup();
        let again = (!case.0.is_empty()).then(|| {
            format!("semel check {} {}", case.flags(), run.secrets.command_line(&options.arguments))
        });
        Self {
            case,
            id: Some(run.id.clone()),
            timeline: timeline::of(&run.history, &findings, &run.secrets),
            output: output.concat(),
            findings,
            result,
            again,
            took: run.took,
        }
    }
}

impl<C> RunReport<C> {
    pub fn grade(&self) -> Grade {
        self.result.grade()
    }

    pub fn has(&self, code: FindingCode) -> bool {
        self.findings.iter().any(|finding| finding.code == code)
    }

    /// Why it did not show all that its scenario is for. It may have failed all the same.
    pub fn why_not_tested(&self) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.severity == Severity::Inconclusive)
    }

    /// In the words of a report's table.
    pub fn in_words(&self) -> &'static str {
        match self.result {
            RunResult::Duplicate => "FAIL: twice",
            RunResult::LostWork => "FAIL: lost",
            RunResult::StateDiffers => "FAIL: state",
            RunResult::Failed => "FAIL",
            RunResult::LeftOpen => "left open",
            RunResult::Unclear => "unclear",
            RunResult::NotTested => "not tested",
            RunResult::GaveUpSafely => "gave up safely",
            RunResult::Passed => "pass",
        }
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

/// Sorts them. If `is_strict`, each warning has first become an error.
pub fn gravest_first(findings: Vec<Finding>, is_strict: bool) -> Vec<Finding> {
    let mut findings = Vec::from_iter(findings.into_iter().map(|found| match found.severity {
        Severity::Warning if is_strict => found.into_error(),
        _ => found,
    }));
    findings.sort_by_key(|finding| finding.severity);
    findings
}
