//! An organization as the writer sees it: its turns, its storage, and work that it has left over.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use super::organization::Step;
use super::{Actor, Organization, Scope};
use crate::service::db::{Db, Receipt, Tenant};
use crate::service::{Code, Error, Priority, Result, Tx};

impl Organization {
    /// Queues a write that no key asked for.
    pub fn write<T: Send + 'static>(
        self: &Arc<Self>,
        db: &Db,
        work: impl FnOnce(&Scope) -> Result<T> + Send + 'static,
    ) -> Receipt<T> {
        let organization = self.clone();
        db.write_for(self.clone(), move |tx| match organization.is_removed.load(SeqCst) {
            true => Err(Error::not_found("organization")),
            false => work(&organization.scope(tx, Actor::Owner)),
        })
    }

    /// From now on, no sweep or webhook that was under way can write a row for it.
    pub(super) fn mark_removed(&self) {
        self.is_removed.store(true, SeqCst);
        *self.unfinished.lock() = None;
    }

    /// Has the writer repeat `step` until it is done, before any other write of this organization.
    /// The work must be noted in the file too, so that it can be taken up again after a restart.
    pub fn finish_first(&self, step: Step) {
        *self.unfinished.lock() = Some(step);
    }

    pub fn storage_used_bytes(&self) -> i64 {
        self.storage_used_bytes.load(SeqCst)
    }

    fn ensure_within_quota(&self) -> Result<()> {
        let used_bytes = self.storage_used_bytes();
        match self.settings.read().storage_quota_bytes {
            Some(quota_bytes) if used_bytes >= quota_bytes => {
                Err(Error::from(Code::StorageQuotaReached)
                    .with("storage_quota_bytes", quota_bytes)
                    .with("storage_used_bytes", used_bytes))
            }
            _ => Ok(()),
        }
    }
}

impl Scope<'_> {
    /// Whether the quota and the disk leave room for a write of this priority.
    pub fn ensure_room(&self, priority: Priority) -> Result<()> {
        if priority == Priority::Usual {
            self.organization.ensure_within_quota()?;
        }
        self.ensure_disk_has_room(priority)
    }
}

impl Tenant for Organization {
    fn id(&self) -> i64 {
        self.id.0
    }

    fn is_behind(&self) -> bool {
        self.unfinished.lock().is_some()
    }

    fn catch_up(self: Arc<Self>, tx: &Tx) -> Result<()> {
        let Some(step) = *self.unfinished.lock() else { return Ok(()) };
        if !step(&self.scope(tx, Actor::Owner))? {
            tx.on_commit(move || *self.unfinished.lock() = None);
        }
        Ok(())
    }

    fn grew(self: Arc<Self>, tx: &Tx, bytes: i64) -> Result<()> {
        tx.run(
            "UPDATE organizations SET storage_used_bytes = max(storage_used_bytes + ?, 0)
             WHERE id = ?",
            (bytes, self.id),
        )?;
        tx.on_commit(move || {
            self.storage_used_bytes.store((self.storage_used_bytes() + bytes).max(0), SeqCst);
        });
        Ok(())
    }
}
