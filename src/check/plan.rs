//! Chooses the runs that follow the clean run.

use fastrand::Rng;

use super::explore::Mixer;
use super::steps::CleanStep;
use super::{
    Aim, Baseline, Case, Exchange, Failure, MAX_WRITES, Options, RequestKind, Run, Scenario, Write,
};

#[derive(Default)]
pub struct Plan {
    pub scenarios: Vec<Scenario>,
    /// Whether they were chosen as `--thorough` does.
    pub is_thorough: bool,
    /// One for each scenario and each of its writes or steps, or the one that `--faults` gives.
    pub cases: Vec<Case>,
    pub mixes: Vec<Case>,
    /// The scenarios that could not be tried somewhere, each with the reason.
    pub inapplicable: Vec<(Scenario, &'static str)>,
}

impl Plan {
    pub fn new(options: &Options, clean: &Run, baseline: &Baseline) -> Result<Self, Failure> {
        let (writes, steps) = (&baseline.writes, &baseline.steps.tried);
        let count = writes.len();
        let choose = |how| Failure::Usage(format!("the program made {count} writes; {how}"));
        if let Some(case) = &options.faults {
            for fault in &case.0 {
                match fault.aim {
                    Aim::Write(number) if number > count => {
                        return Err(choose("--faults names one beyond those"));
                    }
                    Aim::Step(number) if number > steps.len() => {
                        let seen = format!("the check saw {} steps", steps.len());
                        return Err(Failure::Usage(seen + "; --faults names one beyond those"));
                    }
                    _ => {}
                }
            }
            return Ok(Self { cases: vec![case.clone()], ..Self::default() });
        }
        let wanted = Vec::from_iter(writes.iter().filter(|write| options.wants(write)));
        if wanted.len() > MAX_WRITES || (wanted.is_empty() && options.write.is_some()) {
            return Err(choose("choose one of them with --write"));
        }

        // The usual scenarios need a write that counts or an event, and would show nothing here.
        let counts = writes.iter().any(|write| write.request.kind != RequestKind::Repeatable);
        let is_thorough = options.thorough || (!counts && options.webhook.is_none());
        let mut plan =
            Self { scenarios: options.scenarios(is_thorough), is_thorough, ..Self::default() };
        for write in &wanted {
            for scenario in plan.scenarios.clone().into_iter().filter(|s| s.on_a_write().is_some())
            {
                plan.add(scenario, Aim::Write(write.number), scenario.unmet_need(write));
            }
        }
        for scenario in plan.scenarios.clone() {
            let planner = Planner { options, clean, steps, wanted: &wanted, counts };
            planner.add_steps_or_the_whole_run(&mut plan, scenario);
        }
        if writes.is_empty() && options.only.is_empty() {
            plan.scenarios.retain(|one| one.on_a_write().is_none() || one.at_a_step().is_some());
            plan.inapplicable.retain(|(scenario, _)| plan.scenarios.contains(scenario));
        }
        plan.inapplicable.sort_unstable();
        plan.inapplicable.dedup();

        if options.explore > 0 && wanted.is_empty() {
            return Err(choose("--explore needs one"));
        }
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

struct Planner<'a> {
    options: &'a Options,
    clean: &'a Run,
    steps: &'a [CleanStep],
    wanted: &'a [&'a Write],
    /// Whether the clean run has a write that counts.
    counts: bool,
}

impl Planner<'_> {
    fn add_steps_or_the_whole_run(&self, plan: &mut Plan, scenario: Scenario) {
        if let Some(need) = self.unmet_need(scenario) {
            return plan.inapplicable.push((scenario, need));
        }
        let steps = Vec::from_iter(self.steps.iter().filter(|step| self.meets(scenario, step)));
        steps.iter().for_each(|step| plan.add(scenario, Aim::Step(step.number), None));
        let follows = |write: &&Write| steps.iter().any(|step| step.place.write == write.number);
        let lacks_steps = match scenario {
            // Two handlers that have no step to be held at can still get their event at once.
            _ if scenario.can_meet_the_whole_run() => {
                if !steps.iter().any(|step| step.place.is_in_a_handler) {
                    plan.add(scenario, Aim::WholeRun, None);
                }
                false
            }
            Scenario::KilledAfter | Scenario::StepFails => {
                steps.is_empty() || !self.wanted.iter().all(follows)
            }
            Scenario::WebhookKilled => steps.is_empty(),
            Scenario::TwoCopies => steps.is_empty() && self.wanted.is_empty(),
            _ => false,
        };
        if lacks_steps {
            plan.inapplicable.push((scenario, self.why_no_step(scenario)));
        }
    }

    fn meets(&self, scenario: Scenario, CleanStep { place, events, .. }: &CleanStep) -> bool {
        let is_wanted = self.options.write.is_none_or(|number| number == place.write.max(1));
        let follows_a_write = is_wanted && (place.write > 0 || !self.counts);
        let has_an_event = self.clean.deliveries.first.is_some_and(|first| first < events.made);
        match scenario {
            Scenario::KilledAfter => follows_a_write && !place.is_in_a_handler,
            Scenario::StepFails => follows_a_write,
            Scenario::TwoCopies => is_wanted && !place.is_in_a_handler,
            Scenario::WebhookKilled => place.is_in_a_handler,
            // An event also races with what the app does once the write has been answered.
            Scenario::WebhookRace => has_an_event,
            _ => false,
        }
    }

    fn why_no_step(&self, scenario: Scenario) -> &'static str {
        match scenario {
            _ if !self.options.can_see_steps() => {
                "needs the program's steps, which only the full capture can see"
            }
            Scenario::WebhookKilled => "needs a step in the handler, and the check saw none",
            _ if self.wanted.is_empty() => "needs a step, and the check saw none",
            _ => "needs a step after the write, such as a commit, and the check saw none",
        }
    }

    /// Why a scenario cannot be tried in this check at all. The text follows its name.
    fn unmet_need(&self, scenario: Scenario) -> Option<&'static str> {
        let Run { history, deliveries, webhooks, recovery_began, .. } = self.clean;
        let mut later = history.exchanges.iter().skip_while(|one| !one.committed().is_effect());
        let is_out_of_reach = |Exchange { request, .. }: &Exchange| {
            request.is_write() || recovery_began.is_some_and(|at| request.arrived.elapsed > at)
        };
        let accepted = deliveries.sent.len() - deliveries.refused().count();
        Some(match scenario {
            Scenario::WebhookTwice if *webhooks > 0 => return None,
            _ if scenario.is_about_webhooks() && self.options.webhook.is_none() => {
                "needs a webhook, and the clean run had none"
            }
            Scenario::WebhookEarly if deliveries.told_of.is_empty() && self.wanted.is_empty() => {
                "needs an event that a request has caused"
            }
            Scenario::WebhookReversed if accepted < 2 || deliveries.most_at_once < 2 => {
                "needs two events that are due at once"
            }
            Scenario::WebhookLost if self.options.recover.is_none() => "needs --recover",
            Scenario::ReadFails if later.all(is_out_of_reach) => {
                "needs a read that comes after a write"
            }
            _ if self.wanted.is_empty()
                && scenario.on_a_write().is_some()
                && scenario.at_a_step().is_none() =>
            {
                "needs a write"
            }
            _ => return None,
        })
    }
}
