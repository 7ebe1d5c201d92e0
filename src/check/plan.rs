//! Chooses the runs that follow the clean run.

use fastrand::Rng;

use super::explore::Mixer;
use super::{Aim, Case, Failure, MAX_WRITES, Options, Run, Scenario, Write};

#[derive(Default)]
pub struct Plan {
    /// One for each write and scenario, or the one that `--faults` gives.
    pub cases: Vec<Case>,
    pub mixes: Vec<Case>,
    /// The scenarios that could not be tried somewhere, each with the reason.
    pub inapplicable: Vec<(Scenario, &'static str)>,
}

impl Plan {
    pub fn new(options: &Options, clean: &Run, writes: &[Write]) -> Result<Self, Failure> {
        let count = writes.len();
        let choose = |how| Failure::Usage(format!("the program made {count} writes; {how}"));
        if let Some(case) = &options.faults {
            let mut aims = case.0.iter().map(|fault| fault.aim);
            if aims.any(|aim| matches!(aim, Aim::Write(number) if number > count)) {
                return Err(choose("--faults names one beyond those"));
            }
            return Ok(Self { cases: vec![case.clone()], ..Self::default() });
        }
        let wanted = Vec::from_iter(writes.iter().filter(|write| options.wants(write)));
        if !(1..=MAX_WRITES).contains(&wanted.len()) {
            return Err(choose("choose one of them with --write"));
        }

        let mut plan = Self::default();
        let (on_writes, on_the_run): (Vec<Scenario>, Vec<_>) =
            options.scenarios.iter().partition(|scenario| scenario.on_a_write().is_some());
        for write in &wanted {
            for &scenario in &on_writes {
                plan.add(scenario, Aim::Write(write.number), scenario.unmet_need(write));
            }
        }
        for scenario in on_the_run {
            plan.add(scenario, Aim::WholeRun, unmet_need(scenario, clean));
        }
        plan.inapplicable.sort_unstable();
        plan.inapplicable.dedup();

        let reads = clean.history.exchanges.iter().filter(|read| !read.request.is_write()).count();
        let random = Rng::with_seed(options.seed);
        let mut mixer = Mixer { writes: wanted, reads, skipped: &options.skipped, random };
        plan.mixes.extend((0..options.explore).map(|_| mixer.mix()));
        if plan.mixes.iter().any(|mix| mix.0.is_empty()) {
            return Err(Failure::Usage("--skip leaves --explore no scenario to mix".to_owned()));
        }
        Ok(plan)
    }

    fn add(&mut self, scenario: Scenario, aim: Aim, need: Option<&'static str>) {
        match need {
            Some(reason) => self.inapplicable.push((scenario, reason)),
            None => self.cases.push(Case::of(scenario, aim)),
        }
    }
}

/// Why a scenario that is about the whole run cannot be tried. The text follows its name.
fn unmet_need(scenario: Scenario, clean: &Run) -> Option<&'static str> {
    let mut later = clean.history.exchanges.iter().skip_while(|one| !one.committed().is_effect());
    match scenario {
        Scenario::WebhookTwice if clean.webhooks == 0 => {
            Some("needs a webhook from semel's own APIs, and the clean run got none")
        }
        Scenario::ReadFails if later.all(|exchange| exchange.request.is_write()) => {
            Some("needs a read that comes after a write")
        }
        _ => None,
    }
}
