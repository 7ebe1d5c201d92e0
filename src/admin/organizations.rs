//! Founding an organization, with its first agent and its first keys.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::accounts::Role::{Admin, Owner};
use crate::accounts::{Actor, Directory, Role, Settings, Zone, credential, key};
use crate::db::Tx;
use crate::error::{Code, Result};
use crate::http::{Call, Reply, Route};
use crate::idempotency::Answer;
use crate::spend::{self, Policy, Service, Warning, warn_of_currency};
use crate::value::id::{AgentId, OrganizationId};
use crate::value::{Amount, Name, Timestamp, json, whole_number};

/// Fixed by the Quattrino page.
const DEFAULT_RATE_LIMIT: RateLimit = RateLimit(120);

whole_number!(RateLimit, 1, json::MAX_INTEGER);

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewOrganization {
    pub name: Option<Name>,
    /// For its first agent.
    pub policy: Option<Policy>,
    /// For each agent and merchant key: 120 by default, and no limit if `null`.
    #[serde(default, deserialize_with = "json::nullable")]
    #[schema(value_type = Option<RateLimit>)]
    pub rate_limit_per_minute: Option<Option<RateLimit>>,
    /// Where days, weeks and months begin. UTC by default, and fixed from then on.
    pub time_zone: Option<Zone>,
}

/// The only time that these keys are shown.
#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[schema(as = FoundedOrganization)]
pub struct Founded {
    pub organization_id: OrganizationId,
    pub agent_id: AgentId,
    #[schema(inline)]
    pub keys: Keys,
}

#[derive(Clone, Deserialize, Serialize, ToSchema)]
pub struct Keys {
    pub owner: String,
    pub agent: String,
    pub merchant: String,
}

impl Keys {
    pub fn random(organization: OrganizationId) -> Self {
        let new = || key::for_organization(organization);
        Self { owner: new(), agent: new(), merchant: new() }
    }

    /// Those of a sandbox's first organization.
    pub fn well_known() -> Self {
        let [owner, agent, merchant] = [Owner, Role::Agent, Role::Merchant].map(key::well_known);
        Self { owner, agent, merchant }
    }
}

#[derive(Serialize, ToSchema)]
#[schema(as = Organization)]
struct Profile<'a> {
    organization_id: OrganizationId,
    name: &'a str,
    time_zone: &'a Zone,
    rate_limit_per_minute: Option<i64>,
    /// Whether the routes under `/_sandbox` exist.
    sandbox: bool,
    /// On the organization's clock.
    now: Timestamp,
}

pub(super) fn routes() -> [Route; 2] {
    [
        Route::new(
            "POST /admin/organizations",
            "make_organization",
            "Make an organization",
            &[Admin],
            create,
        )
        .explained("Organizations share nothing, so each test can have its own.")
        .takes::<NewOrganization>(r#"{"name": "Acme", "time_zone": "Europe/Oslo"}"#)
        .answers::<Founded>(201)
        .may_list::<Warning>("warnings")
        .refuses(&[Code::CapacityReached]),
        Route::new(
            "GET /api/v1/organization",
            "get_organization",
            "Get the organization",
            &[Owner],
            get,
        )
        .answers::<Profile>(200),
    ]
}

pub fn found(
    tx: &Tx,
    directory: &Arc<Directory>,
    new: NewOrganization,
    keys_for: impl FnOnce(OrganizationId) -> Keys,
) -> Result<Founded> {
    let rate_limit = new.rate_limit_per_minute.unwrap_or(Some(DEFAULT_RATE_LIMIT));
    let settings = Settings {
        name: new.name.map_or_else(|| "Organization".to_owned(), |name| name.0),
        time_zone: new.time_zone.unwrap_or_default(),
        rate_limit_per_minute: rate_limit.map(|limit| limit.0),
    };
    let organization = directory.create(tx, settings)?;
    let (scope, keys) = (organization.scope(tx, Actor::Owner), keys_for(organization.id));
    let agent_id = spend::create_agent(&scope, "First agent".to_owned(), new.policy)?.agent_id;
    credential::issue(&scope, directory, Actor::Owner, &keys.owner)?;
    credential::issue(&scope, directory, Actor::Agent(agent_id), &keys.agent)?;
    credential::issue(&scope, directory, Actor::Merchant, &keys.merchant)?;
    if organization.in_sandbox {
        let (service_id, merchant) = ("svc_demo".into(), "Demo Service".into());
        spend::create_service(
            &scope,
            &Service { service_id, merchant, amount_minor: Amount(500) },
        )?;
    }
    Ok(Founded { organization_id: organization.id, agent_id, keys })
}

async fn create(call: &Call) -> Result<Reply> {
    let new: NewOrganization = call.body()?;
    let currency = new.policy.as_ref().map(|policy| policy.currency.clone()).unwrap_or_default();
    let directory = call.context.directory.clone();
    let founded = call.context.db.write(move |tx| found(tx, &directory, new, Keys::random));
    Ok(warn_of_currency(Answer::created(&founded.await?)?, "policy.currency", &currency).into())
}

async fn get(call: &Call) -> Result<Reply> {
    let organization = &call.credential()?.organization;
    let Settings { name, time_zone, rate_limit_per_minute } = &organization.settings;
    Reply::json(&Profile {
        organization_id: organization.id,
        name,
        time_zone,
        rate_limit_per_minute: *rate_limit_per_minute,
        sandbox: organization.in_sandbox,
        now: organization.clock.now(),
    })
}
