//! Things of which the server has only so much, such as memory for bodies, and each organization's
//! share of them.
//!
//! An organization may hold no more than is still free. So one alone can take half, a second can
//! take half of the rest, and there is always some left for the next.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use prometheus_client::metrics::gauge::Gauge;

use crate::service::{Code, Result};
use crate::value::OrganizationId;

/// `None` is the admin.
pub type Holder = Option<OrganizationId>;

pub struct Pool {
    capacity: usize,
    /// What the log says of a refusal.
    shortage: &'static str,
    used: Gauge,
    /// Has only those that hold something.
    held: Mutex<HashMap<Holder, usize>>,
}

/// Goes back to its pool when it is dropped.
pub struct Share {
    pool: Arc<Pool>,
    holder: Holder,
    amount: usize,
}

impl Pool {
    /// `used` is kept at how much of it is taken.
    pub(super) fn new(capacity: usize, shortage: &'static str, used: Gauge) -> Arc<Self> {
        Arc::new(Self { capacity, shortage, used, held: Mutex::default() })
    }

    /// Fails with a 503 if the holder's share has no room for so much more.
    pub fn take(self: &Arc<Self>, holder: Holder, amount: usize) -> Result<Share> {
        let mut share = Share { pool: self.clone(), holder, amount: 0 };
        share.grow_to(amount)?;
        Ok(share)
    }
}

impl Share {
    pub(super) fn amount(&self) -> usize {
        self.amount
    }

    pub(super) fn grow_to(&mut self, amount: usize) -> Result<()> {
        let Pool { capacity, shortage, used, held } = &*self.pool;
        let more = amount.saturating_sub(self.amount);
        if more == 0 {
            return Ok(());
        }
        let mut held = held.lock();
        let own = held.get(&self.holder).unwrap_or(&0) + more;
        if own > capacity.saturating_sub(used.get() as usize + more) {
            let holder = self.holder.map_or("the admin".to_owned(), |id| id.to_string());
            return Err(Code::Unavailable.caused_by(format_args!("{shortage}, for {holder}")));
        }
        held.insert(self.holder, own);
        used.inc_by(more as i64);
        self.amount = amount;
        Ok(())
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        let mut held = self.pool.held.lock();
        self.pool.used.dec_by(self.amount as i64);
        match held.get(&self.holder).map_or(0, |own| own - self.amount) {
            0 => held.remove(&self.holder),
            rest => held.insert(self.holder, rest),
        };
    }
}
