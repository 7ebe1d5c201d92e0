//! Pure functions from histories to findings. The sandbox's verdict and `semel check` share them.
//!
//! A false pass is the worst mistake, so whatever keeps a checker from seeing makes the result
//! inconclusive. A false fail is the next, so a repeat counts only if the client had heard the
//! earlier answer and nothing had changed since.

mod duplicates;
pub mod effects;
mod finding;
mod keys;
pub mod obstacles;
mod repeats;
#[cfg(test)]
mod tests;
mod traffic;

pub use finding::{Finding, FindingCode, Grade, Severity};
use traffic::Traffic;

use crate::history::History;

/// How many findings of one code are listed.
pub const MAX_ALIKE: usize = 20;

/// What one history shows by itself, the gravest first. If a proxy met an obstacle, the client did
/// not meet the API as it should have, and only the obstacle is reported.
pub fn findings(history: &History) -> Vec<Finding> {
    let mut findings = obstacles::met(history);
    if findings.is_empty() {
        let traffic = Traffic::of(history);
        let checkers: [fn(&Traffic) -> Vec<Finding>; 10] = [
            duplicates::after_losses,
            keys::reused,
            keys::missing,
            keys::made_by_an_sdk,
            repeats::of_decisions,
            repeats::of_refusals,
            repeats::too_early,
            repeats::without_backoff,
            repeats::of_payments,
            obstacles::gaps,
        ];
        findings.extend(checkers.iter().flat_map(|checker| checker(&traffic)));
    }
    findings.sort_by_key(|finding| (finding.code, finding.request_ids.first().copied()));
    let alike = findings.chunk_by(|one, other| one.code == other.code);
    alike.flat_map(|alike| alike.iter().take(MAX_ALIKE).cloned()).collect()
}
