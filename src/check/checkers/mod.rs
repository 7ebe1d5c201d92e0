//! Pure functions from histories to findings. The sandbox's verdict and `semel check` share them.
//!
//! A false pass is the worst mistake, so whatever keeps a checker from seeing makes the result
//! inconclusive. A false fail is the next, so a repeat counts only if the client had heard the
//! earlier answer and nothing had changed since.

pub mod blockers;
pub mod clean;
mod duplicates;
pub mod effects;
mod finding;
mod keys;
mod losses;
pub mod references;
mod repeats;
pub mod server;
#[cfg(test)]
mod tests;
mod traffic;
mod waits;

pub use finding::{Advice, Finding, FindingCode, Grade, Severity};
use traffic::Traffic;

use super::History;

/// How many findings of one code are listed.
const MAX_ALIKE: usize = 20;

/// What one history shows by itself. If a proxy met an error, the client did not meet the API as
/// it should have, and only that error is reported.
pub fn findings(history: &History) -> Vec<Finding> {
    let proxy_errors = blockers::proxy_errors(history);
    if !proxy_errors.is_empty() {
        return proxy_errors;
    }
    let traffic = Traffic::of(history);
    let checkers: [fn(&Traffic) -> Vec<Finding>; 13] = [
        duplicates::after_losses,
        losses::never_retried,
        keys::reused,
        keys::missing,
        keys::made_by_an_sdk,
        repeats::of_decisions,
        repeats::of_refusals,
        waits::too_early,
        waits::without_backoff,
        references::reported_again,
        references::of_two_payments,
        references::overspent,
        blockers::gaps,
    ];
    checkers.iter().flat_map(|checker| checker(&traffic)).collect()
}

/// The findings that a report lists, the gravest first. Where there are too many of one kind, the
/// first of them says how many.
pub fn listed(mut findings: Vec<Finding>) -> Vec<Finding> {
    let kind = |finding: &Finding| (finding.severity, finding.code);
    findings.sort_by_key(kind);
    let mut listed = Vec::new();
    for alike in findings.chunk_by_mut(|one, other| kind(one) == kind(other)) {
        let count = alike.len();
        if count > MAX_ALIKE {
            alike[0].message +=
                &format!(" There are {count} findings like this, and {MAX_ALIKE} are listed.");
        }
        listed.extend_from_slice(&alike[..count.min(MAX_ALIKE)]);
    }
    listed
}
