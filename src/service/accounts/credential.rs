//! A credential: its record, and what is held in memory while it is live, such as its rate limit.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::Row;
use serde::Serialize;
use tokio_util::sync::CancellationToken;
use utoipa::ToSchema;

use super::key::KeyHash;
use super::{Actor, Caller, Organization, Role, Scope};
use crate::service::db::from_row;
use crate::service::{Code, Error, Result, Tx};
use crate::value::{AgentId, CredentialId, OrganizationId, Timestamp, id};

const RATE_WINDOW: Duration = Duration::from_secs(60);
const MINUTE_MS: i64 = 60_000;

/// A credential, without its key.
#[derive(Serialize, ToSchema)]
#[schema(as = Credential)]
pub struct Record {
    pub credential_id: CredentialId,
    pub role: Role,
    pub name: Option<String>,
    pub agent_id: Option<AgentId>,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    /// The start of the minute in which it was last used.
    pub last_used_at: Option<Timestamp>,
    pub revoked_at: Option<Timestamp>,
}

impl Record {
    pub fn new(actor: Actor, now: Timestamp) -> Self {
        Self {
            credential_id: CredentialId(id::next()),
            role: actor.role(),
            name: None,
            agent_id: actor.agent(),
            created_at: now,
            expires_at: None,
            last_used_at: None,
            revoked_at: None,
        }
    }

    /// An organization's keys that are not revoked, each with its hash.
    pub fn live(tx: &Tx, organization: OrganizationId) -> Result<Vec<(Self, KeyHash)>> {
        let sql = "SELECT * FROM credentials WHERE organization_id = ? AND revoked_at IS NULL";
        tx.all(sql, [organization], |row| Ok((Self::read(row)?, row.get("key_hash")?)))
    }

    pub(super) fn read(row: &Row) -> Result<Self> {
        Ok(from_row!(row, Self {
            role, name, agent_id, created_at, expires_at, last_used_at, revoked_at;
            credential_id: row.get("id")?
        }))
    }
}

/// Its rate window lives here, so there are never more windows than keys.
pub struct Credential {
    pub id: CredentialId,
    pub organization: Arc<Organization>,
    pub actor: Actor,
    pub caller: Caller,
    expires_at: Option<Timestamp>,
    pub revoked: CancellationToken,
    /// The minute, since 1970, in which this process last saw it.
    used_minute: AtomicI64,
    window: Mutex<RateWindow>,
}

/// Why the file does not let a key write, if it does not.
#[derive(Clone)]
struct Barred(Option<Code>);

#[derive(Default)]
struct RateWindow {
    /// On the uptime of the organization's clock.
    closes_at: Duration,
    epoch: u64,
    requests: i64,
}

impl Credential {
    pub(super) fn new(record: &Record, organization: Arc<Organization>) -> Result<Self> {
        let Record { credential_id: id, role, agent_id, expires_at, .. } = *record;
        Ok(Self {
            id,
            organization,
            actor: Actor::of(role, agent_id).ok_or(Code::Internal)?,
            caller: Caller { credential_id: Some(id), role, name: record.name.clone() },
            expires_at,
            revoked: CancellationToken::new(),
            used_minute: AtomicI64::new(0),
            window: Mutex::default(),
        })
    }

    pub fn scope<'a>(&'a self, tx: &'a Tx<'a>) -> Scope<'a> {
        self.organization.scope(tx, self.actor).called_by(Some(&self.caller))
    }

    /// Asks the transaction, which also knows of a revocation or a suspension earlier in its own
    /// batch.
    pub fn ensure_live(&self, scope: &Scope) -> Result<()> {
        self.ensure_unexpired(scope.now)?;
        let Barred(why) = scope.cached(scope.row(self.id.0, ""), || {
            let sql = "SELECT suspended_at IS NOT NULL
                       FROM credentials c JOIN organizations o ON o.id = organization_id
                       WHERE c.id = ? AND revoked_at IS NULL";
            Ok(Barred(match scope.first(sql, [self.id], |row| Ok(row.get(0)?))? {
                Some(is_suspended) => bool::then_some(is_suspended, Code::OrganizationSuspended),
                None => Some(Code::Unauthorized),
            }))
        })?;
        why.map_or(Ok(()), |code| Err(code.into()))
    }

    pub(super) fn ensure_unexpired(&self, now: Timestamp) -> Result<()> {
        match self.expires_at.filter(|end| *end <= now) {
            Some(end) => Err(Code::Unauthorized.because(format!("This API key expired at {end}."))),
            None => Ok(()),
        }
    }

    /// Whether it has stopped working since a request came in with it.
    pub fn has_ended(&self) -> bool {
        self.revoked.is_cancelled()
            || self.organization.is_suspended()
            || self.expires_at.is_some_and(|end| end <= self.organization.clock.now())
    }

    /// Gives the start of the minute, if this is the key's first use in it.
    pub(super) fn mark_used(&self, now: Timestamp) -> Option<Timestamp> {
        let minute = now.0 / MINUTE_MS;
        (self.used_minute.swap(minute, Relaxed) != minute).then_some(Timestamp(minute * MINUTE_MS))
    }

    /// Counts a request in a window that opens with the first one.
    pub fn admit(&self) -> Result<()> {
        if self.organization.is_suspended() {
            return Err(Code::OrganizationSuspended.into());
        }
        let limit = self.organization.settings.read().rate_limit_per_minute;
        let Some(limit) = limit.filter(|_| !self.actor.is_staff()) else { return Ok(()) };
        let epoch = self.organization.epoch();
        let mut window = self.window.lock();
        let now = self.organization.clock.uptime();
        if now >= window.closes_at || epoch != window.epoch {
            *window = RateWindow { closes_at: now + RATE_WINDOW, epoch, requests: 0 };
        }
        if window.requests >= limit {
            let wait_seconds = (window.closes_at - now).as_secs_f64().ceil() as i64;
            return Err(Error::from(Code::RateLimited).retry_after(wait_seconds));
        }
        window.requests += 1;
        Ok(())
    }
}
