//! The faults of one run, and how they are written on a command line.

use std::str::FromStr;

use super::steps::CleanStep;
use super::{Scenario, Write};

/// The scenarios that can meet a read. They meet it before it is answered.
pub const ON_READS: [Scenario; 4] =
    [Scenario::Unavailable, Scenario::RateLimited, Scenario::LostResponse, Scenario::Restart];

/// What a fault is aimed at.
#[derive(Clone, Copy, PartialEq, Eq, derive_more::Display)]
pub enum Aim {
    /// By its number in the report.
    #[display("@{_0}")]
    Write(usize),
    /// From 1, in the order in which this run sends them. Quotes and dry runs count as reads.
    #[display("@read{_0}")]
    Read(usize),
    /// By its number in the report.
    #[display("@step{_0}")]
    Step(usize),
    #[display("")]
    WholeRun,
}

/// Written as `lost_response@1`, `unavailable@read2`, `step_fails@step3` or `run_again`.
#[derive(Clone, Copy, PartialEq, Eq, derive_more::Display)]
#[display("{scenario}{aim}")]
pub struct Fault {
    pub scenario: Scenario,
    pub aim: Aim,
}

/// Faults with one aim meet its attempts in this order. With no fault, it is the clean run.
#[derive(Clone, Default, PartialEq, Eq, derive_more::Display)]
#[display("{}", Vec::from_iter(_0.iter().map(Fault::to_string)).join(","))]
pub struct Case(pub Vec<Fault>);

impl Case {
    pub fn of(scenario: Scenario, aim: Aim) -> Self {
        Self(vec![Fault { scenario, aim }])
    }

    pub fn has(&self, scenario: Scenario) -> bool {
        self.0.iter().any(|fault| fault.scenario == scenario)
    }

    /// Its fault, if it has just one.
    pub fn single(&self) -> Option<Fault> {
        self.0.first().copied().filter(|_| self.0.len() == 1)
    }

    /// The number of the write that its one fault meets.
    pub fn write(&self) -> Option<usize> {
        match self.single()?.aim {
            Aim::Write(number) => Some(number),
            _ => None,
        }
    }

    pub fn write_among<'a>(&self, writes: &'a [Write]) -> Option<&'a Write> {
        writes.get(self.write()? - 1)
    }

    pub fn has_a_step(&self) -> bool {
        self.0.iter().any(|fault| matches!(fault.aim, Aim::Step(_)))
    }

    /// The step that its one fault meets.
    pub fn step_among<'a>(&self, steps: &'a [CleanStep]) -> Option<&'a CleanStep> {
        steps.iter().find(|step| self.single().is_some_and(|one| one.aim == Aim::Step(step.number)))
    }

    /// Its scenario that is about all of a run's events.
    pub fn on_the_events(&self) -> Option<Scenario> {
        let whole = self.0.iter().filter(|fault| fault.aim == Aim::WholeRun);
        whole.map(|fault| fault.scenario).find(|scenario| scenario.is_about_webhooks())
    }

    /// Whether two copies of the program are at work in it.
    pub fn is_a_race(&self) -> bool {
        use Scenario::{TwoCopies, WebhookEarly, WebhookRace};
        [TwoCopies, WebhookRace, WebhookEarly].into_iter().any(|scenario| self.has(scenario))
    }

    /// Whether it belongs to a cell of the report's table, which `--only` and `--write` can name.
    pub fn is_in_the_table(&self) -> bool {
        self.single().is_some_and(|fault| !matches!(fault.aim, Aim::Read(_)))
    }

    /// Whether retrying can carry a program through it. No program has endless retries, or must
    /// retry a read or a step, or can revive an authorization, or answers while it is held up.
    pub fn can_be_retried(&self) -> bool {
        use Scenario::{LostAlways, ReadFails, RestartExpired, Stored500, WebhookEarly};
        let hopeless = [LostAlways, Stored500, ReadFails, RestartExpired, WebhookEarly];
        self.is_in_the_table() && !self.has_a_step() && !hopeless.into_iter().any(|s| self.has(s))
    }

    /// Whether its run lasts as long as the program's own timeout.
    pub fn waits_for_a_timeout(&self) -> bool {
        self.has(Scenario::Timeout) || self.has(Scenario::Stall)
    }

    /// Such as "lost_response, on write 1".
    pub fn title(&self) -> String {
        let titles = self.0.iter().map(|Fault { scenario, aim }| match aim {
            Aim::Write(number) => format!("{scenario}, on write {number}"),
            Aim::Read(number) => format!("{scenario}, on read {number}"),
            Aim::Step(number) => format!("{scenario}, at step {number}"),
            Aim::WholeRun => scenario.to_string(),
        });
        titles.reduce(|all, next| format!("{all}; {next}")).unwrap_or("the clean run".to_owned())
    }

    /// The flags that make this run and no other.
    pub fn flags(&self) -> String {
        match self.single() {
            Some(Fault { scenario, aim: Aim::Write(number) }) => {
                format!("--only {scenario} --write {number}")
            }
            Some(Fault { scenario, aim: Aim::WholeRun }) => format!("--only {scenario}"),
            _ => format!("--faults {self}"),
        }
    }
}

impl FromStr for Fault {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, place) = text.trim().split_once('@').unwrap_or((text.trim(), ""));
        let scenario = Scenario::from_word(name).ok_or("must start with a scenario's name")?;
        let number = |text: &str| text.parse().ok().filter(|number| *number > 0);
        let aim = match place.strip_prefix("read") {
            _ if place.is_empty() && scenario.can_meet_the_whole_run() => Aim::WholeRun,
            _ if scenario.at_a_step().is_some()
                && (place.starts_with("step") || scenario.on_a_write().is_none()) =>
            {
                (place.strip_prefix("step").and_then(number).map(Aim::Step))
                    .ok_or(format!("must name a step, as {scenario}@step1 does"))?
            }
            _ if scenario.on_a_write().is_none() => {
                return Err(format!("must be {scenario} alone, which is about the whole run"));
            }
            Some(_) if !ON_READS.contains(&scenario) => {
                let names = ON_READS.map(Scenario::word).join(", ");
                return Err(format!("must be one of {names} to meet a read"));
            }
            read => (read.and_then(number).map(Aim::Read).or(number(place).map(Aim::Write)))
                .ok_or(format!("must name a write or a read, as {scenario}@1 does"))?,
        };
        Ok(Self { scenario, aim })
    }
}
