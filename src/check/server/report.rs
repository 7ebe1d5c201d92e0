//! The findings of `semel check-server`, in the same forms as those of `semel check`.

use std::fmt::{self, Display, Formatter};
use std::time::Instant;

use console::style;
use quick_junit::{TestCase, TestCaseStatus};
use serde_json::{Value, json};

use super::session::Session;
use super::{Options, Scenario, timeline, trials};
use crate::check::checkers::server::Identifier;
use crate::check::report::layout::{heading, paragraph, printable, warning};
use crate::check::report::{Reported, RunReport, gravest_first, telling_lines};
use crate::check::{Finding, FindingCode, Grade, RunResult};
use crate::value::Secrets;

/// A scenario's run. `None` stands for the first requests, which are listed only if they failed.
type Run = RunReport<Option<Scenario>>;

pub struct Report<'a> {
    options: &'a Options,
    secrets: Secrets,
    runs: Vec<Run>,
    pub(super) identifier: Option<Identifier>,
    /// The providers' routes whose effects are counted.
    pub(super) counted_routes: Vec<String>,
    pub(super) calls_a_provider: bool,
    /// What the server does where either way is allowed: the name of each case, and a sentence.
    pub(super) observations: Vec<(&'static str, String)>,
    pub(super) requests_sent: usize,
}

impl<'a> Report<'a> {
    pub(super) fn new(options: &'a Options, secrets: Secrets) -> Self {
        let (runs, identifier, counted_routes, calls_a_provider, observations) = Default::default();
        Self {
            options,
            secrets,
            runs,
            identifier,
            counted_routes,
            calls_a_provider,
            observations,
            requests_sent: 0,
        }
    }

    pub(super) fn unmet_need(&self, scenario: Scenario) -> Option<&'static str> {
        trials::unmet_need(scenario, self.options, self.calls_a_provider)
    }

    fn is_counted(&self) -> bool {
        self.options.count.is_some() || !self.counted_routes.is_empty()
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
        let mut findings = gravest_first(findings, self.options.strict);
        findings.dedup_by_key(|finding| (finding.severity, finding.code));
        let failed = session.commands.failed.iter();
        self.requests_sent = session.requests_sent;
        self.runs.push_mut(Run {
            case: scenario,
            id: None,
            result: RunResult::of(&findings, false),
            findings,
            timeline: timeline::of(&session.trial, &self.options.request, &self.secrets),
            output: failed
                .flat_map(|command| telling_lines(command, &self.secrets, true, true))
                .collect(),
            again: scenario.map(|scenario| {
                let arguments = self.secrets.command_line(&self.options.arguments);
                format!("semel check-server --only {scenario} {arguments}")
            }),
            took: began.elapsed(),
        })
    }

    fn has_begun(&self) -> bool {
        self.runs.iter().all(|run| run.case.is_some())
    }

    /// Each scenario that has shown nothing, with the reason, and whether it should have.
    fn not_tested(&self) -> impl Iterator<Item = (Scenario, &str, bool)> {
        Scenario::ALL.iter().filter_map(|&scenario| {
            let run = self.runs.iter().find(|run| run.case == Some(scenario));
            let (reason, applies) = match (run, self.unmet_need(scenario)) {
                (Some(run), _) => (&*run.why_not_tested()?.message, true),
                _ if !self.options.scenarios.contains(&scenario) => ("It was left out.", false),
                (None, Some(need)) => (need, false),
                (None, None) => ("The check had stopped.", true),
            };
            Some((scenario, reason, applies))
        })
    }

    fn route(&self) -> String {
        printable(&self.secrets.redact(&self.options.request.route()))
    }

    fn table(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "request: {}", style(self.route()).bold())?;
        let routes = self.counted_routes.iter().map(|route| format!("on {route}"));
        let command = self.options.count.iter().map(|_| "by the --count command".to_owned());
        let ways =
            printable(&self.secrets.redact(&Vec::from_iter(command.chain(routes)).join(", and ")));
        match self.identifier.as_ref().filter(|_| !self.is_counted()) {
            None => writeln!(f, "Effects are counted {ways}.")?,
            Some(identifier) => writeln!(
                f,
                "Effects are inferred from {} in the answers. --count would be surer.",
                printable(&self.secrets.redact(&identifier.to_string()))
            )?,
        }
        let runs = self.runs.iter().filter_map(|run| Some((run.case?, run)));
        let first =
            runs.clone().map(|(scenario, _)| scenario.word().len() + 2).fold(14, usize::max);
        let heads = format!("{:first$}{:13}what is sent", "scenario", "result");
        writeln!(f, "\n{}", style(heads).dim())?;
        for (scenario, run) in runs {
            writeln!(f, "{scenario:first$}{:13}{}", run.cell(), style(scenario.story()).dim())?;
        }
        writeln!(f)
    }

    /// What was seen and not judged, and what was not tested.
    fn remarks(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let observed = self.observations.iter().map(|(_, sentence)| paragraph("", sentence));
        let untested = |wanted: bool| {
            // One that has run has told its own story.
            let has_run = |scenario| self.runs.iter().any(|run| run.case == Some(scenario));
            let those =
                self.not_tested().filter(|&(name, _, applies)| applies == wanted && !has_run(name));
            String::from_iter(those.map(|(name, why, _)| paragraph(&format!("{name}: "), why)))
        };
        let lists = [
            ("Seen, and not judged", String::from_iter(observed)),
            ("Not tested", untested(true)),
            ("Left out, or not for this request", untested(false)),
        ];
        let mut lists = lists.iter().filter(|(_, list)| !list.is_empty());
        lists.try_for_each(|(title, list)| writeln!(f, "{title}:\n{list}"))
    }

    fn summary(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let grade = self.grade();
        let count = |grade| self.runs.iter().filter(|run| run.grade() == grade).count();
        let untested = self.not_tested().filter(|(_, _, applies)| *applies).count();
        let all = count(Grade::Pass) + count(Grade::Fail) + untested;
        write!(f, "{}: ", heading(grade))?;
        match grade {
            _ if !self.has_begun() || all == untested => write!(f, "no scenario was tested."),
            Grade::Inconclusive => write!(f, "{untested} of {all} scenarios went untested."),
            Grade::Fail => write!(f, "{} of {all} scenarios failed.", count(Grade::Fail)),
            Grade::Pass => write!(f, "{all} of {all} scenarios passed."),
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
            for finding in run.warnings() {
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
        Grade::of_all(self.runs.iter().map(|run| run.result))
    }

    fn json(&self) -> Value {
        let runs = self.runs.iter().filter(|run| !run.has(FindingCode::NotTested)).map(|run| {
            let mut shown = json!({});
            run.add_json(name(run), &mut shown);
            if run.grade() != Grade::Pass {
                shown["timeline"] = json!(run.timeline);
            }
            shown
        });
        let not_tested = self.not_tested().map(|(scenario, why, applies)| {
            json!({"scenario": scenario, "reason": why, "applies": applies})
        });
        let observations =
            self.observations.iter().map(|(case, seen)| json!({"case": case, "message": seen}));
        json!({
            "verdict": self.grade(),
            "effects": if self.is_counted() { "counted" } else { "inferred" },
            "requests_sent": self.requests_sent,
            "runs": Vec::from_iter(runs),
            "not_tested": Vec::from_iter(not_tested),
            "observations": Vec::from_iter(observations),
        })
    }

    fn test_cases(&self) -> Vec<TestCase> {
        let run = self.runs.iter().map(|run| run.test_case(name(run), &self.route()));
        let skipped = self.options.scenarios.iter().filter_map(|&scenario| {
            let mut status = TestCaseStatus::skipped();
            status.set_message(self.unmet_need(scenario)?);
            Some(TestCase::new(scenario.word(), status))
        });
        run.chain(skipped).collect()
    }
}
