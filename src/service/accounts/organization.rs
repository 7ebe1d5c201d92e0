//! An organization as it is held in memory, and a transaction on its behalf.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering::SeqCst};

use parking_lot::{Mutex, RwLock};
use rusqlite::Row;

use super::news::News;
use super::{Actor, Caller};
use crate::service::db::{RowKey, from_row, insert, update};
use crate::service::{Code, Error, Result, Tx};
use crate::value::clock::{Clock, Reading};
use crate::value::{OrganizationId, Timestamp, Zone};

/// What the admin can change.
#[derive(Clone, PartialEq)]
pub struct Settings {
    pub name: String,
    pub rate_limit_per_minute: Option<i64>,
    pub storage_quota_bytes: Option<i64>,
    /// While it is suspended, its keys are refused and its webhooks are not sent.
    pub suspended_at: Option<Timestamp>,
}

impl Settings {
    fn read(row: &Row) -> Result<Self> {
        Ok(from_row!(row, Self { name, rate_limit_per_minute, storage_quota_bytes, suspended_at }))
    }
}

/// Does one short step of a long piece of work, and says whether more remains.
pub type Step = fn(&Scope) -> Result<bool>;

pub struct Organization {
    pub id: OrganizationId,
    pub settings: RwLock<Settings>,
    pub time_zone: Zone,
    pub in_sandbox: bool,
    pub clock: Clock,
    pub news: Arc<News>,
    /// Held by the one scan that runs for it, so that its others wait and nobody else's do.
    pub scan_turn: Arc<tokio::sync::Mutex<()>>,
    pub(super) storage_used_bytes: AtomicI64,
    pub(super) unfinished: Mutex<Option<Step>>,
    pub(super) is_removed: AtomicBool,
    epoch: AtomicU64,
    /// The second, since 1970, at which [`Scope::keep_time`] last stored the clock.
    kept_second: AtomicI64,
}

impl Organization {
    pub(super) fn insert(
        tx: &Tx,
        id: OrganizationId,
        settings: &Settings,
        time_zone: &Zone,
    ) -> Result<()> {
        let Settings { name, rate_limit_per_minute, storage_quota_bytes, .. } = settings;
        insert! { tx, "organizations",
            id: id, name, time_zone: time_zone.name(), rate_limit_per_minute, storage_quota_bytes,
            clock_floor: Timestamp::wall()
        }
    }

    pub(super) fn load(tx: &Tx, id: OrganizationId, in_sandbox: bool) -> Result<Self> {
        let sql = "SELECT * FROM organizations WHERE id = ?";
        Ok(tx.first(sql, [id], |row| Self::read(row, in_sandbox))?.ok_or(Code::Internal)?)
    }

    /// Those that are whole.
    pub(super) fn load_all(tx: &Tx, in_sandbox: bool) -> Result<Vec<Self>> {
        tx.all("SELECT * FROM organizations WHERE stage IS NULL", [], |row| {
            Self::read(row, in_sandbox)
        })
    }

    fn read(row: &Row, in_sandbox: bool) -> Result<Self> {
        let zone: String = row.get("time_zone")?;
        Ok(Self {
            id: row.get("id")?,
            settings: RwLock::new(Settings::read(row)?),
            time_zone: Zone::named(&zone)
                .ok_or_else(|| Code::Internal.caused_by(format!("unknown time zone {zone}")))?,
            in_sandbox,
            clock: Clock::resume(Reading {
                now: row.get("clock_floor")?,
                offset_ms: row.get("clock_offset_ms")?,
                frozen: row.get("clock_frozen")?,
            }),
            news: Arc::default(),
            scan_turn: Arc::default(),
            storage_used_bytes: AtomicI64::new(row.get("storage_used_bytes")?),
            unfinished: Mutex::default(),
            is_removed: false.into(),
            epoch: 0.into(),
            kept_second: 0.into(),
        })
    }

    pub fn is_suspended(&self) -> bool {
        self.settings.read().suspended_at.is_some()
    }

    /// How often the organization has been reset. A request belongs to the epoch it arrived in,
    /// and cannot write in a later one.
    pub fn epoch(&self) -> u64 {
        self.epoch.load(SeqCst)
    }

    pub fn begin_epoch(&self) {
        self.epoch.fetch_add(1, SeqCst);
    }

    /// Reads the clock, once, for all that happens in the scope.
    pub fn scope<'a>(self: &'a Arc<Self>, tx: &'a Tx<'a>, actor: Actor) -> Scope<'a> {
        Scope { tx, organization: self, org: self.id, actor, caller: None, now: self.clock.now() }
    }
}

/// A transaction, with whose books it is on, who is acting, and when.
#[derive(derive_more::Deref)]
pub struct Scope<'a> {
    #[deref(forward)]
    tx: &'a Tx<'a>,
    pub organization: &'a Arc<Organization>,
    pub org: OrganizationId,
    pub actor: Actor,
    /// The key that events and rulings name. `None` for what time or semel itself does.
    pub caller: Option<&'a Caller>,
    pub now: Timestamp,
}

impl<'a> Scope<'a> {
    /// The same transaction and moment, with another's view.
    pub fn acting_as(&self, actor: Actor) -> Self {
        Self { actor, ..*self }
    }

    pub fn called_by(&self, caller: Option<&'a Caller>) -> Self {
        Self { caller, ..*self }
    }

    /// Names one of the organization's rows in the writer's cache.
    pub fn row(&self, id: i64, text: impl Into<String>) -> RowKey {
        (self.org.0, id, text.into())
    }

    /// The settings in the file, which an earlier write of this batch may have changed.
    pub fn stored_settings(&self) -> Result<Settings> {
        let sql = "SELECT * FROM organizations WHERE id = ? AND stage IS NULL";
        self.first(sql, [self.org], Settings::read)?.ok_or_else(|| Error::not_found("organization"))
    }

    pub fn save_settings(&self, settings: Settings) -> Result<()> {
        let Settings { name, rate_limit_per_minute, storage_quota_bytes, suspended_at } = &settings;
        update! { self, "organizations",
            id: self.org, name, rate_limit_per_minute, storage_quota_bytes, suspended_at
        }?;
        let organization = self.organization.clone();
        self.on_commit(move || {
            *organization.settings.write() = settings;
            organization.news.wake_all();
        });
        // The cache may say that its keys can write.
        self.flush()
    }

    /// Stores the clock once a second. Every period begins on a whole second, so a restart with
    /// the machine's clock set back cannot return to a period that the books have left.
    pub fn keep_time(&self) -> Result<()> {
        let second = self.now.seconds();
        if self.organization.kept_second.load(SeqCst) == second {
            return Ok(());
        }
        let organization = self.organization.clone();
        self.on_commit(move || organization.kept_second.store(second, SeqCst));
        self.save_clock()
    }

    /// Stores the clock, so that after a restart it reads no earlier than it does now.
    pub fn save_clock(&self) -> Result<()> {
        let clock = self.organization.clock.read();
        update! { self, "organizations",
            id: self.org, clock_floor: clock.now, clock_offset_ms: clock.offset_ms,
            clock_frozen: clock.frozen
        }
    }
}
