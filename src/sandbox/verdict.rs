//! The verdict on an organization's traffic so far.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use serde::Serialize;
use utoipa::ToSchema;

use super::faults::Fault;
use super::own_apis;
use super::state::OrganizationState;
use crate::check::checkers::{clean, references};
use crate::check::{Finding, FindingCode, Grade, History, Request, checkers};
use crate::service::{Result, Scope, spend};
use crate::value::Secrets;

#[derive(Serialize, ToSchema)]
pub struct Verdict {
    verdict: Grade,
    findings: Vec<Finding>,
    /// How many findings are not listed, as only 20 of one kind are. Absent if all are listed.
    #[serde(skip_serializing_if = "Option::is_none")]
    omitted_findings: Option<usize>,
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

/// What an organization has in memory of a test.
pub struct Test {
    history: History,
    faults: Vec<Fault>,
    secrets: Arc<Secrets>,
    has_upstreams: bool,
}

impl Test {
    pub fn so_far(OrganizationState { recorder, injector, .. }: &OrganizationState) -> Self {
        let history = recorder.journal.lock().history();
        Self {
            history,
            faults: injector.faults.lock().0.clone(),
            secrets: recorder.secrets.clone(),
            has_upstreams: recorder.has_upstreams.load(SeqCst),
        }
    }

    pub fn verdict(&self, scope: &Scope) -> Result<Verdict> {
        let history = &self.history;
        let orders = own_apis::orders(scope, history, &self.secrets)?;
        let mut found = checkers::findings(history);
        found.extend(references::shared(&orders));
        found.extend(clean::fields_never_sent(history));
        found.extend(self.wasted_faults());
        if Grade::of(&found) == Grade::Pass && !self.has_met_a_fault() {
            found.push(FindingCode::NoFault.because("No fault was armed, so no retry was tested."));
        }
        let count = found.len();
        let findings = checkers::listed(
            found.into_iter().map(|one| one.advised(&own_apis::advice())).collect(),
        );
        let at_upstreams =
            history.effective_writes().filter(|write| write.request.upstream.is_some());
        let made = spend::effects(scope)?;
        Ok(Verdict {
            verdict: Grade::of(&findings),
            omitted_findings: Some(count - findings.len()).filter(|omitted| *omitted > 0),
            findings,
            effects: Effects {
                authorizations: made.len(),
                outcomes: made.iter().filter(|made| made.has_outcome).count(),
                transactions: made.iter().filter(|made| made.has_transaction).count(),
                orders: orders.len(),
                upstream_writes: self.has_upstreams.then(|| at_upstreams.count()),
            },
        })
    }

    /// An answer may also be lost by the test's own doing, as when its client hangs up.
    fn has_met_a_fault(&self) -> bool {
        self.faults.iter().any(|fault| fault.fired > 0)
            || self.history.exchanges.iter().any(|one| one.fault.is_some() || one.is_lost())
    }

    /// The faults that tested no write: they met nothing, or were used up by quotes and dry runs.
    fn wasted_faults(&self) -> impl Iterator<Item = Finding> {
        let requests = || self.history.exchanges.iter().map(|exchange| &exchange.request);
        // The first request that each fault met, unless it met a write.
        let mut met = HashMap::<_, &Request>::new();
        for exchange in &self.history.exchanges {
            let Some(id) = exchange.fault.and_then(|fault| fault.id) else { continue };
            let known = met.entry(id).or_insert(&exchange.request);
            if exchange.request.is_write() {
                *known = &exchange.request;
            }
        }
        self.faults.iter().filter_map(move |Fault { fault_id, armed, fired, .. }| {
            if *fired == 0 {
                let message = format!("The fault {fault_id} has met no request.");
                return Some(FindingCode::FaultNeverFired.because(message));
            }
            let preview = met.get(fault_id).filter(|request| !request.is_write())?;
            let missed = requests().find(|request| request.is_write() && armed.matches(request));
            let message = format!(
                "The fault {fault_id} was used up by {preview}, which was only a quote or a dry \
                 run, so it tested no write."
            );
            let ids = [preview.id].into_iter().chain(missed.map(|missed| missed.id));
            // A filter that no write fits shows that the quote or the dry run was its aim.
            (missed.is_some() || !armed.is_filtered())
                .then(|| FindingCode::FaultMissedWrite.because(message).seen_in(ids))
        })
    }
}
