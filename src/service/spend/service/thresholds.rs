//! Warns, once a period, when a limit or a budget reaches its `warn_at_percent`.

use serde::Serialize;

use crate::service::db::skip_damaged;
use crate::service::events::log;
use crate::service::spend::rules::{Held, Limit};
use crate::service::spend::store::{agents, grants, ledgers, thresholds};
use crate::service::{Audience, EventType, Result, Scope};
use crate::value::{AgentId, Currency};

/// An agent or a grant, as far as a warning tells of it.
#[derive(Serialize)]
struct Watched {
    /// Its id.
    budget: String,
    name: String,
    currency: Currency,
    #[serde(skip)]
    limits: Vec<Limit>,
    #[serde(skip)]
    audience: Audience,
}

#[derive(Serialize)]
struct Reached<'a> {
    #[serde(flatten)]
    watched: &'a Watched,
    #[serde(flatten)]
    limit: Limit,
    reserved_minor: i64,
    spent_minor: i64,
    remaining_minor: i64,
}

/// Call it when these budgets have grown, or when their limits have changed.
pub fn check(scope: &Scope, budgets: impl IntoIterator<Item = i64>) -> Result<()> {
    for budget in budgets {
        let Some(watched) = &skip_damaged(watched(scope, budget))? else { continue };
        let ledger = ledgers::load(scope, budget, &watched.currency)?;
        for &limit in &watched.limits {
            if limit.warns(&ledger.totals, 0)
                && thresholds::mark_reached(scope, &ledger, limit.period)?
            {
                let held @ Held { reserved_minor, spent_minor } = ledger.totals.of(limit.period);
                let remaining_minor = held.remaining_of(limit.amount_minor.0);
                let reached =
                    Reached { watched, limit, reserved_minor, spent_minor, remaining_minor };
                let event = EventType::BudgetThresholdReached;
                log::append(scope, event, budget, watched.audience, &reached)?;
            }
        }
    }
    Ok(())
}

fn watched(scope: &Scope, budget: i64) -> Result<Watched> {
    if let Some(id) = grants::id_of(scope, budget)? {
        let grant = grants::find(scope, id)?;
        return Ok(Watched {
            budget: id.to_string(),
            limits: vec![grant.bounds.limit()],
            audience: super::grant_views::audience(&grant),
            name: grant.bounds.name.0,
            currency: grant.bounds.currency,
        });
    }
    let agent = agents::find(scope, AgentId(budget))?;
    Ok(Watched {
        budget: agent.agent_id.to_string(),
        limits: agent.policy.limits().to_vec(),
        audience: Audience::Agent(agent.agent_id),
        name: agent.name,
        currency: agent.policy.currency,
    })
}
