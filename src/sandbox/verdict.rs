//! The verdict on an organization's traffic so far.

use serde::Serialize;
use utoipa::ToSchema;

use crate::accounts::Scope;
use crate::checkers::{self, Finding, FindingCode, Grade, MAX_ALIKE};
use crate::error::Result;
use crate::history::History;
use crate::value::id::FaultId;
use crate::{delivery, proxy, spend};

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
    /// The writes that took effect at an upstream. Absent if the organization has no upstream.
    #[serde(skip_serializing_if = "Option::is_none")]
    upstream_writes: Option<usize>,
}

pub fn reach(
    scope: &Scope,
    history: &History,
    unfired: &[FaultId],
    has_upstreams: bool,
) -> Result<Verdict> {
    let mut findings = checkers::findings(history);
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
        upstream_writes: has_upstreams.then(|| proxy::effective_writes(history).count()),
    };
    Ok(Verdict { verdict: Grade::of(&findings), findings, effects })
}
