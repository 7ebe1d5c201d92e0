//! The decision: one pure function of a request, the authority state and the time.

use std::collections::HashSet;

use serde::Serialize;

use super::policy::OnSplit;
use super::terms::TaskBounds;
use super::{
    Agent, Decision, Grant, GrantId, GrantStatus, Ledger, Limit, OnExpiry, Period, Policy, Reason,
    ReasonCode, Terms,
};
use crate::value::{Currency, Figure, MAX_INTEGER, Names, Timestamp};

pub struct Budget<T> {
    pub of: T,
    pub ledger: Ledger,
}

/// All that bears on one request.
pub struct Authority {
    /// The agent that asks.
    pub own: Budget<Agent>,
    /// The agents up the chain of a delegation, once each.
    pub above: Vec<Budget<Agent>>,
    /// The grants that the request joins and all above them, once each.
    pub grants: Vec<Budget<Grant>>,
    /// Grants that it names and may not use. Nothing more is said of those.
    pub foreign: Vec<GrantId>,
    /// One for each of the request's [`Terms::shares`].
    pub recent: Vec<Recent>,
}

/// An agent's last 24 hours at one merchant, and what a request would add to them.
#[derive(Clone, Copy)]
pub struct Recent {
    /// What its purchases there have reserved or spent, without those that people approved.
    pub earlier_minor: i64,
    pub added_minor: i64,
}

impl Recent {
    /// Whether the two make a sum that the policy would have stopped as one purchase.
    fn is_split_under(self, policy: &Policy) -> bool {
        let Self { earlier_minor, added_minor } = self;
        earlier_minor > 0 && policy.would_stop(earlier_minor.saturating_add(added_minor))
    }
}

impl Authority {
    fn agents(&self) -> impl Iterator<Item = &Budget<Agent>> {
        [&self.own].into_iter().chain(&self.above)
    }

    fn policies(&self) -> impl Iterator<Item = &Policy> {
        self.agents().map(|agent| &agent.of.policy)
    }

    pub fn into_ledgers(self) -> impl Iterator<Item = Ledger> {
        let agents = [self.own].into_iter().chain(self.above).map(|agent| agent.ledger);
        agents.chain(self.grants.into_iter().map(|grant| grant.ledger))
    }

    /// The budgets that the request counts in, besides its own agent's.
    pub fn other_budgets(&self) -> Vec<i64> {
        let above = self.above.iter().map(|agent| agent.ledger.budget);
        above.chain(self.grants.iter().map(|grant| grant.ledger.budget)).collect()
    }

    /// The most that any of the policies asks for.
    pub fn approvals_required(&self) -> i64 {
        self.policies().map(|policy| policy.approvals_required.0).fold(1, Ord::max)
    }

    /// The budgets that are at their `warn_at_percent`, or above it, once they hold this amount.
    pub fn budgets_to_warn_of(&self, amount_minor: i64) -> Vec<i64> {
        let warns = |ledger: &Ledger, limits: &[Limit]| {
            let is_reached = limits.iter().any(|limit| limit.warns(&ledger.totals, amount_minor));
            is_reached.then_some(ledger.budget)
        };
        let agents = self.agents().map(|agent| warns(&agent.ledger, agent.of.policy.limits()));
        let grants =
            self.grants.iter().map(|grant| warns(&grant.ledger, &[grant.of.bounds.limit()]));
        agents.chain(grants).flatten().collect()
    }

    /// Whether any of the policies treats unreported money in this way.
    pub fn asks_to(&self, on_expiry: OnExpiry) -> bool {
        self.policies().any(|policy| policy.on_expiry == Some(on_expiry))
    }

    /// For each of the request's shares, whether it looks like a part of a larger amount.
    pub fn splits(&self) -> Vec<bool> {
        let is_split =
            |recent: &Recent| self.policies().any(|policy| recent.is_split_under(policy));
        self.recent.iter().map(is_split).collect()
    }

    /// Whether the agent that asks may read this grant, and so its totals.
    fn may_read(&self, grant: &Grant) -> bool {
        let Agent { agent_id, policy, .. } = &self.own.of;
        let made_it = grant.maker == Some(*agent_id);
        made_it || grant.is_held_by(*agent_id) || policy.envelope_id == Some(grant.id)
    }
}

pub struct Assessment {
    pub decision: Decision,
    pub reasons: Vec<Reason>,
    pub missing: Vec<String>,
    pub currency: Currency,
    /// When a reservation made now would end: the earliest of the TTL and every window.
    pub expires_at: Timestamp,
}

/// Runs every check, so that one answer names all that stands in the way.
pub fn decide(terms: &Terms, authority: &Authority, now: Timestamp) -> Assessment {
    let currency = authority.own.of.policy.currency_of(terms);
    let task = terms.task();
    let mut checks = Checks { terms, currency: &currency, now, reasons: Vec::new() };
    checks.task(&task);
    for agent in authority.agents() {
        checks.under(agent.of.agent_id, |checks| {
            if agent.of.paused_at.is_some() {
                checks.reasons.push(ReasonCode::AgentPaused.because("The agent is paused."));
            }
            let (policy, is_own) =
                (&agent.of.policy, agent.of.agent_id == authority.own.of.agent_id);
            checks.policy(policy);
            checks.limits(policy.limits(), &agent.ledger, is_own);
            checks.approvals(policy, &authority.recent);
        });
    }
    for grant in &authority.grants {
        checks.under(grant.of.id, |checks| {
            checks.grant(&grant.of);
            checks.limits(&[grant.of.bounds.limit()], &grant.ledger, authority.may_read(&grant.of));
        });
    }
    for id in &authority.foreign {
        let reason = ReasonCode::GrantNotYours.because(format!("This {} is not yours.", id.kind));
        checks.reasons.push(reason.with("budget", id));
    }
    let mut reasons = checks.reasons;
    reasons.sort_by_key(|reason| reason.code);

    let missing = missing(terms, authority);
    let least = if missing.is_empty() { Decision::Authorized } else { Decision::NeedsInformation };
    let decision = reasons.iter().map(|reason| reason.code.decision()).fold(least, Ord::max);
    let windows = authority.grants.iter().map(|grant| grant.of.bounds.expires_at);
    let windows = windows.chain([task.expires_at]).flatten();
    let expires_at = windows.fold(now.plus_seconds(terms.ttl_seconds()), Ord::min);
    Assessment { decision, reasons, missing, currency, expires_at }
}

fn missing(terms: &Terms, authority: &Authority) -> Vec<String> {
    let required = authority.policies().flat_map(|policy| {
        let country = policy.fulfillment_countries.as_ref().map(|_| "fulfillment.country");
        policy.required_terms().iter().map(|path| &**path).chain(country)
    });
    let mut named = HashSet::new();
    let paths = ["amount_minor", "merchant"].into_iter().chain(required);
    paths.filter(|path| !terms.has(path) && named.insert(*path)).map(str::to_owned).collect()
}

/// A check whose term is missing finds nothing; `missing` speaks for it.
struct Checks<'a> {
    terms: &'a Terms,
    currency: &'a Currency,
    now: Timestamp,
    reasons: Vec<Reason>,
}

impl Checks<'_> {
    /// Names `budget` in each reason that `check` finds.
    fn under(&mut self, budget: impl Serialize, check: impl FnOnce(&mut Self)) {
        let earlier = self.reasons.len();
        check(self);
        let found = self.reasons.split_off(earlier);
        self.reasons.extend(found.into_iter().map(|reason| reason.with("budget", &budget)));
    }

    fn task(&mut self, task: &TaskBounds) {
        self.maximum(ReasonCode::TaskExceeded, task.max_amount_minor, self.currency);
        self.merchants(ReasonCode::TaskExceeded, &task.merchants);
        if let Some(expired_at) = task.expires_at.filter(|end| *end <= self.now) {
            let reason = ReasonCode::TaskExceeded.because("The task has expired.");
            self.reasons.push(reason.with("expires_at", expired_at));
        }
    }

    fn policy(&mut self, policy: &Policy) {
        self.currency(&policy.currency);
        self.maximum(ReasonCode::AmountAboveMaximum, policy.max_amount_minor, &policy.currency);
        self.merchants(ReasonCode::MerchantNotAllowed, &policy.allowed_merchants);
        let terms = self.terms;
        if let Some(name) = terms.merchants().find(|name| policy.blocks_merchant(name)) {
            let reason = ReasonCode::MerchantBlocked.because("This merchant is blocked.");
            self.reasons.push(reason.with("merchant", name));
        }
        if let Some(action) = terms.actions().find(|action| policy.blocks_action(action)) {
            let reason = ReasonCode::ActionBlocked.because("This action is blocked.");
            self.reasons.push(reason.with("action", action));
        }
        if let Some(country) = unlisted(&policy.fulfillment_countries, terms.country()) {
            let reason = ReasonCode::CountryNotAllowed.because("This country is not allowed.");
            self.reasons.push(reason.with("country", country));
        }
    }

    fn approvals(&mut self, policy: &Policy, recent: &[Recent]) {
        let terms = self.terms;
        let commitment = terms.commitment();
        let is_free = policy.commitments.as_ref().is_none_or(|free| free.contains(&commitment));
        if let Some(Figure(threshold)) = policy.approval_above_minor {
            // A series that goes to the owner for being a series needs no second reason.
            let occurrences = terms.occurrences().or((!is_free).then_some(1));
            self.threshold(threshold, occurrences, &policy.currency);
        }
        if !is_free {
            let reason = ReasonCode::CommitmentNeedsApproval
                .because(format!("The commitment {commitment} needs the owner's approval."));
            self.reasons.push(reason.with("commitment", commitment));
        }
        let revealed =
            Vec::from_iter(terms.disclosures().filter_map(|d| unlisted(&policy.disclosures, [d])));
        if !revealed.is_empty() {
            let reason = ReasonCode::DisclosureNeedsApproval
                .because("Revealing this data needs the owner's approval.");
            self.reasons.push(reason.with("disclosures", revealed));
        }
        if policy.on_split == OnSplit::RequireApproval
            && let Some(split) = recent.iter().find(|recent| recent.is_split_under(policy))
        {
            let reason = ReasonCode::SplitAmount
                .because("With the last 24 hours' purchases at this merchant, it needs approval.");
            self.reasons.push(reason.with("earlier_minor", split.earlier_minor));
        }
    }

    /// The threshold sees a whole series, and one with no end is above any threshold.
    fn threshold(&mut self, threshold: i64, occurrences: Option<i64>, currency: &Currency) {
        let committed = self.terms.amount().saturating_mul(occurrences.unwrap_or(i64::MAX));
        if committed > threshold {
            let shown = currency.format(threshold);
            let message = match occurrences {
                Some(_) => format!("Amounts above {shown} need the owner's approval."),
                None => format!(
                    "A series with no max_occurrences can pass {shown}, so it needs the owner's \
                     approval."
                ),
            };
            let reason = ReasonCode::ApprovalThreshold.because(message);
            let reason = reason.with("amount_minor", committed.min(MAX_INTEGER));
            self.reasons.push(reason.with("approval_above_minor", threshold));
        }
    }

    fn grant(&mut self, grant: &Grant) {
        let (bounds, status) = (&grant.bounds, grant.status(self.now));
        self.currency(&bounds.currency);
        self.maximum(ReasonCode::AmountAboveMaximum, bounds.max_amount_minor, &bounds.currency);
        self.merchants(ReasonCode::MerchantNotAllowed, &bounds.merchants);
        if status != GrantStatus::Active {
            let message = format!("The {} is {status}.", grant.id.kind);
            self.reasons.push(ReasonCode::GrantInactive.because(message).with("status", status));
        }
    }

    fn currency(&mut self, allowed: &Currency) {
        if self.currency != allowed {
            let reason =
                ReasonCode::CurrencyNotAllowed.because(format!("Only {allowed} is allowed."));
            self.reasons.push(reason.with("currency", self.currency).with("allowed", allowed));
        }
    }

    fn maximum(&mut self, code: ReasonCode, maximum: Option<Figure>, currency: &Currency) {
        let amount = self.terms.amount();
        if let Some(Figure(maximum)) = maximum.filter(|maximum| amount > maximum.0) {
            let shown = currency.format(maximum);
            let reason = code.because(format!("The amount is above the maximum of {shown}."));
            self.reasons
                .push(reason.with("amount_minor", amount).with("max_amount_minor", maximum));
        }
    }

    /// A delegate is not told the figures of the agents and budgets above its delegation.
    fn limits(&mut self, limits: &[Limit], ledger: &Ledger, shows_figures: bool) {
        let Ledger { totals, currency, .. } = ledger;
        // Even a budget without limits must keep totals that every JSON reader holds exactly.
        let ceiling = Limit::new(Period::Total, MAX_INTEGER);
        let ceiling = limits.iter().all(|limit| limit.period != Period::Total).then_some(&ceiling);
        for &Limit { period, amount_minor: Figure(limit), .. } in limits.iter().chain(ceiling) {
            let (held, amount) = (totals.of(period), self.terms.amount());
            let remaining = held.remaining_of(limit);
            if amount <= remaining {
                continue;
            }
            let exceeded = |message| {
                let reason = ReasonCode::LimitExceeded.because(message);
                reason.with("period", period).with("amount_minor", amount)
            };
            let (whole, left) = (currency.format(limit), currency.format(remaining));
            self.reasons.push(match shows_figures {
                true => exceeded(format!("The {period} limit of {whole} has {left} left."))
                    .with("limit_minor", limit)
                    .with("reserved_minor", held.reserved_minor)
                    .with("spent_minor", held.spent_minor)
                    .with("remaining_minor", remaining),
                false => exceeded(format!("A {period} limit further up has too little left.")),
            });
        }
    }

    fn merchants(&mut self, code: ReasonCode, allowed: &Option<Names>) {
        if let Some(name) = unlisted(allowed, self.terms.merchants()) {
            let reason = code.because("This merchant is not among those allowed.");
            self.reasons.push(reason.with("merchant", name));
        }
    }
}

/// The first name that is not on the list, if there is a list.
fn unlisted<'a>(list: &Option<Names>, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let list = list.as_ref()?;
    names.into_iter().find(|name| !list.has(name))
}

#[cfg(test)]
mod tests;
