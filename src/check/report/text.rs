//! The report for a person: the writes, a table, and the story of each run that did not pass.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fmt::{self, Display, Formatter};

use clap::ValueEnum;
use console::{Style, style};

use super::{Report, Run};
use crate::accounts::key::redact;
use crate::check::Approvals;
use crate::check::scenario::{Scenario, Write};
use crate::sandbox::verdict::{Finding, Grade, Severity};

const COLUMNS: usize = 5;
const WIDTH: usize = 96;
const OUTPUT_LINES: usize = 6;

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
            let is_wanted = |write: &&Write| self.options.write.is_none_or(|n| n == write.number);
            let writes = Vec::from_iter(self.writes.iter().filter(is_wanted));
            for write in &writes {
                writeln!(f, "write {}: {}", write.number, style(write).bold())?;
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
            writeln!(f, "{}", self.story(run))?;
        }
        self.warnings(f)?;
        let count = |grade| self.runs.iter().filter(|run| run.grade() == grade).count();
        let (grade, all) = (self.grade(), self.runs.len());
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
                let grade = self.run_of(write, scenario).map(Run::grade);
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

    fn run_of(&self, write: &Write, scenario: Scenario) -> Option<&Run> {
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
            writeln!(f, "{}{}", paragraph("", message), paragraph("Fix: ", fix))
        })
    }

    /// What happened in a run, what mends it, and how to see it again. Plain text.
    pub(super) fn story(&self, run: &Run) -> String {
        let lines = run.timeline.iter().flat_map(|entry| entry.lines());
        let mut story = String::from_iter(lines.map(|line| format!("  {}\n", printable(line))));
        let grave = Vec::from_iter(run.findings.iter().filter(|f| f.severity != Severity::Warning));
        for alike in grave.chunk_by(|one, other| one.code == other.code) {
            story += &paragraph(&format!("{}: ", alike[0].code), &alike[0].message);
            story += &paragraph("Fix: ", alike[0].fix);
        }
        let output = Vec::from_iter(run.output.lines().filter(|line| !line.trim().is_empty()));
        for line in &output[output.len().saturating_sub(OUTPUT_LINES)..] {
            story += &format!("  | {}\n", printable(&redact(&console::strip_ansi_codes(line))));
        }
        story.extend(
            run.case.as_ref().map(|(w, s)| format!("  Again: {}\n", self.command_for(w, *s))),
        );
        story
    }

    fn command_for(&self, write: &Write, scenario: Scenario) -> String {
        let options = self.options;
        let mut command = format!("semel check --only {scenario} --write {}", write.number);
        if let Some((path, _)) = &options.policy {
            command += &format!(" --policy {}", quoted(path.as_os_str()));
        }
        let approvals = Some(options.approvals).filter(|ruling| *ruling != Approvals::Approve);
        if let Some(ruling) = approvals.and_then(|ruling| ruling.to_possible_value()) {
            command += &format!(" --approvals {}", ruling.get_name());
        }
        if options.timeout != crate::check::DEFAULT_TIMEOUT {
            command += &format!(" --timeout {}", options.timeout.as_secs_f64());
        }
        if options.allow_give_up {
            command += " --allow-give-up";
        }
        command
            + " -- "
            + &Vec::from_iter(options.command.iter().map(|word| quoted(word))).join(" ")
    }
}

/// As a POSIX shell would need it.
fn quoted(word: &OsStr) -> String {
    let (word, is_plain) =
        (word.to_string_lossy(), |c: char| c.is_alphanumeric() || "_-+=/.,:@%".contains(c));
    match !word.is_empty() && word.chars().all(is_plain) {
        true => word.into_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

/// A program's text must not be able to move the cursor or change a colour.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

fn paragraph(label: &str, text: &str) -> String {
    let mut lines = vec![format!("  {label}")];
    for word in printable(text).split(' ') {
        match lines.last_mut() {
            Some(line) if line.ends_with(' ') => *line += word,
            Some(line) if line.len() + word.len() < WIDTH => *line += &format!(" {word}"),
            _ => lines.push(format!("    {word}")),
        }
    }
    lines.join("\n") + "\n"
}
