//! The report for a person: the writes, a table, and the story of each run that did not pass.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use console::{StyledObject, style};
use textwrap::{WordSplitter, fill};

use super::layout::{WIDTH, heading, paragraph, printable, warning};
use super::{Report, Reported, RunReport};
use crate::check::{Aim, Case, Finding, FindingCode, Grade, Options, Scenario, Write};

const COLUMNS: usize = 5;
const MAX_EFFECTS: usize = 20;

impl Display for Report<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if !self.effects.is_empty() || !self.has_stopped_early {
            self.overview(f)?;
        }
        let shrunk = self.shrunk.iter().map(|&at| &self.mixes[at]);
        let doubtful = self.mixes.iter().find(|mix| mix.grade() == Grade::Inconclusive);
        let mut runs = [&self.clean].into_iter().chain(&self.runs).chain(shrunk).chain(doubtful);
        runs.try_for_each(|run| run.tell(f, &run.case.title()))?;
        self.warnings(f)?;
        if !self.has_stopped_early {
            self.coverage(f)?;
        }
        self.summary(f)
    }
}

impl Report<'_> {
    /// The writes, what the clean run left, and the table.
    fn overview(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let writes = Vec::from_iter(self.writes.iter().filter(|write| self.options.wants(write)));
        for write in &writes {
            writeln!(f, "write {}: {}", write.number, style(printable(&write.to_string())).bold())?;
        }
        writeln!(f, "\nWith no fault, the program left:")?;
        for (effect, count) in self.effects.iter().take(MAX_EFFECTS) {
            let times = if *count > 1 { format!("{count} times: ") } else { String::new() };
            write!(f, "{}", paragraph(&times, effect))?;
        }
        if let more @ 1.. = self.effects.len().saturating_sub(MAX_EFFECTS) {
            writeln!(f, "  and {more} more")?;
        }
        if self.options.faults.is_none() && !self.has_stopped_early {
            writes.chunks(COLUMNS).try_for_each(|writes| self.table(f, writes))?;
        }
        writeln!(f)
    }

    fn table(&self, f: &mut Formatter<'_>, writes: &[&Write]) -> fmt::Result {
        let scenarios = &self.options.scenarios;
        let first = scenarios.iter().map(|s| s.word().len() + 2).fold(15, usize::max);
        let width = if self.runs.iter().any(RunReport::is_not_tested) { 12 } else { 6 };
        let heads = writes.iter().map(|write| format!("{:<width$}", write.number));
        let heads = format!("{:first$}{}the write", "scenario", String::from_iter(heads));
        writeln!(f, "\n{}", style(heads).dim())?;
        for &scenario in scenarios {
            write!(f, "{scenario:first$}")?;
            for (column, write) in writes.iter().enumerate() {
                let cell = match scenario.on_a_write() {
                    Some(_) => self.cell(&Case::of(scenario, Aim::Write(write.number))),
                    None if column == 0 => self.cell(&Case::of(scenario, Aim::WholeRun)),
                    None => style(""),
                };
                write!(f, "{cell:width$}")?;
            }
            writeln!(f, "{}", style(scenario.story()).dim())?;
        }
        Ok(())
    }

    fn cell(&self, case: &Case) -> StyledObject<&str> {
        self.runs.iter().find(|run| run.case == *case).map_or(style("-"), RunReport::cell)
    }

    /// Each warning once, however many runs it stands in, and each reason that a run was no test.
    fn warnings(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut warnings = BTreeMap::<_, (&Finding, Vec<&str>)>::new();
        for run in [&self.clean].into_iter().chain(self.faulted()) {
            for finding in run.warnings() {
                let reason = (finding.code == FindingCode::NotTested).then_some(&finding.message);
                let (_, scenarios) =
                    warnings.entry((finding.code, reason)).or_insert((finding, vec![]));
                let scenario = reason.and(run.case.single()).map(|fault| fault.scenario.word());
                scenarios.extend(scenario.filter(|scenario| !scenarios.contains(scenario)));
            }
        }
        let mut warnings = warnings.values();
        warnings.try_for_each(|(finding, scenarios)| writeln!(f, "{}", warning(finding, scenarios)))
    }

    /// What was not tried, and what was tried at random.
    fn coverage(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Options { scenarios, thorough, faults, seed, .. } = self.options;
        let not_run = |is_wanted: &dyn Fn(Scenario) -> bool| {
            let others = Scenario::ALL.iter().filter(|other| !scenarios.contains(other));
            Vec::from_iter(others.filter(|s| is_wanted(**s)).map(|s| s.word())).join(", ")
        };
        let reasons =
            self.inapplicable.iter().map(|(scenario, why)| format!("  {scenario} {why}."));
        let mut lines = Vec::from_iter(reasons);
        if !lines.is_empty() {
            lines.insert(0, "Not tried, where the table has a dash:".to_owned());
        }
        let left_out = not_run(&|scenario| *thorough || !scenario.is_thorough());
        let more = not_run(&|scenario| !thorough && scenario.is_thorough());
        if faults.is_none() {
            lines.extend((!left_out.is_empty()).then(|| format!("Left out: {left_out}.")));
            lines.extend((!more.is_empty()).then(|| format!("--thorough adds: {more}.")));
        }
        if let mixes @ 1.. = self.mixes.len() {
            let failed = self.mixes.iter().filter(|mix| mix.grade() == Grade::Fail).count();
            lines.push(format!(
                "With --seed {seed}, {failed} of {mixes} random mixes of faults failed."
            ));
        }
        if let shown @ 1.. = self.shrunk.len() {
            lines.push(format!(
                "The report shows {shown}, shrunk to the fewest faults that still fail."
            ));
        }
        let layout = textwrap::Options::new(WIDTH).subsequent_indent("  ");
        let layout = layout.word_splitter(WordSplitter::NoHyphenation);
        lines.iter().try_for_each(|line| writeln!(f, "{}", fill(line, &layout)))?;
        if lines.is_empty() { Ok(()) } else { writeln!(f) }
    }

    fn summary(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let grade = self.grade();
        let all = self.faulted().count();
        let alike = self.faulted().filter(|run| run.grade() == grade).count();
        let untested = self.faulted().filter(|run| run.is_not_tested()).count();
        write!(f, "{}: ", heading(grade))?;
        match grade {
            _ if self.has_stopped_early => write!(f, "no fault was tried."),
            _ if all == 0 => write!(f, "none of these scenarios applies to these writes."),
            Grade::Pass if untested > 0 => {
                write!(f, "no duplicate was found, but {untested} of {all} runs were not tested.")
            }
            Grade::Pass => write!(f, "{all} of {all} runs found no duplicate."),
            Grade::Fail if alike == 0 => write!(f, "the clean run failed."),
            Grade::Fail => write!(f, "{alike} of {all} runs failed."),
            Grade::Inconclusive => write!(f, "{alike} of {all} runs showed nothing."),
        }
    }
}
