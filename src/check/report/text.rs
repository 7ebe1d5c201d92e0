//! The report for a person: the writes, a table, and the story of each run that did not pass.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use console::{StyledObject, style};
use textwrap::{WordSplitter, fill};

use super::layout::{WIDTH, heading, paragraph, printable, warning};
use super::{Report, Reported, RunReport};
use crate::check::steps::CleanStep;
use crate::check::{Aim, FindingCode, Grade, Options, RunResult, Scenario};

const COLUMNS: usize = 5;
const MAX_EFFECTS: usize = 20;

impl Display for Report<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let hosts @ [_, ..] = &self.hosts()[..] {
            let lines = hosts
                .iter()
                .map(|(host, treatment)| paragraph("", &format!("{host} {treatment}.")));
            writeln!(f, "The program called these hosts:\n{}", String::from_iter(lines))?;
        }
        if !self.effects.is_empty() || !self.has_stopped_early {
            self.overview(f)?;
        }
        let shrunk = self.shrunk.iter().map(|&at| &self.mixes[at]);
        let doubtful = self.mixes.iter().find(|mix| mix.grade() == Grade::Inconclusive);
        let runs = [&self.clean].into_iter().chain(&self.runs).chain(shrunk).chain(doubtful);
        let (brief, told): (Vec<_>, Vec<_>) = runs.partition(|run| self.is_told_briefly(run));
        told.iter().try_for_each(|run| run.tell(f, &run.case.title()))?;
        if !brief.is_empty() {
            let reasons = brief.iter().filter_map(|run| Some((run, run.why_not_tested()?)));
            let reasons = reasons
                .map(|(run, why)| paragraph(&format!("{}: ", run.case.title()), &why.message));
            writeln!(f, "Not tested:\n{}", String::from_iter(reasons))?;
        }
        self.warnings(f)?;
        if let notes @ [_, ..] = &self.notes()[..] {
            writeln!(
                f,
                "Notes:\n{}",
                String::from_iter(notes.iter().map(|note| paragraph("", note)))
            )?;
        }
        if !self.has_stopped_early {
            self.coverage(f)?;
        }
        self.summary(f)
    }
}

impl Report<'_> {
    /// Beside a failure, a wait that the check cut short needs no story.
    fn is_told_briefly(&self, run: &RunReport) -> bool {
        let is_cut_short = run.has(FindingCode::NotTested) || run.has(FindingCode::NoTimeout);
        is_cut_short && run.result == RunResult::NotTested && self.grade() == Grade::Fail
    }

    /// The writes, what the clean run left, and the table.
    fn overview(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let writes =
            Vec::from_iter(self.baseline.writes.iter().filter(|write| self.options.wants(write)));
        for write in &writes {
            writeln!(f, "write {}: {}", write.number, style(printable(&write.to_string())).bold())?;
        }
        if !self.events.is_empty() {
            let events = format!("events: {:.500}", printable(&self.events.join(", ")));
            writeln!(
                f,
                "{}",
                fill(&events, textwrap::Options::new(WIDTH).subsequent_indent("  "))
            )?;
        }
        let is_tried = |step: &&CleanStep| {
            let mut cases = self.runs.iter().flat_map(|run| &run.case.0);
            cases.any(|fault| fault.aim == Aim::Step(step.number))
        };
        for CleanStep { number, what, place, .. } in
            self.baseline.steps.tried.iter().filter(is_tried)
        {
            let when = match place.write {
                _ if place.is_in_a_handler => "for an event".to_owned(),
                0 => "at the start".to_owned(),
                write => format!("after write {write}"),
            };
            writeln!(f, "step {number}: {when}, it {}", printable(&self.secrets.redact(what)))?;
        }
        if !self.effects.is_empty() || self.baseline.state.is_none() {
            writeln!(f, "\nWith no fault, the program left:")?;
        }
        for (effect, count) in self.effects.iter().take(MAX_EFFECTS) {
            let times = if *count > 1 { format!("{count} times: ") } else { String::new() };
            write!(f, "{}", paragraph(&times, effect))?;
        }
        if let more @ 1.. = self.effects.len().saturating_sub(MAX_EFFECTS) {
            writeln!(f, "  and {more} more")?;
        }
        if let Some(state) = &self.baseline.state {
            let lines = Vec::from_iter(self.state_lines(state));
            let printed = if lines.is_empty() { "printed nothing." } else { "printed:" };
            writeln!(f, "\nWith no fault, --state {printed}")?;
            lines
                .iter()
                .take(MAX_EFFECTS)
                .try_for_each(|line| writeln!(f, "  {}", printable(line)))?;
            if let more @ 1.. = lines.len().saturating_sub(MAX_EFFECTS) {
                writeln!(f, "  and {more} more lines")?;
            }
        }
        if self.options.faults.is_none() && !self.has_stopped_early {
            let numbers = Vec::from_iter(writes.iter().map(|write| Some(write.number)));
            let columns = if numbers.is_empty() { &[None][..] } else { &numbers };
            columns.chunks(COLUMNS).try_for_each(|columns| self.table(f, columns))?;
        }
        writeln!(f)
    }

    /// Each column has a write's number. A program with no write has one column with none.
    fn table(&self, f: &mut Formatter<'_>, writes: &[Option<usize>]) -> fmt::Result {
        let scenarios = &self.scenarios;
        let first = scenarios.iter().map(|s| s.word().len() + 2).fold(15, usize::max);
        let width = self.runs.iter().map(|run| run.in_words().len() + 2).fold(6, usize::max);
        let heads = writes.iter().map(|write| write.map(|number| number.to_string()));
        let heads = heads.map(|head| format!("{:width$}", head.unwrap_or_default()));
        let has_writes = !self.baseline.writes.is_empty();
        let subject = if has_writes { "the write" } else { "what happens" };
        let heads = format!("{:first$}{}{subject}", "scenario", String::from_iter(heads));
        writeln!(f, "\n{}", style(heads).dim())?;
        for &scenario in scenarios {
            write!(f, "{scenario:first$}")?;
            for (column, write) in writes.iter().enumerate() {
                let cell = match scenario.is_about_webhooks() || scenario.can_meet_the_whole_run() {
                    false => self.cell(scenario, *write),
                    true if column == 0 => self.cell(scenario, None),
                    true => style(""),
                };
                write!(f, "{cell:width$}")?;
            }
            let story = if has_writes { scenario.story() } else { scenario.story_with_no_write() };
            writeln!(f, "{}", style(story).dim())?;
        }
        Ok(())
    }

    /// A scenario has a run for each step, and its cell shows the gravest of them.
    fn cell(&self, scenario: Scenario, write: Option<usize>) -> StyledObject<&str> {
        let runs = self.runs.iter().filter(|run| {
            run.case.has(scenario) && self.write_of(run).map(|write| write.number) == write
        });
        runs.min_by_key(|run| run.result).map_or(style("-"), RunReport::cell)
    }

    /// Each warning once, however many runs it stands in.
    fn warnings(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut warnings = BTreeMap::new();
        for finding in [&self.clean].into_iter().chain(self.faulted()).flat_map(RunReport::warnings)
        {
            warnings.entry(finding.code).or_insert(finding);
        }
        warnings.values().try_for_each(|finding| writeln!(f, "{}", warning(finding, &[])))
    }

    /// What was not tried, and what was tried at random.
    fn coverage(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Options { faults, seed, .. } = self.options;
        let reasons =
            self.inapplicable.iter().map(|(scenario, why)| format!("  {scenario} {why}."));
        let mut lines = Vec::from_iter(reasons);
        if !lines.is_empty() {
            lines.insert(0, "Not tried, where the table has a dash:".to_owned());
        }
        let left_out = Vec::from_iter(self.left_out().map(Scenario::word)).join(", ");
        let usual = Vec::from_iter(self.options.usual_scenarios(false));
        let more = self.options.usual_scenarios(true);
        let more = more.filter(|more| !usual.contains(more) && !self.scenarios.contains(more));
        let mut more = Vec::from_iter(more);
        more.sort_by_key(|scenario| scenario.is_about_webhooks());
        let more = Vec::from_iter(more.into_iter().map(Scenario::word)).join(", ");
        lines.extend((!left_out.is_empty()).then(|| format!("Left out: {left_out}.")));
        if faults.is_none() && !self.is_thorough && !more.is_empty() {
            lines.push(format!("--thorough adds: {more}."));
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

    /// Such as "FAIL: 2 runs charged twice; 5 gave up safely; 3 passed."
    fn summary(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (grade, all) = (self.grade(), self.faulted().count());
        let count = |result| self.faulted().filter(|run| run.result == result).count();
        write!(f, "{}: ", heading(grade))?;
        if self.has_stopped_early {
            return write!(f, "no fault was tried.");
        } else if all == 0 {
            return write!(f, "none of these scenarios applies to these writes.");
        }
        let mut parts = Vec::from_iter(match self.clean.grade() {
            _ if grade == Grade::Pass => Some(format!("{all} of {all} runs found no duplicate")),
            Grade::Fail => Some("the clean run failed".to_owned()),
            Grade::Inconclusive if self.clean.has(FindingCode::WebhookFailed) => {
                Some("the webhook's handler was not tested".to_owned())
            }
            Grade::Inconclusive => Some("the clean run may charge twice".to_owned()),
            Grade::Pass => None,
        });
        let mut has_said_runs = grade == Grade::Pass;
        for &result in RunResult::ALL {
            let count = count(result);
            if count > 0 && (grade, result) != (Grade::Pass, RunResult::Passed) {
                let noun = if has_said_runs {
                    ""
                } else if count == 1 {
                    " run"
                } else {
                    " runs"
                };
                parts.push(format!("{count}{noun} {}", predicate(result, count)));
                has_said_runs = true;
            }
        }
        write!(f, "{}.", parts.join("; "))
    }
}

/// What is said of `count` runs with this result.
fn predicate(result: RunResult, count: usize) -> String {
    let was = if count == 1 { "was" } else { "were" };
    match result {
        RunResult::Duplicate => "charged twice".to_owned(),
        RunResult::LostWork => "lost work".to_owned(),
        RunResult::StateDiffers => "left a wrong state".to_owned(),
        RunResult::Failed => "failed with no duplicate".to_owned(),
        RunResult::LeftOpen => format!("{was} left open"),
        RunResult::Unclear => format!("{was} unclear"),
        RunResult::NotTested => format!("{was} not tested"),
        RunResult::GaveUpSafely => "gave up safely".to_owned(),
        RunResult::Passed => "passed".to_owned(),
    }
}
