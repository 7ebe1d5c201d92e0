//! The keys that an organization's proxies know, with the answers that they replay.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use parking_lot::Mutex;

use super::client::Answer;
use super::is_done;
use crate::error::Result;
use crate::history::Obstacle;
use crate::idempotency::Dialect;

/// What the stored answers may weigh together. None is ever forgotten to make room, as its next
/// retry would then be forwarded and look like the client's mistake.
const MAX_STORED_MIB: usize = 32;

#[derive(Default)]
pub struct Keys(Mutex<Table>);

#[derive(Default)]
struct Table {
    records: HashMap<u64, Record>,
    /// By key and fingerprint. A client follows a redirect under the same key, so a redirect must
    /// leave the key free for that next request.
    redirects: HashMap<(u64, u64), Answer>,
    bytes: usize,
}

struct Record {
    fingerprint: u64,
    /// `None` while the first request is in flight.
    answer: Option<Answer>,
}

pub(super) enum Turn<'a> {
    First(Claim<'a>),
    Replay(Answer),
}

impl Keys {
    pub(super) fn begin(&self, key: u64, fingerprint: u64, dialect: &Dialect) -> Result<Turn<'_>> {
        let mut table = self.0.lock();
        if let Some(redirect) = table.redirects.get(&(key, fingerprint)) {
            return Ok(Turn::Replay(redirect.clone()));
        }
        match table.records.entry(key) {
            Entry::Vacant(free) => {
                free.insert(Record { fingerprint, answer: None });
                Ok(Turn::First(Claim { keys: self, key, fingerprint }))
            }
            Entry::Occupied(taken) => match taken.get() {
                first if first.fingerprint != fingerprint => Err(dialect.reused.into()),
                Record { answer: Some(answer), .. } => Ok(Turn::Replay(answer.clone())),
                Record { answer: None, .. } => Err(dialect.in_flight.into()),
            },
        }
    }
}

/// The right to forward a key's request. Dropping it unfinished frees the key.
pub(super) struct Claim<'a> {
    keys: &'a Keys,
    key: u64,
    fingerprint: u64,
}

impl Claim<'_> {
    pub fn finish(self, answer: Answer) -> Result<(), Obstacle> {
        let mut table = self.keys.0.lock();
        let bytes = table.bytes + size_of::<Record>() + answer.weight();
        if bytes > MAX_STORED_MIB << 20 {
            let problem = format!("took the answers kept for replay past {MAX_STORED_MIB} MiB");
            return Err(Obstacle::Limit(problem));
        }
        table.bytes = bytes;
        if answer.status < 400 && !is_done(answer.status) {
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
