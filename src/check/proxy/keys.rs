//! The keys that a proxy knows, with the answers that it replays.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use parking_lot::Mutex;

use super::answer::Answer;
use super::problem::Problem;
use crate::check::history::ProxyError;
use crate::value::Digest;

/// What the stored answers may weigh together. None is ever forgotten to make room, as its next
/// retry would then be forwarded and look like the client's mistake.
const MAX_STORED_MIB: usize = 32;

#[derive(Default)]
pub struct Keys(Mutex<Table>);

#[derive(Default)]
struct Table {
    records: HashMap<Digest, Record>,
    /// By key and fingerprint. A client follows a redirect under the same key, so a redirect must
    /// leave the key free for that next request.
    redirects: HashMap<(Digest, Digest), Answer>,
    bytes: usize,
}

struct Record {
    fingerprint: Digest,
    /// `None` while the first request is in flight.
    answer: Option<Answer>,
}

pub(super) enum Lookup<'a> {
    First(Claim<'a>),
    Replay(Answer),
}

impl Keys {
    pub(super) fn begin(&self, key: Digest, fingerprint: Digest) -> Result<Lookup<'_>, Problem> {
        let mut table = self.0.lock();
        if let Some(redirect) = table.redirects.get(&(key, fingerprint)) {
            return Ok(Lookup::Replay(redirect.clone()));
        }
        match table.records.entry(key) {
            Entry::Vacant(free) => {
                free.insert(Record { fingerprint, answer: None });
                Ok(Lookup::First(Claim { keys: self, key, fingerprint }))
            }
            Entry::Occupied(taken) => match taken.get() {
                first if first.fingerprint != fingerprint => Err(Problem::ReusedKey),
                Record { answer: Some(answer), .. } => Ok(Lookup::Replay(answer.clone())),
                Record { answer: None, .. } => Err(Problem::InFlight),
            },
        }
    }
}

/// The right to forward a key's request. Dropping it unfinished frees the key.
pub(super) struct Claim<'a> {
    keys: &'a Keys,
    key: Digest,
    fingerprint: Digest,
}

impl Claim<'_> {
    pub fn finish(self, answer: Answer) -> Result<(), ProxyError> {
        let mut table = self.keys.0.lock();
        let bytes = table.bytes + size_of::<Record>() + answer.weight();
        if bytes > MAX_STORED_MIB << 20 {
            let problem = format!("took the answers kept for replay past {MAX_STORED_MIB} MiB");
            return Err(ProxyError::Limit(problem));
        }
        table.bytes = bytes;
        if matches!(answer.status, 300..400) && answer.status != 303 {
            table.redirects.insert((self.key, self.fingerprint), answer);
        } else {
            table.records.entry(self.key).and_modify(|record| record.answer = Some(answer));
        }
        Ok(())
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        if let Entry::Occupied(record) = self.keys.0.lock().records.entry(self.key)
            && record.get().answer.is_none()
        {
            record.remove();
        }
    }
}
