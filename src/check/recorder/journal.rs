//! A history as it is being written, within a bound. A record is filled in as its
//! request goes along, so a request that is parked is already here.

use std::collections::VecDeque;
use std::sync::Arc;

use super::connection::Connection;
use crate::check::history::{Delivery, Handling, InjectedFault, Moment, ProxyError};
use crate::check::{Exchange, History, Request};
use crate::value::RequestId;

const MAX_BYTES: usize = 16 << 20;

#[derive(Default)]
pub struct Journal {
    /// In the order of arrival.
    entries: VecDeque<Entry>,
    bytes: usize,
    dropped: u64,
    /// Counts what the owner has changed, the clock included.
    pub owner_changes: u64,
    /// Counts the times that the program has been started again.
    pub restarts: u64,
    /// Whether a proxy has been sent a credential that looks live.
    pub saw_live_credential: bool,
}

struct Entry {
    exchange: Exchange,
    /// Kept until the answer leaves, to see whether the client has hung up.
    connection: Option<Arc<dyn Connection>>,
}

impl Entry {
    fn delivery(&self) -> Delivery {
        let has_left = || self.connection.as_ref().is_some_and(|connection| connection.is_closed());
        match self.exchange.delivery {
            Delivery::Pending if has_left() => Delivery::HungUp,
            known => known,
        }
    }
}

impl Journal {
    /// A copy to read at leisure, which knows of the clients that have hung up by now.
    pub fn history(&self) -> History {
        let exchanges = (self.entries.iter())
            .map(|entry| Exchange { delivery: entry.delivery(), ..entry.exchange.clone() });
        let Self { dropped, restarts, .. } = *self;
        History { exchanges: exchanges.collect(), dropped, restarts, ..History::default() }
    }

    pub fn has_running_writes(&self) -> bool {
        let mut exchanges = self.entries.iter().map(|entry| &entry.exchange);
        exchanges.any(|exchange| exchange.ended.is_none() && exchange.request.is_write())
    }

    /// Notes that the client is about to be killed, and so will not read what it waits for.
    pub fn mark_unread(&mut self) {
        for entry in &mut self.entries {
            if entry.delivery() == Delivery::Pending {
                entry.exchange.delivery = Delivery::Unread;
            }
        }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn open(&mut self, request: Arc<Request>, connection: Arc<dyn Connection>) {
        let exchange = Exchange {
            request,
            owner_changes: self.owner_changes,
            restarts: self.restarts,
            fault: None,
            handling: None,
            delivery: Delivery::Pending,
            ended: None,
        };
        self.bytes += request_weight(&exchange.request);
        self.entries.push_back(Entry { exchange, connection: Some(connection) });
        self.shrink_to(MAX_BYTES);
    }

    pub(super) fn faulted(&mut self, id: RequestId, fault: InjectedFault) {
        if let Some(entry) = self.entry(id) {
            entry.exchange.fault = Some(fault);
        }
    }

    pub(super) fn handled(&mut self, id: RequestId, handling: Handling) {
        self.saw_live_credential |=
            matches!(handling.proxy_error, Some(ProxyError::LiveCredential));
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
            entry.connection = None;
        }
    }

    /// A running request is among the newest, unless it has been dropped or reset away.
    fn entry(&mut self, id: RequestId) -> Option<&mut Entry> {
        self.entries.iter_mut().rev().find(|entry| entry.exchange.request.id == id)
    }

    pub fn shrink_to(&mut self, bytes: usize) {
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
    size_of::<Handling>() + ids.sum::<usize>() + handling.error.as_ref().map_or(0, String::len)
}
