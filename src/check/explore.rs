//! `--explore`: random mixes of faults, and the search for the fewest of them that still fail.

use fastrand::Rng;

use super::case::ON_READS;
use super::report::RunReport;
use super::scenario::Scenario::*;
use super::{Aim, Case, Failure, Fault, Grade, Scenario, Write};

/// How many different failures are shrunk. Each takes up to 14 more runs.
const MAX_SHRUNK: usize = 3;

/// A program may read more after a fault than the clean run did, as when it looks its work up.
const EXTRA_READS: usize = 2;

/// A family is drawn first and then one of its members, so that the large families do not crowd
/// out the small ones. Scenarios that wait for the client's timeout are too slow to be here.
const FAMILIES: [&[Scenario]; 5] = [
    &[Unavailable, RateLimited],
    &[LostResponse, CutResponse],
    &[GatewayError, Committed500, Committed503, Committed504],
    &[InFlight, InFlightFails],
    &[Restart, KilledEarly],
];

/// Draws cases of two to four faults. The same seed gives the same cases.
pub struct Mixer<'a> {
    pub writes: Vec<&'a Write>,
    /// How many reads the clean run made.
    pub reads: usize,
    pub skipped: &'a [Scenario],
    pub random: Rng,
}

impl Mixer<'_> {
    pub fn mix(&mut self) -> Case {
        let length = self.random.usize(2..=4);
        let mut write = self.any_write();
        let mut case = Case::default();
        // A draw can be of no use, and every draw is if all of these scenarios are skipped.
        for _ in 0..100 {
            // Most mistakes that need two faults need both of them on one write.
            if self.random.u8(..3) == 0 {
                write = self.any_write();
            }
            let fault = self.draw(self.writes[write], &case);
            case.0.extend(fault.filter(|fault| !self.skipped.contains(&fault.scenario)));
            if case.0.len() == length {
                break;
            }
        }
        case
    }

    fn any_write(&mut self) -> usize {
        self.random.usize(..self.writes.len())
    }

    fn draw(&mut self, write: &Write, so_far: &Case) -> Option<Fault> {
        let Some(family) = FAMILIES.get(self.random.usize(..=FAMILIES.len())) else {
            let aim = Aim::Read(self.random.usize(1..=self.reads + EXTRA_READS));
            // A read may never come, so the first fault is on a write.
            let scenario = self.random.choice(ON_READS).filter(|_| !so_far.0.is_empty())?;
            return Some(Fault { scenario, aim });
        };
        let scenario = *self.random.choice(*family)?;
        let aim = Aim::Write(write.number);
        // Once a write has committed, it is never in flight again.
        let is_too_late = matches!(scenario, InFlight | InFlightFails)
            && so_far.0.iter().any(|earlier| earlier.aim == aim);
        (!is_too_late && scenario.unmet_need(write).is_none()).then_some(Fault { scenario, aim })
    }
}

/// Replaces the first few different failures by their smallest forms, and gives their places.
pub fn shrink_failures(
    runs: &mut [RunReport],
    run: impl Fn(&Case) -> Result<RunReport, Failure>,
) -> Result<Vec<usize>, Failure> {
    let mut shrunk = Vec::<usize>::new();
    for at in 0..runs.len() {
        let is_known = shrunk.iter().any(|&known| is_part_of(&runs[known].case, &runs[at].case));
        if runs[at].grade() != Grade::Fail || is_known || shrunk.len() == MAX_SHRUNK {
            continue;
        }
        for part in parts(&runs[at].case) {
            let report = run(&part)?;
            if report.fails_like(&runs[at]) {
                runs[at] = report;
                break;
            }
        }
        shrunk.push(at);
    }
    Ok(shrunk)
}

/// Every way to leave some of its faults out, from the one that leaves the fewest in.
fn parts(Case(faults): &Case) -> Vec<Case> {
    let part = |chosen: usize| {
        let kept = faults.iter().enumerate().filter(|(at, _)| chosen >> at & 1 == 1);
        Case(kept.map(|(_, fault)| *fault).collect())
    };
    let mut parts = Vec::from_iter((1..(1 << faults.len()) - 1).map(part));
    parts.sort_by_key(|part| part.0.len());
    parts
}

fn is_part_of(part: &Case, whole: &Case) -> bool {
    let mut rest = whole.0.iter();
    part.0.iter().all(|fault| rest.any(|other| other == fault))
}
