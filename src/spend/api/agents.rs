//! The routes for agents, their policies and their usage.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::accounts::Role::{self, Owner};
use crate::accounts::{Actor, Scope, credential, key};
use crate::db::Window;
use crate::error::{Code, Error, Result};
use crate::events::EventType;
use crate::http::{Call, Reply, Route};
use crate::idempotency::{Answer, OPTIONAL_KEY};
use crate::spend::rules::{Agent, Held, Limit, Period, Policy};
use crate::spend::service::agents;
use crate::spend::store::agents::PolicyVersion;
use crate::spend::store::{self, ledgers};
use crate::spend::{Warning, warn_of_currency};
use crate::value::id::{self, AgentId, CredentialId};
use crate::value::{Currency, Figure, Name};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewAgent {
    name: Name,
    policy: Option<Policy>,
}

#[derive(Serialize, ToSchema)]
struct AgentWithKey {
    #[serde(flatten)]
    agent: Agent,
    credential_id: CredentialId,
    /// Shown once; a replay lacks it.
    #[serde(skip_serializing_if = "Option::is_none")]
    api_key: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Usage {
    agent_id: AgentId,
    currency: Currency,
    /// Now.
    reserved_minor: i64,
    /// Ever.
    spent_minor: i64,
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
    reserved_minor: i64,
    spent_minor: i64,
    remaining_minor: i64,
}

pub fn routes() -> [Route; 7] {
    [
        Route::new("GET /api/v1/usage", "get_usage", "Get usage", &[Role::Agent, Owner], usage)
            .query::<Name>("agent_id", "Whose. The owner must say.")
            .answers::<Usage>(200)
            .refuses(&[Code::NotFound]),
        Route::new("POST /api/v1/agents", "make_agent", "Make an agent", &[Owner], create)
            .keyed(&OPTIONAL_KEY)
            .takes::<NewAgent>(r#"{"name": "Buyer", "policy": {"max_amount_minor": 20000}}"#)
            .answers::<AgentWithKey>(201)
            .may_list::<Warning>("warnings")
            .refuses(&[Code::CapacityReached]),
        Route::new("GET /api/v1/agents", "list_agents", "List agents", &[Owner], list)
            .pages::<Agent>(),
        Route::new("GET /api/v1/agents/{id}", "get_agent", "Get an agent", &[Owner], get)
            .answers::<Agent>(200),
        Route::new(
            "PUT /api/v1/agents/{id}/policy",
            "replace_policy",
            "Replace a policy",
            &[Owner],
            replace_policy,
        )
        .explained("Usage is never reset, and a new limit counts what its period has seen.")
        .keyed(&OPTIONAL_KEY)
        .takes::<Policy>(r#"{"limits": [{"period": "month", "amount_minor": 250000}]}"#)
        .answers::<Agent>(200)
        .may_list::<Warning>("warnings")
        .refuses(&[Code::AgentRevoked]),
        Route::new(
            "GET /api/v1/agents/{id}/policies",
            "list_policy_versions",
            "List policy versions",
            &[Owner],
            policies,
        )
        .limited()
        .query::<Figure>("after", "The last version on the previous page.")
        .answers_list::<PolicyVersion>(),
        Route::new(
            "POST /api/v1/agents/{id}/revoke",
            "revoke_agent",
            "Revoke an agent",
            &[Owner],
            revoke,
        )
        .explained("Stops its keys and the grants that it made, and cancels what is open.")
        .keyed(&OPTIONAL_KEY)
        .answers::<Agent>(200),
    ]
}

/// The agent that `?agent_id=` names, or else the caller. An agent knows of no other.
pub fn in_question(call: &Call) -> Result<Option<AgentId>> {
    let caller = call.credential()?.actor.agent();
    let Some(named) = call.query::<Name>("agent_id")? else { return Ok(caller) };
    let named = id::named(&named)?;
    if caller.is_some_and(|caller| caller != named) {
        return Err(Error::not_found("agent"));
    }
    call.read(|scope| Ok(Some(store::agents::find(scope, named)?.agent_id)))
}

async fn usage(call: &Call) -> Result<Reply> {
    let agent_id = in_question(call)?;
    let agent_id =
        agent_id.ok_or_else(|| Error::invalid("agent_id", "is required with the owner key"))?;
    call.show(|scope| {
        let policy = store::agents::find(scope, agent_id)?.policy;
        let totals = ledgers::load(scope, agent_id.0, &policy.currency)?.totals;
        let limits =
            Vec::from_iter(policy.limits().iter().map(|&Limit { period, amount_minor }| {
                let held @ Held { reserved_minor, spent_minor } = totals.of(period);
                let remaining_minor = held.remaining_of(amount_minor.0);
                LimitUsage { period, amount_minor, reserved_minor, spent_minor, remaining_minor }
            }));
        let Held { reserved_minor, spent_minor } = totals.of(Period::Total);
        let currency = policy.currency;
        let other_currencies = other_currencies(scope, agent_id, &currency)?;
        Ok(Usage { agent_id, currency, reserved_minor, spent_minor, limits, other_currencies })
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

async fn create(call: &Call) -> Result<Reply> {
    let (NewAgent { name, policy }, directory) = (call.body()?, call.context.directory.clone());
    call.write(move |scope| {
        let (agent, api_key) =
            (agents::create(scope, name.0, policy)?, key::for_organization(scope.org));
        let id = agent.agent_id;
        let credential_id =
            credential::issue(scope, &directory, Actor::Agent(id), &api_key)?.credential_id;
        agents::announce(scope, EventType::AgentCreated, &agent)?;
        let currency = agent.policy.currency.clone();
        let answer = Answer::created(&AgentWithKey { agent, credential_id, api_key: None })?;
        let answer = warn_of_currency(answer, "policy.currency", &currency);
        Ok(answer.about(id.0).with_secret("api_key", api_key))
    })
    .await
}

async fn list(call: &Call) -> Result<Reply> {
    call.page(store::agents::list).await
}

async fn get(call: &Call) -> Result<Reply> {
    call.show(|scope| store::agents::find(scope, call.path_id()?))
}

async fn replace_policy(call: &Call) -> Result<Reply> {
    let (id, policy) = (call.path_id()?, call.body()?);
    call.write(move |scope| {
        let agent = agents::replace_policy(scope, id, policy)?;
        Ok(warn_of_currency(Answer::ok(&agent)?.about(id.0), "currency", &agent.policy.currency))
    })
    .await
}

async fn policies(call: &Call) -> Result<Reply> {
    let (id, after) = (call.path_id()?, call.query::<Figure>("after")?);
    let window =
        Window { below: after.map_or(i64::MAX, |version| version.0), limit: call.limit()? };
    call.read(|scope| {
        store::agents::policies(scope, store::agents::find(scope, id)?.agent_id, window)
    })
    .map(Reply::from)
}

async fn revoke(call: &Call) -> Result<Reply> {
    let (id, directory) = (call.path_id()?, call.context.directory.clone());
    call.bodiless()?;
    call.write(move |scope| Ok(Answer::ok(&agents::revoke(scope, &directory, id)?)?.about(id.0)))
        .await
}
