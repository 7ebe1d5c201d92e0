//! Whose a write is, and how much of the file each tenant's writes have taken.

use std::sync::Arc;

use super::Tx;
use crate::service::Result;

/// One of those who share the file. The writer divides its time equally among them.
pub trait Tenant: Send + Sync {
    fn id(&self) -> i64;

    /// Whether an earlier write left work that was too long for one write. The tenant's later
    /// writes wait until that is done, and other tenants' writes do not.
    fn is_behind(&self) -> bool;

    /// Does one short step of that work.
    fn catch_up(self: Arc<Self>, tx: &Tx) -> Result<()>;

    /// Notes that its writes have taken so many more bytes of the file, or have given some back.
    fn grew(self: Arc<Self>, tx: &Tx, bytes: i64) -> Result<()>;
}

/// `None` stands for semel's own writes, and the admin's.
pub(super) type TenantId = Option<i64>;

pub(super) fn id_of(tenant: Option<&Arc<dyn Tenant>>) -> TenantId {
    tenant.map(|tenant| tenant.id())
}

/// Charges the pages that come into use during a batch to the tenant whose writes are running.
#[derive(Default)]
pub(super) struct Meter {
    tenant: Option<Arc<dyn Tenant>>,
    used_pages: i64,
}

impl Meter {
    pub fn switch_to(&mut self, tx: &Tx, next: Option<&Arc<dyn Tenant>>) -> Result<()> {
        if id_of(next) == id_of(self.tenant.as_ref()) {
            return Ok(());
        }
        tx.flush()?;
        let count = |pragma| tx.value::<i64>(pragma, []);
        let used_pages = count("PRAGMA page_count")? - count("PRAGMA freelist_count")?;
        let before = std::mem::replace(self, Self { tenant: next.cloned(), used_pages });
        match (before.tenant, used_pages - before.used_pages) {
            (None, _) | (_, 0) => Ok(()),
            (Some(tenant), pages) => tenant.grew(tx, pages * count("PRAGMA page_size")?),
        }
    }
}
