//! What can really be spent, given every budget that a purchase would count in.

use super::{Agent, Budget, Grant, GrantStatus, Ledger, Limit};
use crate::value::{Currency, Timestamp};

/// `None` if no limit applies. A budget that would deny every purchase in `currency` leaves 0.
pub fn available_minor(
    agents: &[Budget<Agent>],
    grants: &[Budget<Grant>],
    currency: &Currency,
    now: Timestamp,
) -> Option<i64> {
    let left = |is_open: bool, ledger: &Ledger, limits: &[Limit]| {
        let remaining =
            |limit: &Limit| ledger.totals.of(limit.period).remaining_of(limit.amount_minor.0);
        if is_open && ledger.currency == *currency {
            limits.iter().map(remaining).min()
        } else {
            Some(0)
        }
    };
    let of_agents = agents.iter().map(|Budget { of: agent, ledger }| {
        left(agent.paused_at.is_none() && agent.revoked_at.is_none(), ledger, agent.policy.limits())
    });
    let of_grants = grants.iter().map(|Budget { of: grant, ledger }| {
        left(grant.status(now) == GrantStatus::Active, ledger, &[grant.bounds.limit()])
    });
    of_agents.chain(of_grants).flatten().min()
}
