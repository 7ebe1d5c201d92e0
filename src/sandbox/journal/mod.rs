//! What a sandbox adds to its organizations' journals: a bound on all of them together, notes on
//! their clocks, and the forms in which they are listed.

pub mod shown;
pub mod timelines;

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;
use utoipa::ToSchema;

use crate::check::recorder::Recorder;
use crate::value::{OrganizationId, RequestId, Timestamp};

/// What all journals may weigh together. Past it, the largest gives up half.
const MAX_BYTES: usize = 256 << 20;

const MAX_CLOCK_MOVES: usize = 1000;

#[derive(Default)]
pub struct Journals(Mutex<Weights>);

#[derive(Default)]
struct Weights {
    /// Each journal's recorder, and the bytes that it had when it was last weighed.
    each: HashMap<OrganizationId, (Arc<Recorder>, usize)>,
    total: usize,
}

impl Journals {
    pub fn add(&self, id: OrganizationId, recorder: Arc<Recorder>) {
        self.0.lock().each.insert(id, (recorder, 0));
    }

    pub fn remove(&self, id: OrganizationId) {
        let Weights { each, total } = &mut *self.0.lock();
        *total -= each.remove(&id).map_or(0, |(_, bytes)| bytes);
    }

    /// Is called when an organization's journal has changed.
    pub fn weigh(&self, id: OrganizationId) {
        let Weights { each, total } = &mut *self.0.lock();
        let reweigh = |(recorder, bytes): &mut (Arc<Recorder>, usize), total: &mut usize| {
            *total -= std::mem::replace(bytes, recorder.journal.lock().bytes());
            *total += *bytes;
        };
        each.get_mut(&id).into_iter().for_each(|changed| reweigh(changed, total));
        if *total > MAX_BYTES
            && let Some(largest) = each.values_mut().max_by_key(|(_, bytes)| *bytes)
        {
            largest.0.journal.lock().shrink_to(largest.1 / 2);
            reweigh(largest, total);
        }
    }
}

/// What is shown beside a journal's requests.
#[derive(Default)]
pub struct Notes {
    /// The latest ones, oldest first.
    pub clock_moves: VecDeque<ClockMove>,
    /// When this process started, if the organization is older and so lost a journal then.
    pub restarted_at: Option<Timestamp>,
}

impl Notes {
    pub fn clock_moved(&mut self, clock_move: ClockMove) {
        if self.clock_moves.len() == MAX_CLOCK_MOVES {
            self.clock_moves.pop_front();
        }
        self.clock_moves.push_back(clock_move);
    }
}

#[derive(Serialize, ToSchema)]
pub struct ClockMove {
    /// The request that moved it. Requests' ids sort in the order of their arrival.
    pub request_id: RequestId,
    pub from: Timestamp,
    pub to: Timestamp,
}
