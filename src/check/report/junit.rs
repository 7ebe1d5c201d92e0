//! The report for a CI server: a test case for each run.

use std::io::{BufWriter, Write};

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::{Report, RunReport};
use crate::checkers::Grade;

const NAME: &str = "semel check";

impl Report<'_> {
    pub fn write_junit(&self, to: impl Write) -> Result<(), Box<dyn std::error::Error>> {
        let mut suite = TestSuite::new(NAME);
        suite.add_test_cases(self.listed().map(test_case));
        let mut report = quick_junit::Report::new(NAME);
        let mut to = BufWriter::new(to);
        report.add_test_suite(suite).serialize(&mut to)?;
        Ok(to.flush()?)
    }
}

fn test_case(run: &RunReport) -> TestCase {
    let mut status = match run.grade() {
        Grade::Pass => TestCaseStatus::success(),
        // An error, so that no CI server shows it as green.
        Grade::Inconclusive => TestCaseStatus::non_success(NonSuccessKind::Error),
        Grade::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
    };
    if let Some(gravest) = run.findings.first() {
        status.set_type(gravest.code.word());
        status.set_message(legal(&gravest.message)).set_description(legal(&run.story()));
    }
    let write = run.write().map_or("no fault".to_owned(), ToString::to_string);
    let mut case = TestCase::new(run.scenario_name(), status);
    case.set_classname(legal(&write)).set_time(run.took);
    case
}

/// quick-junit drops control characters, but not these two, which XML forbids as well.
fn legal(text: &str) -> String {
    text.replace(['\u{fffe}', '\u{ffff}'], " ")
}
