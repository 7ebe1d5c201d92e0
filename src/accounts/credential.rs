//! Credentials: their roles, their rate limit, and how they are issued and revoked.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::Row;
use serde::Serialize;
use utoipa::ToSchema;

use super::{Directory, Organization, Scope, key};
use crate::db::{Page, Tx, Window};
use crate::error::{Code, Error, Result};
use crate::value::id::{self, AgentId, CredentialId, OrganizationId};
use crate::value::{Timestamp, choice};

const MAX_LIVE_CREDENTIALS: usize = 10_000;
const RATE_WINDOW: Duration = Duration::from_secs(60);

choice! {
    Role {
        Admin = "admin",
        Owner = "owner",
        Agent = "agent",
        Merchant = "merchant",
    }
}

/// Who acts, whichever of their keys they hold. Rotating a key changes no actor, and so no
/// fingerprint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Actor {
    Owner,
    Agent(AgentId),
    Merchant,
}

impl Actor {
    pub fn role(self) -> Role {
        match self {
            Self::Owner => Role::Owner,
            Self::Agent(_) => Role::Agent,
            Self::Merchant => Role::Merchant,
        }
    }

    pub fn agent(self) -> Option<AgentId> {
        match self {
            Self::Agent(agent) => Some(agent),
            _ => None,
        }
    }
}

/// A live credential. Its rate window lives here, so there are never more windows than keys.
pub struct Credential {
    id: CredentialId,
    pub organization: Arc<Organization>,
    pub actor: Actor,
    revoked: AtomicBool,
    window: Mutex<RateWindow>,
}

#[derive(Default)]
struct RateWindow {
    /// On the uptime of the organization's clock.
    closes_at: Duration,
    epoch: u64,
    requests: i64,
}

impl Credential {
    pub(super) fn new(id: CredentialId, organization: Arc<Organization>, actor: Actor) -> Self {
        Self { id, organization, actor, revoked: AtomicBool::new(false), window: Mutex::default() }
    }

    pub fn scope<'a>(&'a self, tx: &'a Tx<'a>) -> Scope<'a> {
        self.organization.scope(tx, self.actor)
    }

    /// Asks the transaction, which also knows of a revocation earlier in its own batch.
    pub fn ensure_live(&self, tx: &Tx) -> Result<()> {
        let sql = "SELECT EXISTS (SELECT 1 FROM credentials WHERE id = ? AND revoked_at IS NULL)";
        if tx.value(sql, [self.id])? { Ok(()) } else { Err(Code::Unauthorized.into()) }
    }

    /// Whether its revocation has committed since a request came in with it.
    pub fn is_revoked(&self) -> bool {
        self.revoked.load(SeqCst)
    }

    pub(super) fn mark_revoked(&self) {
        self.revoked.store(true, SeqCst);
        // Wakes the streams that it opened, so that they end.
        self.organization.news.send_replace(());
    }

    /// Counts a request in a window that opens with the first one.
    pub fn admit(&self) -> Result<()> {
        let limit = self.organization.settings.rate_limit_per_minute;
        let Some(limit) = limit.filter(|_| self.actor != Actor::Owner) else { return Ok(()) };
        let epoch = self.organization.epoch();
        let mut window = self.window.lock();
        let now = self.organization.clock.uptime();
        if now >= window.closes_at || epoch != window.epoch {
            *window = RateWindow { closes_at: now + RATE_WINDOW, epoch, requests: 0 };
        }
        if window.requests == limit {
            let wait_seconds = (window.closes_at - now).as_secs_f64().ceil() as i64;
            return Err(Error::from(Code::RateLimited).retry_after(wait_seconds));
        }
        window.requests += 1;
        Ok(())
    }
}

/// A credential, without its key.
#[derive(Serialize, ToSchema)]
#[schema(as = Credential)]
pub struct Record {
    pub credential_id: CredentialId,
    pub role: Role,
    pub agent_id: Option<AgentId>,
    pub created_at: Timestamp,
    pub revoked_at: Option<Timestamp>,
}

impl Record {
    fn read(row: &Row) -> Result<Self> {
        let (credential_id, role, agent_id, created_at, revoked_at) = row.try_into()?;
        Ok(Self { credential_id, role, agent_id, created_at, revoked_at })
    }
}

pub fn issue(
    scope: &Scope,
    directory: &Arc<Directory>,
    actor: Actor,
    api_key: &str,
) -> Result<Record> {
    let live: u32 = scope.value(
        "SELECT count(*) FROM credentials WHERE organization_id = ? AND revoked_at IS NULL",
        [scope.org],
    )?;
    if live as usize >= MAX_LIVE_CREDENTIALS {
        return Err(Error::at_capacity(MAX_LIVE_CREDENTIALS, "live keys in an organization"));
    }
    let (credential_id, hash) = (CredentialId(id::next()), key::hash(api_key));
    let (role, agent_id) = (actor.role(), actor.agent());
    scope.run(
        "INSERT INTO credentials (id, organization_id, role, agent_id, key_hash, created_at)
         VALUES (?, ?, ?, ?, ?, ?)",
        (credential_id, scope.org, role, agent_id, hash, scope.now),
    )?;
    let credential = Credential::new(credential_id, scope.organization.clone(), actor);
    directory.add_credential(scope, hash, credential);
    Ok(Record { credential_id, role, agent_id, created_at: scope.now, revoked_at: None })
}

pub fn find(scope: &Scope, id: CredentialId) -> Result<Record> {
    let found = scope.first(
        "SELECT id, role, agent_id, created_at, revoked_at FROM credentials
         WHERE id = ? AND organization_id = ?",
        (id, scope.org),
        Record::read,
    )?;
    found.ok_or_else(|| Error::not_found("credential"))
}

pub fn list(scope: &Scope, window: Window) -> Result<Page> {
    scope.page(
        "SELECT id, role, agent_id, created_at, revoked_at FROM credentials
         WHERE organization_id = ? AND id < ? ORDER BY id DESC",
        (scope.org, window.below),
        window.limit,
        Record::read,
    )
}

/// Whose an agent's key is, or was.
pub fn agent_with(tx: &Tx, api_key: &str) -> Result<Option<(OrganizationId, AgentId)>> {
    let sql = "SELECT organization_id, agent_id FROM credentials WHERE key_hash = ?";
    tx.first(sql, [key::hash(api_key)], |row| Ok(row.try_into()?))
}

/// The live credentials of one actor.
pub fn held_by(scope: &Scope, actor: Actor) -> Result<Vec<CredentialId>> {
    scope.values(
        "SELECT id FROM credentials
         WHERE organization_id = ? AND role = ? AND agent_id IS ? AND revoked_at IS NULL",
        (scope.org, actor.role(), actor.agent()),
    )
}

pub fn revoke(scope: &Scope, directory: &Arc<Directory>, id: CredentialId) -> Result<()> {
    if held_by(scope, Actor::Owner)? == [id] {
        return Err(Code::LastOwnerKey.into());
    }
    let hashes = scope.values(
        "UPDATE credentials SET revoked_at = ? WHERE id = ? RETURNING key_hash",
        (scope.now, id),
    )?;
    directory.remove_credentials(scope, hashes);
    Ok(())
}
