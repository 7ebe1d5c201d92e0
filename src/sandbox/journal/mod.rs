//! An organization's history as it is being written, within a bound. A record is filled in as its
//! request goes along, so a request that is parked is already here.

pub mod shown;
pub mod timelines;

use std::collections::VecDeque;
use std::sync::Arc;

use serde::Serialize;
use utoipa::ToSchema;

use crate::history::{
    Delivery, Exchange, Handling, History, InjectedFault, Moment, Obstacle, Request,
};
use crate::http::Connection;
use crate::value::Timestamp;
use crate::value::id::RequestId;

const MAX_BYTES: usize = 16 << 20;
const MAX_CLOCK_MOVES: usize = 1000;

#[derive(Default)]
pub struct Journal {
    /// In the order of arrival.
    entries: VecDeque<Entry>,
    bytes: usize,
    dropped: u64,
    /// Counts what the owner has changed, the clock included.
    pub(super) owner_changes: u64,
    restarts: u64,
    /// Counts the verdicts that have been read.
    pub(super) verdicts: u64,
    /// Whether a proxy has been sent a credential that looks live.
    pub saw_live_credential: bool,
    /// The latest ones, oldest first.
    pub(super) clock_moves: VecDeque<ClockMove>,
    /// When this process started, if the organization is older and so lost a journal then.
    pub(super) restarted_at: Option<Timestamp>,
}

#[derive(Serialize, ToSchema)]
pub struct ClockMove {
    /// The request that moved it. Requests' ids sort in the order of their arrival.
    pub request_id: RequestId,
    pub from: Timestamp,
    pub to: Timestamp,
}

struct Entry {
    exchange: Exchange,
    /// Kept until the answer leaves, to see whether the client has hung up.
    connection: Connection,
}

impl Journal {
    /// A copy to read at leisure, which knows of the clients that have hung up by now.
    pub fn history(&self) -> History {
        let exchanges = self.entries.iter().map(|Entry { exchange, connection }| {
            let has_hung_up = exchange.delivery == Delivery::Pending && connection.is_dead();
            let delivery = if has_hung_up { Delivery::HungUp } else { exchange.delivery };
            Exchange { delivery, ..exchange.clone() }
        });
        History { exchanges: exchanges.collect(), dropped: self.dropped }
    }

    pub fn has_running_writes(&self) -> bool {
        let mut exchanges = self.entries.iter().map(|entry| &entry.exchange);
        exchanges.any(|exchange| exchange.ended.is_none() && exchange.request.is_write())
    }

    /// Notes that the client is about to be killed, and so will not read what it waits for.
    pub fn mark_unread(&mut self) {
        for Entry { exchange, connection } in &mut self.entries {
            if exchange.delivery == Delivery::Pending && !connection.is_dead() {
                exchange.delivery = Delivery::Unread;
            }
        }
    }

    /// Notes that the requests from here on come from a new process.
    pub fn mark_restart(&mut self) {
        self.restarts += 1;
    }

    pub(super) fn clock_moved(&mut self, clock_move: ClockMove) {
        if self.clock_moves.len() == MAX_CLOCK_MOVES {
            self.clock_moves.pop_front();
        }
        self.clock_moves.push_back(clock_move);
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn open(&mut self, request: Arc<Request>, connection: Connection) {
        let exchange = Exchange {
            request,
            owner_changes: self.owner_changes,
            restarts: self.restarts,
            verdicts: self.verdicts,
            fault: None,
            handling: None,
            delivery: Delivery::Pending,
            ended: None,
        };
        self.bytes += request_weight(&exchange.request);
        self.entries.push_back(Entry { exchange, connection });
        self.shrink_to(MAX_BYTES);
    }

    pub(super) fn faulted(&mut self, id: RequestId, fault: InjectedFault) {
        if let Some(entry) = self.entry(id) {
            entry.exchange.fault = Some(fault);
        }
    }

    pub(super) fn handled(&mut self, id: RequestId, handling: Handling) {
        self.saw_live_credential |= matches!(handling.obstacle, Some(Obstacle::LiveCredential));
        let weight = handling_weight(&handling);
        if let Some(entry) = self.entry(id) {
            entry.exchange.handling = Some(Arc::new(handling));
            self.bytes += weight;
        }
    }

    pub(super) fn ended(&mut self, id: RequestId, delivery: Delivery, moment: Moment) {
        if let Some(entry) = self.entry(id) {
            if entry.exchange.delivery == Delivery::Pending {
                entry.exchange.delivery = delivery;
            }
            entry.exchange.ended = Some(moment);
            entry.connection = Connection::default();
        }
    }

    /// A running request is among the newest, unless it has been dropped or reset away.
    fn entry(&mut self, id: RequestId) -> Option<&mut Entry> {
        self.entries.iter_mut().rev().find(|entry| entry.exchange.request.id == id)
    }

    pub(super) fn shrink_to(&mut self, bytes: usize) {
        while self.bytes > bytes
            && let Some(Entry { exchange, .. }) = self.entries.pop_front()
        {
            self.bytes -= request_weight(&exchange.request);
            self.bytes -= exchange.handling.as_deref().map_or(0, handling_weight);
            self.dropped += 1;
        }
    }
}

fn request_weight(request: &Request) -> usize {
    let Request { path, route, body, compared, payment, .. } = request;
    let key = request.key_text();
    let texts =
        [Some(&**path), Some(route), key, body.as_deref(), compared.as_deref(), payment.as_deref()];
    size_of::<Entry>()
        + size_of::<Request>()
        + texts.into_iter().flatten().map(str::len).sum::<usize>()
}

fn handling_weight(handling: &Handling) -> usize {
    let ids = handling.ids.iter().map(|id| size_of::<String>() + id.len());
    size_of::<Handling>() + ids.sum::<usize>()
}
