//! When each key was last used. A request notes that in memory, and a sweep stores it, so that no
//! request pays for a write.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::service::{Result, Tx};
use crate::value::{CredentialId, Timestamp};

const USES_PER_STEP: usize = 500;

/// The uses that are not stored yet: at most one for each key.
#[derive(Default)]
pub struct LastUses(Mutex<HashMap<CredentialId, Timestamp>>);

impl LastUses {
    pub(super) fn note(&self, id: CredentialId, used_at: Timestamp) {
        self.0.lock().insert(id, used_at);
    }

    pub(super) fn of(&self, id: CredentialId) -> Option<Timestamp> {
        self.0.lock().get(&id).copied()
    }

    /// How many calls of [`Self::store_some`] it takes to store them all.
    pub fn steps(&self) -> usize {
        self.0.lock().len().div_ceil(USES_PER_STEP)
    }

    pub fn store_some(self: &Arc<Self>, tx: &Tx) -> Result<()> {
        let some =
            Vec::from_iter(self.0.lock().iter().take(USES_PER_STEP).map(|(&id, &at)| (id, at)));
        for (id, used_at) in &some {
            tx.run("UPDATE credentials SET last_used_at = ? WHERE id = ?", (used_at, id))?;
        }
        let uses = self.clone();
        tx.on_commit(move || {
            let mut unstored = uses.0.lock();
            for (id, used_at) in some {
                if unstored.get(&id) == Some(&used_at) {
                    unstored.remove(&id);
                }
            }
        });
        Ok(())
    }
}
