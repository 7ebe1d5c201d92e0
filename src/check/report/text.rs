//! The report for a person: the writes, a table, and the story of each run that did not pass.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use console::{Style, style};
use textwrap::{WordSplitter, fill};

use super::{Report, RunReport};
use crate::check::scenario::Scenario;
use crate::check::writes::Write;
use crate::checkers::{Finding, Grade, Severity};

const COLUMNS: usize = 5;
const WIDTH: usize = 96;

fn colour(grade: Grade) -> Style {
    match grade {
        Grade::Pass => Style::new().green(),
        Grade::Inconclusive => Style::new().yellow().bold(),
        Grade::Fail => Style::new().red().bold(),
    }
}

impl Display for Report<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.clean.grade() == Grade::Pass {
            let writes = Vec::from_iter(self.writes.iter().filter(|w| self.options.wants(w)));
            for write in &writes {
                writeln!(
                    f,
                    "write {}: {}",
                    write.number,
                    style(printable(&write.to_string())).bold()
                )?;
            }
            writes.chunks(COLUMNS).try_for_each(|writes| self.table(f, writes))?;
            writeln!(f)?;
        }
        for run in self.listed().filter(|run| run.grade() != Grade::Pass) {
            let title = match &run.case {
                Some((write, scenario)) => format!("{scenario}, on write {}", write.number),
                None => "the clean run".to_owned(),
            };
            let grade = run.grade().word().to_uppercase();
            writeln!(f, "{} {}", colour(run.grade()).apply_to(grade), style(title).bold())?;
            writeln!(f, "{}", run.story())?;
        }
        self.warnings(f)?;
        let count = |grade| self.runs.iter().filter(|run| run.grade() == grade).count();
        let grade = self.grade();
        let all = self.runs.len();
        write!(f, "{}: ", colour(grade).apply_to(grade.word().to_uppercase()))?;
        match grade {
            _ if self.clean.grade() != Grade::Pass => write!(f, "no fault was tried."),
            _ if all == 0 => write!(f, "none of these scenarios applies to these writes."),
            Grade::Pass => write!(f, "{all} of {all} runs did each write exactly once."),
            Grade::Fail => write!(f, "{} of {all} runs failed.", count(grade)),
            Grade::Inconclusive => write!(f, "{} of {all} runs showed nothing.", count(grade)),
        }
    }
}

impl Report<'_> {
    fn table(&self, f: &mut Formatter<'_>, writes: &[&Write]) -> fmt::Result {
        let heads = String::from_iter(writes.iter().map(|write| format!("{:<6}", write.number)));
        writeln!(f, "\n{}", style(format!("{:15}{heads}the write", "scenario")).dim())?;
        for &scenario in &self.options.scenarios {
            write!(f, "{scenario:15}")?;
            for write in writes {
                let grade = self.run_of(write, scenario).map(RunReport::grade);
                let word = grade.map_or("-", |grade| match grade {
                    Grade::Pass => "pass",
                    Grade::Inconclusive => "?",
                    Grade::Fail => "FAIL",
                });
                write!(f, "{:6}", grade.map_or(Style::new(), colour).apply_to(word))?;
            }
            writeln!(f, "{}", style(scenario.story()).dim())?;
        }
        Ok(())
    }

    fn run_of(&self, write: &Write, scenario: Scenario) -> Option<&RunReport> {
        let is_it = |(w, s): &(Write, Scenario)| w.number == write.number && *s == scenario;
        self.runs.iter().find(|run| run.case.as_ref().is_some_and(is_it))
    }

    /// Each warning once, however many runs it stands in.
    fn warnings(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut warnings = BTreeMap::new();
        for finding in [&self.clean].into_iter().chain(&self.runs).flat_map(|run| &run.findings) {
            if finding.severity == Severity::Warning {
                warnings.entry(finding.code).or_insert(finding);
            }
        }
        warnings.values().try_for_each(|Finding { code, message, fix, .. }| {
            writeln!(f, "{} {}", style("WARNING").yellow(), style(code).bold())?;
            writeln!(f, "{}{}", paragraph("", message), fixes(fix))
        })
    }
}

impl RunReport {
    /// What happened in it, what mends it, and how to see it again. Plain text.
    pub(super) fn story(&self) -> String {
        let mut story = String::new();
        for line in &self.timeline {
            story += &format!("  {}\n", printable(line));
        }
        let grave = self.findings.iter().filter(|finding| finding.severity != Severity::Warning);
        for alike in Vec::from_iter(grave).chunk_by(|one, other| one.code == other.code) {
            story += &paragraph(&format!("{}: ", alike[0].code), &alike[0].message);
            story += &fixes(&alike[0].fix);
        }
        for line in &self.output {
            story += &format!("  | {}\n", printable(line));
        }
        if let Some(command) = &self.again {
            story += &format!(
                "  Again: {}\n",
                command.replace(|c: char| c.is_control() && c != '\n', " ")
            );
        }
        story
    }
}

/// A program's text must not be able to move the cursor or change a colour.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

fn fixes(fix: &str) -> String {
    let labels = std::iter::once("Fix: ").chain(std::iter::repeat("Or: "));
    labels.zip(fix.lines()).map(|(label, way)| paragraph(label, way)).collect()
}

fn paragraph(label: &str, text: &str) -> String {
    let layout = textwrap::Options::new(WIDTH).initial_indent("  ").subsequent_indent("    ");
    // Keys, paths and flags stay in one piece, so that they can be copied.
    let layout = layout.break_words(false).word_splitter(WordSplitter::NoHyphenation);
    fill(&printable(&format!("{label}{text}")), layout) + "\n"
}
