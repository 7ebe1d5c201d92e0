//! The idempotency engine: one mechanism, spoken in two dialects.
//!
//! A keyed request calls [`Attempt::begin`], which replays it, refuses it, or hands it a [`Claim`].
//! The claim travels into the write, where [`Claim::finish`] stores the answer in the same
//! transaction as the effect. So a key is either finished or free, whatever crashes.

mod answer;
mod canonical;
mod claims;
mod dialect;
mod fingerprint;
mod key;
mod keying;
pub mod store;

use std::sync::Arc;

pub use answer::Answer;
pub use claims::Claims;
pub use dialect::{DELIVR, Dialect, QUATTRINO, ReplayMark};
pub use fingerprint::Fingerprint;
pub use key::Key;
pub use keying::{Keying, OPTIONAL_KEY, Present, REVOCATION};
pub use store::Stored;

use super::{Error, Result, Scope};
use crate::value::{OrganizationId, RequestId};

/// One try at a keyed request.
pub struct Attempt {
    pub request: RequestId,
    pub organization: OrganizationId,
    pub epoch: u64,
    pub dialect: &'static Dialect,
    pub key: Key,
    pub fingerprint: Fingerprint,
}

/// Either this request is the first to finish under its key, or another was.
pub enum Resolution<T> {
    First(T),
    Replay(Stored),
}

impl Attempt {
    /// `look` reads the key's stored answer from committed state.
    pub fn begin(
        self,
        claims: &Arc<Claims>,
        look: impl Fn(&Self) -> Result<Option<Stored>>,
    ) -> Result<Resolution<Claim>> {
        // Look before claiming, or simultaneous replays would get in each other's way.
        if let Some(stored) = look(&self)? {
            return Ok(Resolution::Replay(stored));
        }
        let running = match claims.take(&self) {
            Ok(guard) => return Ok(Resolution::First(Claim { attempt: self, _guard: guard })),
            Err(running) => running,
        };
        // The holder may itself be a retry that just missed the first request's commit.
        match look(&self)? {
            Some(stored) => Ok(Resolution::Replay(stored)),
            None if running != self.fingerprint => Err(self.reused()),
            None => Err(self.dialect.in_flight.into()),
        }
    }

    /// The answer that this very request was given before. Another request's is a refusal.
    pub fn stored_answer(&self, scope: &Scope) -> Result<Option<Stored>> {
        match store::find_for(scope, self)? {
            Some(stored) if stored.fingerprint != self.fingerprint => Err(self.reused()),
            found => Ok(found),
        }
    }

    fn reused(&self) -> Error {
        Error::from(self.dialect.reused).with("idempotency_key", self.key.as_str())
    }
}

/// The right to run a key's request. Dropping it frees the key.
pub struct Claim {
    attempt: Attempt,
    _guard: claims::Guard,
}

impl Claim {
    /// The answer, if the key was finished while this request waited for the writer.
    pub fn stored_answer(&self, scope: &Scope) -> Result<Option<Stored>> {
        self.attempt.stored_answer(scope)
    }

    pub fn finish(&self, scope: &Scope, answer: &Answer) -> Result<()> {
        store::insert(scope, &self.attempt, answer)
    }
}
