//! Judges a journal against the retry rules of both pages.
//!
//! A false pass is the worst mistake, so whatever keeps the judge from seeing makes the verdict
//! inconclusive. A false fail is the next, so a repeat counts only if the client had heard the
//! earlier answer and nothing had changed since.

mod finding;
mod keys;
mod repeats;
mod traffic;

use serde::Serialize;
use utoipa::ToSchema;

pub use finding::{Finding, FindingCode, Severity};
use traffic::Traffic;

use super::journal::Journal;
use crate::accounts::Scope;
use crate::error::Result;
use crate::value::choice;
use crate::value::id::FaultId;
use crate::{delivery, spend};

/// How many findings of one code are listed.
const MAX_ALIKE: usize = 20;

choice! {
    /// Each beats those before it.
    Grade {
        Pass = "pass",
        Inconclusive = "inconclusive",
        Fail = "fail",
    }
}

impl Grade {
    pub fn of(findings: &[Finding]) -> Self {
        match findings.iter().map(|finding| finding.severity).min() {
            Some(Severity::Error) => Self::Fail,
            Some(Severity::Doubt) => Self::Inconclusive,
            Some(Severity::Warning) | None => Self::Pass,
        }
    }
}

#[derive(Serialize, ToSchema)]
pub struct Verdict {
    verdict: Grade,
    findings: Vec<Finding>,
    #[schema(inline)]
    effects: Effects,
}

/// What was made.
#[derive(Serialize, ToSchema)]
struct Effects {
    /// Those that were ever active or pending.
    authorizations: usize,
    outcomes: usize,
    transactions: usize,
    orders: usize,
}

pub(super) fn reach(scope: &Scope, journal: &Journal, unfired: &[FaultId]) -> Result<Verdict> {
    let mut findings = findings(journal);
    findings.extend(unfired.iter().take(MAX_ALIKE).map(|fault| {
        FindingCode::FaultNeverFired.because(format!("The fault {fault} has met no request."))
    }));
    findings.sort_by_key(|finding| finding.severity);
    let made = spend::effects(scope)?;
    let effects = Effects {
        authorizations: made.len(),
        outcomes: made.iter().filter(|made| made.has_outcome).count(),
        transactions: made.iter().filter(|made| made.has_transaction).count(),
        orders: delivery::order_statuses(scope)?.len(),
    };
    Ok(Verdict { verdict: Grade::of(&findings), findings, effects })
}

/// The gravest first.
pub fn findings(journal: &Journal) -> Vec<Finding> {
    let traffic = Traffic::of(journal);
    let rules: [fn(&Traffic) -> Vec<Finding>; 10] = [
        keys::new_keys_after_losses,
        keys::reused,
        keys::missing,
        keys::made_by_an_sdk,
        repeats::of_decisions,
        repeats::of_refusals,
        repeats::too_early,
        repeats::without_backoff,
        repeats::of_payments,
        doubts,
    ];
    let mut findings = Vec::from_iter(rules.iter().flat_map(|rule| rule(&traffic)));
    findings.sort_by_key(|finding| (finding.code, finding.request_ids.first().copied()));
    let alike = findings.chunk_by(|one, other| one.code == other.code);
    alike.flat_map(|alike| alike.iter().take(MAX_ALIKE).cloned()).collect()
}

fn doubts(traffic: &Traffic) -> Vec<Finding> {
    let (dropped, mut doubts) = (traffic.journal.dropped, Vec::new());
    if dropped > 0 {
        let message = format!("The journal was full, and dropped its {dropped} oldest requests.");
        doubts.push(FindingCode::JournalTruncated.because(message));
    } else if traffic.all.is_empty() {
        doubts.push(FindingCode::NoTraffic.because("No agent or merchant sent a request."));
    }
    let undecided = traffic.all.iter().filter(|sent| {
        sent.request.route.is_write() && sent.handling.is_none() && !traffic.was_answered(sent)
    });
    doubts.extend(undecided.map(|sent| {
        let message = format!("{sent} has not ended, and may yet take effect.");
        FindingCode::StillRunning.because(message).seen_in([sent.request.id])
    }));
    doubts
}
