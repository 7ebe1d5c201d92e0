//! The report for a CI server: a test case for each run.

use std::io::{self, BufWriter, Write};

use super::Report;
use crate::sandbox::verdict::Grade;

impl Report<'_> {
    /// An inconclusive run is an error, so that no CI server shows it as green.
    pub fn write_junit(&self, to: impl Write) -> io::Result<()> {
        let mut to = BufWriter::new(to);
        let count = |grade| self.listed().filter(|run| run.grade() == grade).count();
        let (tests, failures, errors) =
            (self.listed().count(), count(Grade::Fail), count(Grade::Inconclusive));
        let totals = format!(
            r#"name="semel check" tests="{tests}" failures="{failures}" errors="{errors}""#
        );
        writeln!(to, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
        writeln!(to, "<testsuites {totals}>\n  <testsuite {totals}>")?;
        for run in self.listed() {
            let (name, seconds) = (run.scenario_name(), run.took.as_secs_f64());
            let write = escaped(&run.write_name().unwrap_or_else(|| "no fault".to_owned()));
            write!(to, r#"    <testcase classname="{write}" name="{name}" time="{seconds:.3}">"#)?;
            if let Some(gravest) = run.findings.first().filter(|_| run.grade() != Grade::Pass) {
                let tag = if run.grade() == Grade::Fail { "failure" } else { "error" };
                let (code, message) = (gravest.code, escaped(&gravest.message));
                let story = escaped(&self.story(run));
                write!(to, r#"<{tag} type="{code}" message="{message}">{story}</{tag}>"#)?;
            }
            writeln!(to, "</testcase>")?;
        }
        writeln!(to, "  </testsuite>\n</testsuites>")?;
        to.flush()
    }
}

/// XML 1.0 has no way to write most control characters, so those become spaces.
fn escaped(text: &str) -> String {
    let is_forbidden =
        |c: char| (c.is_control() && c != '\n') || matches!(c, '\u{fffe}' | '\u{ffff}');
    (text.replace(is_forbidden, " ").replace('&', "&amp;").replace('"', "&quot;"))
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}
