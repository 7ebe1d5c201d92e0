//! The findings of `semel check-server`, in the same forms as those of `semel check`.

use std::fmt::{self, Display, Formatter};
use std::time::Instant;

use console::style;
use quick_junit::TestCase;
use serde_json::{Value, json};

use super::session::Session;
use super::{Options, Scenario, timeline};
use crate::check::checkers::server::Identifier;
use crate::check::report::layout::{heading, paragraph, printable, warning};
use crate::check::report::{Reported, RunReport, gravest_first, last_lines};
use crate::check::{Finding, FindingCode, Grade};
use crate::value::Secrets;

/// A scenario's run. `None` stands for the first requests, which are listed only if they failed.
type Run = RunReport<Option<Scenario>>;

pub struct Report<'a> {
    options: &'a Options,
    secrets: Secrets,
    runs: Vec<Run>,
    pub(super) identifier: Option<Identifier>,
    /// What the server does where either way is allowed: the name of each case, and a sentence.
    pub(super) observations: Vec<(&'static str, String)>,
    pub(super) requests_sent: usize,
}

impl<'a> Report<'a> {
    pub(super) fn new(options: &'a Options, secrets: Secrets) -> Self {
        let (runs, observations) = Default::default();
        Self { options, secrets, runs, identifier: None, observations, requests_sent: 0 }
    }

    /// Adds a scenario that has just ended, with the session's last trial to show for it.
    pub(super) fn add(
        &mut self,
        scenario: Option<Scenario>,
        mut findings: Vec<Finding>,
        session: &Session,
        began: Instant,
    ) -> &Run {
        for finding in &mut findings {
            finding.message = self.secrets.redact(&finding.message);
        }
        findings.sort_by_key(|finding| finding.code);
        // What the flags do not allow to be tried is no warning about the server.
        let is_strict =
            |found: &Finding| self.options.strict && found.code != FindingCode::NotTested;
        let mut findings = gravest_first(findings, is_strict);
        findings.dedup_by_key(|finding| (finding.severity, finding.code));
        let failed = session.commands.failed.iter();
        self.requests_sent = session.requests_sent;
        self.runs.push_mut(Run {
            case: scenario,
            findings,
            timeline: timeline::of(&session.trial, &self.options.request, &self.secrets),
            output: failed.flat_map(|command| last_lines(command, &self.secrets, true)).collect(),
            again: scenario.map(|scenario| format!("this command, with --only {scenario}")),
            took: began.elapsed(),
        })
    }

    fn tested(&self) -> impl Iterator<Item = &Run> {
        self.runs.iter().filter(|run| !run.is_not_tested())
    }

    fn has_begun(&self) -> bool {
        self.runs.iter().all(|run| run.case.is_some())
    }

    /// Each scenario that has shown nothing, with the reason.
    fn not_tested(&self) -> impl Iterator<Item = (Scenario, &str)> {
        Scenario::ALL.iter().filter_map(|&scenario| {
            let reason = match self.runs.iter().find(|run| run.case == Some(scenario)) {
                Some(run) => &run.why_not_tested()?.message,
                None if self.options.scenarios.contains(&scenario) => "The check had stopped.",
                None => "It was left out.",
            };
            Some((scenario, reason))
        })
    }

    fn route(&self) -> String {
        printable(&self.secrets.redact(&self.options.request.route()))
    }

    fn table(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "request: {}", style(self.route()).bold())?;
        match self.identifier.as_ref().filter(|_| self.options.count.is_none()) {
            None => writeln!(f, "Effects are counted by the --count command.")?,
            Some(identifier) => writeln!(
                f,
                "Effects are inferred from {} in the answers. --count would be surer.",
                printable(&self.secrets.redact(&identifier.to_string()))
            )?,
        }
        writeln!(f, "\n{}", style(format!("{:14}{:12}what is sent", "scenario", "result")).dim())?;
        for (scenario, run) in self.runs.iter().filter_map(|run| Some((run.case?, run))) {
            writeln!(f, "{scenario:14}{:12}{}", run.cell(), style(scenario.story()).dim())?;
        }
        writeln!(f)
    }

    /// What was seen and not judged, and what was not tested.
    fn remarks(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let observed = self.observations.iter().map(|(_, sentence)| paragraph("", sentence));
        let untested = self.not_tested().map(|(name, why)| paragraph(&format!("{name}: "), why));
        let lists = [
            ("Seen, and not judged", String::from_iter(observed)),
            ("Not tested", String::from_iter(untested)),
        ];
        let mut lists = lists.iter().filter(|(_, list)| !list.is_empty());
        lists.try_for_each(|(title, list)| writeln!(f, "{title}:\n{list}"))
    }

    fn summary(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let grade = self.grade();
        let tested = self.tested().count();
        let failed = self.tested().filter(|run| run.grade() == Grade::Fail).count();
        write!(f, "{}: ", heading(grade))?;
        match (grade, self.not_tested().count()) {
            _ if !self.has_begun() || tested == 0 => write!(f, "no scenario was tested."),
            (Grade::Inconclusive, _) => write!(f, "the check had to stop."),
            (Grade::Fail, _) => write!(f, "{failed} of {tested} scenarios failed."),
            (Grade::Pass, 0) => write!(f, "{tested} of {tested} scenarios passed."),
            (Grade::Pass, untested) => {
                let all = Scenario::ALL.len();
                write!(f, "no scenario failed, but {untested} of {all} went untested.")
            }
        }
    }
}

fn name(run: &Run) -> &'static str {
    run.case.map_or("first_requests", Scenario::word)
}

impl Display for Report<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.has_begun() {
            self.table(f)?;
        }
        self.runs.iter().try_for_each(|run| run.tell(f, name(run)))?;
        for run in &self.runs {
            for finding in run.warnings().filter(|found| found.code != FindingCode::NotTested) {
                writeln!(f, "{}", warning(finding, &[name(run)]))?;
            }
        }
        if self.has_begun() {
            self.remarks(f)?;
        }
        self.summary(f)
    }
}

impl Reported for Report<'_> {
    const COMMAND: &'static str = "semel check-server";

    fn grade(&self) -> Grade {
        self.tested().map(Run::grade).max().unwrap_or(Grade::Inconclusive)
    }

    fn json(&self) -> Value {
        let runs = self.tested().map(|run| {
            let mut shown = json!({});
            run.add_json(name(run), &mut shown);
            if run.grade() != Grade::Pass {
                shown["timeline"] = json!(run.timeline);
            }
            shown
        });
        let not_tested =
            self.not_tested().map(|(scenario, why)| json!({"scenario": scenario, "reason": why}));
        let observations =
            self.observations.iter().map(|(case, seen)| json!({"case": case, "message": seen}));
        json!({
            "verdict": self.grade(),
            "effects": if self.options.count.is_some() { "counted" } else { "inferred" },
            "requests_sent": self.requests_sent,
            "runs": Vec::from_iter(runs),
            "not_tested": Vec::from_iter(not_tested),
            "observations": Vec::from_iter(observations),
        })
    }

    fn test_cases(&self) -> Vec<TestCase> {
        self.runs.iter().map(|run| run.test_case(name(run), &self.route())).collect()
    }
}
