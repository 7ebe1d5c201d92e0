//! The tokens that answers have handed out, each with the credentials that asked for it.

use std::collections::{BTreeSet, VecDeque};

use parking_lot::Mutex;

use crate::value::{Digest, digest};

/// The token that was used longest ago makes way.
const MAX_TOKENS: usize = 4096;

/// The lasting credentials behind a request, such as its API key.
pub type Credentials = BTreeSet<Digest>;

#[derive(Default)]
pub struct Tokens(Mutex<VecDeque<(Digest, Credentials)>>);

impl Tokens {
    pub fn hand_out(&self, token: &str, owner: &Credentials) {
        let (token, mut known) = (digest(token), self.0.lock());
        if known.iter().all(|(other, _)| *other != token) {
            known.truncate(MAX_TOKENS - 1);
            known.push_front((token, owner.clone()));
        }
    }

    /// `None` if no answer has handed it out.
    pub fn owner_of(&self, token: &str) -> Option<Credentials> {
        let (token, mut known) = (digest(token), self.0.lock());
        let at = known.iter().position(|(other, _)| *other == token)?;
        let used = known.remove(at)?;
        known.push_front(used.clone());
        Some(used.1)
    }
}
