//! What agents and merchants sent, and what became of it. Entries are filled in as their requests
//! go along, so one that is parked is already here.

mod entry;
mod shown;

use std::collections::VecDeque;

pub use entry::{Delivery, Entry, Firing, Handling, Moment, Request};
pub use shown::{Listing, differing_fields};

use crate::value::id::RequestId;

const MAX_BYTES: usize = 16 << 20;

#[derive(Clone, Default)]
pub struct Journal {
    /// In the order of arrival.
    entries: VecDeque<Entry>,
    bytes: usize,
    pub dropped: u64,
    /// Counts what the owner has changed, the clock included. A refused request may fairly be
    /// tried again after that.
    pub(super) owner_changes: u64,
}

impl Journal {
    pub fn entries(&self) -> impl DoubleEndedIterator<Item = &Entry> + Clone {
        self.entries.iter()
    }

    /// A copy to read at leisure, which knows of the clients that have hung up by now.
    pub fn snapshot(&self) -> Self {
        let mut copy = self.clone();
        copy.entries.iter_mut().for_each(Entry::notice_hang_up);
        copy
    }

    /// Takes it that the client has read none of the answers so far, as after a crash.
    pub fn mark_all_unread(&mut self) {
        self.entries.iter_mut().for_each(|entry| entry.delivery = Delivery::Unread);
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn open(&mut self, entry: Entry) {
        self.bytes += entry.weight();
        self.entries.push_back(entry);
        self.shrink_to(MAX_BYTES);
    }

    /// A running request is among the newest, unless it has been dropped or reset away.
    pub(super) fn entry(&mut self, id: RequestId) -> Option<&mut Entry> {
        self.entries.iter_mut().rev().find(|entry| entry.request.id == id)
    }

    pub(super) fn shrink_to(&mut self, bytes: usize) {
        while self.bytes > bytes
            && let Some(oldest) = self.entries.pop_front()
        {
            self.bytes -= oldest.weight();
            self.dropped += 1;
        }
    }
}
