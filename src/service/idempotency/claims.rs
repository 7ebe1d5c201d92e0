//! The keys whose first request is still running.
//!
//! Claims exist only to give the in-flight 409; the table's unique key is what makes a write
//! happen once. They live in memory, so a crash frees them all, and there are never more of them
//! than running requests.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Attempt, Fingerprint};
use crate::value::OrganizationId;

type Slot = (OrganizationId, u64, &'static str, Arc<str>);

#[derive(Default)]
pub struct Claims(Mutex<HashMap<Slot, Fingerprint>>);

/// Frees its key when it is dropped.
pub(super) struct Guard {
    claims: Arc<Claims>,
    slot: Slot,
}

impl Claims {
    /// Claims the attempt's key, or gives the fingerprint of the request that has it.
    pub(super) fn take(self: &Arc<Self>, attempt: &Attempt) -> Result<Guard, Fingerprint> {
        let slot =
            (attempt.organization, attempt.epoch, attempt.dialect.tag, attempt.key.text.clone());
        match self.0.lock().entry(slot.clone()) {
            Entry::Occupied(running) => Err(*running.get()),
            Entry::Vacant(free) => {
                free.insert(attempt.fingerprint);
                Ok(Guard { claims: self.clone(), slot })
            }
        }
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        self.claims.0.lock().remove(&self.slot);
    }
}
