//! The routes for issuing and revoking an organization's keys.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::organizations::as_admin;
use crate::service::accounts::Role::{Admin, Owner};
use crate::service::accounts::{Record, key, records};
use crate::service::events::log;
use crate::service::idempotency::{OPTIONAL_KEY, REVOCATION};
use crate::service::{
    Actor, Answer, Audience, Call, Code, Directory, Error, EventType, Priority, Reply, Result,
    Role, Route, Scope, input, spend,
};
use crate::value::{CredentialId, Name, Timestamp, text};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewCredential {
    /// Any but `admin` and `metrics`.
    role: Role,
    /// With the role `agent` only.
    agent_id: Option<Name>,
    /// Who holds it, as events and rulings will show. An approver's key needs one, and an agent's
    /// has its agent's by default.
    name: Option<Name>,
    expires_at: Option<Timestamp>,
}

impl NewCredential {
    fn actor(&self) -> Result<Actor> {
        match (self.role, &self.agent_id) {
            (Role::Agent, Some(agent)) => input::id(agent).map(Actor::Agent),
            (Role::Agent, None) => Err(Error::invalid("agent_id", "is required for an agent")),
            (_, Some(_)) => Err(Error::invalid("agent_id", "goes with the role agent only")),
            (role, None) => Actor::of(role, None).ok_or_else(|| {
                Error::invalid("role", "must be owner, approver, viewer, agent or merchant")
            }),
        }
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewOwnerKey {
    /// Who holds it, as events and rulings will show.
    name: Option<Name>,
    expires_at: Option<Timestamp>,
}

#[derive(Serialize, ToSchema)]
struct CredentialWithKey {
    #[serde(flatten)]
    credential: Record,
    /// Shown once; a replay lacks it.
    #[serde(skip_serializing_if = "Option::is_none")]
    api_key: Option<String>,
}

pub fn routes() -> [Route; 4] {
    [
        Route::new("POST /admin/organizations/{id}/credentials", &[Admin], issue_as_admin)
            .named("issue_owner_key", "Issue an owner key")
            .explained("For a team whose only owner has left. Its event log records it.")
            .takes::<NewOwnerKey>(r#"{"name": "New owner"}"#)
            .answers::<CredentialWithKey>(201)
            .refuses(&[Code::CapacityReached]),
        Route::new("POST /api/v1/credentials", &[Owner], issue)
            .named("issue_key", "Issue a key")
            .priority(Priority::Correction)
            .explained("A retry under an agent's new key replays what its old key began.")
            .keyed(&OPTIONAL_KEY)
            .takes::<NewCredential>(r#"{"role": "approver", "name": "Finance lead"}"#)
            .answers::<CredentialWithKey>(201)
            .refuses(&[Code::NotFound, Code::AgentRevoked, Code::CapacityReached]),
        Route::new("GET /api/v1/credentials", &[Owner], list)
            .named("list_keys", "List keys")
            .pages::<Record>(),
        Route::new("DELETE /api/v1/credentials/{id}", &[Owner], revoke)
            .named("revoke_key", "Revoke a key")
            .priority(Priority::Ending)
            .keyed(&REVOCATION)
            .answers::<Record>(200)
            .refuses(&[Code::LastOwnerKey]),
    ]
}

async fn issue(call: &Call) -> Result<Reply> {
    let (new, directory) = (call.body()?, call.context.directory.clone());
    call.write(move |scope| issue_key(scope, &directory, new)).await
}

async fn issue_as_admin(call: &Call) -> Result<Reply> {
    let (NewOwnerKey { name, expires_at }, directory) =
        (call.body()?, call.context.directory.clone());
    let new = NewCredential { role: Owner, agent_id: None, name, expires_at };
    as_admin(call, move |scope| issue_key(scope, &directory, new)).await
}

fn issue_key(scope: &Scope, directory: &Arc<Directory>, new: NewCredential) -> Result<Answer> {
    let actor = new.actor()?;
    if new.name.as_deref().is_some_and(text::is_blank) {
        return Err(Error::invalid("name", "must not be blank"));
    }
    if new.name.is_none() && actor == Actor::Approver {
        return Err(Error::invalid("name", "is required, since approvers are told apart by it"));
    }
    if new.expires_at.is_some_and(|end| end <= scope.now) {
        return Err(Error::invalid("expires_at", format_args!("must be after {}", scope.now)));
    }
    let agent = actor.agent().map(|agent| spend::ensure_live_agent(scope, agent)).transpose()?;
    let name = new.name.map(|name| name.0).or(agent.map(|agent| agent.name));
    let credential = Record { name, expires_at: new.expires_at, ..Record::new(actor, scope.now) };
    let api_key = key::for_organization(scope.org);
    records::issue(scope, directory, &credential, key::hash(&api_key))?;
    announce(scope, EventType::CredentialCreated, &credential)?;
    let answer = Answer::created(&CredentialWithKey { credential, api_key: None })?;
    Ok(answer.with_secret("api_key", api_key))
}

async fn list(call: &Call) -> Result<Reply> {
    let directory = call.context.directory.clone();
    call.page(move |scope, window| records::list(scope, &directory, window)).await
}

async fn revoke(call: &Call) -> Result<Reply> {
    let (id, directory) = (call.path_id()?, call.context.directory.clone());
    call.bodiless()?;
    call.write(move |scope| Answer::ok(&revoke_key(scope, &directory, id)?)).await
}

pub(super) fn revoke_key(
    scope: &Scope,
    directory: &Arc<Directory>,
    id: CredentialId,
) -> Result<Record> {
    let mut record = records::find(scope, directory, id)?;
    if record.revoked_at.is_none() {
        records::revoke(scope, directory, id)?;
        record.revoked_at = Some(scope.now);
        announce(scope, EventType::CredentialRevoked, &record)?;
    }
    Ok(record)
}

pub(super) fn announce(scope: &Scope, event: EventType, record: &Record) -> Result<()> {
    log::append(scope, event, record.credential_id.0, Audience::Nobody, record).map(drop)
}
