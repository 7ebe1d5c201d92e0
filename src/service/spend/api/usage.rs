//! The route that shows what an agent has reserved, spent and left.

use serde::Serialize;
use utoipa::ToSchema;

use super::agents::in_question;
use crate::service::accounts::Role::{Agent, Owner};
use crate::service::db::skip_damaged;
use crate::service::spend::rules::{GrantId, Held, Limit, Percent, Period};
use crate::service::spend::service::authority;
use crate::service::spend::store::{agents, ledgers};
use crate::service::{Call, Code, Error, Reply, Result, Route, Scope};
use crate::value::{AgentId, Currency, Figure, Name};

#[derive(Serialize, ToSchema)]
struct Usage {
    agent_id: AgentId,
    currency: Currency,
    /// Now.
    reserved_minor: i64,
    /// Ever.
    spent_minor: i64,
    /// What it can really spend now, under its limits and its policy's envelope. `null`: no limit.
    available_minor: Option<i64>,
    /// The envelope that its policy names.
    envelope_id: Option<GrantId>,
    paused: bool,
    limits: Vec<LimitUsage>,
    /// Present if an earlier policy's currency has money, which counts under no present limit.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    other_currencies: Vec<CurrencyUsage>,
}

#[derive(Serialize, ToSchema)]
struct CurrencyUsage {
    currency: Currency,
    reserved_minor: i64,
    spent_minor: i64,
}

#[derive(Serialize, ToSchema)]
struct LimitUsage {
    period: Period,
    amount_minor: Figure,
    #[serde(skip_serializing_if = "Option::is_none")]
    warn_at_percent: Option<Percent>,
    reserved_minor: i64,
    spent_minor: i64,
    remaining_minor: i64,
}

pub fn routes() -> [Route; 1] {
    [Route::new("GET /api/v1/usage", &[Agent, Owner], usage)
        .named("get_usage", "Get usage")
        .query::<Name>("agent_id", "Whose. Any key but an agent's must say.")
        .answers::<Usage>(200)
        .refuses(&[Code::NotFound])]
}

async fn usage(call: &Call) -> Result<Reply> {
    let agent_id = in_question(call)?;
    let agent_id = agent_id
        .ok_or_else(|| Error::invalid("agent_id", "is required, except with an agent's key"))?;
    call.show(|scope| {
        let agent = agents::find(scope, agent_id)?;
        let totals = ledgers::load(scope, agent_id.0, &agent.policy.currency)?.totals;
        let under = |&Limit { period, amount_minor, warn_at_percent }: &Limit| {
            let held @ Held { reserved_minor, spent_minor } = totals.of(period);
            let remaining_minor = held.remaining_of(amount_minor.0);
            LimitUsage {
                period,
                amount_minor,
                warn_at_percent,
                reserved_minor,
                spent_minor,
                remaining_minor,
            }
        };
        let Held { reserved_minor, spent_minor } = totals.of(Period::Total);
        Ok(Usage {
            agent_id,
            reserved_minor,
            spent_minor,
            // A damaged envelope denies everything.
            available_minor: skip_damaged(authority::available_to(scope, agent_id))?
                .unwrap_or(Some(0)),
            envelope_id: agent.policy.envelope_id,
            paused: agent.paused_at.is_some(),
            limits: agent.policy.limits().iter().map(under).collect(),
            other_currencies: other_currencies(scope, agent_id, &agent.policy.currency)?,
            currency: agent.policy.currency,
        })
    })
}

fn other_currencies(scope: &Scope, agent: AgentId, own: &Currency) -> Result<Vec<CurrencyUsage>> {
    let mut others = Vec::new();
    for currency in ledgers::currencies(scope, agent.0)?.into_iter().filter(|used| used != own) {
        let held @ Held { reserved_minor, spent_minor } =
            ledgers::load(scope, agent.0, &currency)?.totals.of(Period::Total);
        if held != Held::default() {
            others.push(CurrencyUsage { currency, reserved_minor, spent_minor });
        }
    }
    Ok(others)
}
