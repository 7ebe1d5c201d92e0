//! The report for a CI server: a test case for each run.

use std::io::{BufWriter, Write};

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::{Report, RunReport};
use crate::checkers::{Finding, FindingCode, Grade};

const NAME: &str = "semel check";

impl Report<'_> {
    pub fn write_junit(&self, to: impl Write) -> Result<(), Box<dyn std::error::Error>> {
        let mut suite = TestSuite::new(NAME);
        suite.add_test_cases(self.listed().map(|(scenario, run)| {
            let class = match run.case.write_among(&self.writes) {
                Some(write) => write.to_string(),
                None if run.case.0.is_empty() => "no fault".to_owned(),
                None => run.case.to_string(),
            };
            test_case(scenario, &class, run)
        }));
        let mut report = quick_junit::Report::new(NAME);
        let mut to = BufWriter::new(to);
        report.add_test_suite(suite).serialize(&mut to)?;
        Ok(to.flush()?)
    }
}

fn test_case(name: &str, class: &str, run: &RunReport) -> TestCase {
    let mut status = match run.grade() {
        Grade::Pass if run.is_not_tested() => TestCaseStatus::skipped(),
        Grade::Pass => TestCaseStatus::success(),
        // An error, so that no CI server shows it as green.
        Grade::Inconclusive => TestCaseStatus::non_success(NonSuccessKind::Error),
        Grade::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
    };
    let is_why = |found: &&Finding| !run.is_not_tested() || found.code == FindingCode::NotTested;
    if let Some(gravest) = run.findings.iter().find(is_why) {
        status.set_type(gravest.code.word());
        status.set_message(legal(&gravest.message)).set_description(legal(&run.story()));
    }
    let mut case = TestCase::new(name, status);
    case.set_classname(legal(class)).set_time(run.took);
    case
}

/// quick-junit drops control characters, but not these two, which XML forbids as well.
fn legal(text: &str) -> String {
    text.replace(['\u{fffe}', '\u{ffff}'], " ")
}
