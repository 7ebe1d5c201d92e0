//! The history of a run or a test: plain records of what a client sent and what became of it.
//!
//! A *target* records it. That is semel's own APIs, or a proxy before an upstream. The checkers
//! read it, and know nothing else of either. Every text in it is free of secrets.

mod effect;
mod handling;
mod request;
pub mod trial;

use std::sync::Arc;
use std::time::Instant;

pub use effect::{Effect, Money};
pub use handling::{Committed, Decision, Handling, Obstacle, Refusal, RefusalKind, Standing};
pub use request::{Key, Purpose, Request, fits};

use crate::idempotency::{KeyResult, Phase};
use crate::value::id::{FaultId, RequestId};
use crate::value::{Timestamp, choice, json};

#[derive(Clone, Default)]
pub struct History {
    /// In the order of arrival.
    pub exchanges: Vec<Exchange>,
    /// How many older ones were dropped, to keep within a bound.
    pub dropped: u64,
}

/// One request, and what became of it.
#[derive(Clone)]
pub struct Exchange {
    pub request: Arc<Request>,
    /// How many changes the owner had made when it arrived. After such a change, a client may
    /// fairly try a refused request again.
    pub owner_changes: u64,
    /// How many times the program had been started again, and so had forgotten what it had heard.
    pub restarts: u64,
    /// How many verdicts had been read. A test ends with one.
    pub verdicts: u64,
    pub fault: Option<InjectedFault>,
    /// `None` while the target is still working on it.
    pub handling: Option<Arc<Handling>>,
    pub delivery: Delivery,
    pub ended: Option<Moment>,
}

/// A moment on both clocks, since a client may wait on either.
#[derive(Clone, Copy)]
pub struct Moment {
    pub wall: Instant,
    /// The organization's clock, which a test can move.
    pub clock: Timestamp,
}

choice! {
    /// What a fault does.
    Action as "Deed" {
        Error = "error",
        /// No byte is sent.
        Close = "close",
        /// A TCP reset.
        Reset = "reset",
        /// The headers and half the body.
        Cut = "cut",
        Delay = "delay",
        Hold = "hold",
        /// The headers and half the body, and then nothing more while the client waits.
        Stall = "stall",
        /// A webhook is delivered twice.
        RepeatWebhook = "repeat_webhook",
        /// A webhook is delivered after the next one.
        ReorderWebhook = "reorder_webhook",
    }
}

#[derive(Clone, Copy)]
pub struct InjectedFault {
    /// `None` for a scenario of `semel check`.
    pub id: Option<FaultId>,
    pub phase: Phase,
    pub action: Action,
}

/// What the client saw.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Delivery {
    Pending,
    /// The client got this status: the target's own, or a fault's.
    Sent {
        status: u16,
        retry_after_seconds: Option<u32>,
    },
    /// A fault closed, reset, cut or stalled the connection.
    Broken,
    /// The client closed the connection before the answer was ready.
    HungUp,
    /// The client was killed while it waited for the answer.
    Unread,
}

impl Exchange {
    pub fn committed(&self) -> Committed {
        self.handling.as_ref().map_or(Committed::Nothing, |handling| handling.committed)
    }

    pub fn result(&self) -> Option<KeyResult> {
        self.handling.as_ref().map(|handling| handling.result)
    }

    pub fn refusal(&self) -> Option<Refusal> {
        self.handling.as_ref()?.refusal
    }

    /// The id of what its answer tells of.
    pub fn subject(&self) -> Option<&str> {
        self.handling.as_ref()?.subject.as_deref()
    }

    pub fn sent_status(&self) -> Option<u16> {
        match self.delivery {
            Delivery::Sent { status, .. } => Some(status),
            _ => None,
        }
    }

    /// The target's own answer, if the client got it.
    pub fn heard(&self) -> Option<&Handling> {
        self.handling.as_deref().filter(|handling| self.sent_status() == Some(handling.status))
    }

    /// Whether the client cannot know what became of it.
    pub fn is_lost(&self) -> bool {
        self.delivery != Delivery::Pending && self.heard().is_none()
    }
}

impl History {
    /// The request that has the key which `reuse` was refused, and where the two differ.
    pub fn differing_fields(&self, reuse: &Request) -> Option<(RequestId, Vec<String>)> {
        let has_the_key = |exchange: &&Exchange| exchange.request.key_id() == reuse.key_id();
        let earlier = self.exchanges.iter().rev().skip_while(|other| other.request.id != reuse.id);
        let mut others = earlier.chain(&self.exchanges).filter(has_the_key);
        // One that is still running may be another reuse, so a finished one comes first.
        let took_it = |exchange: &&Exchange| {
            matches!(exchange.result(), Some(KeyResult::Fresh | KeyResult::Replay))
        };
        let is_running = |exchange: &&Exchange| exchange.result().is_none();
        let first = &others.clone().find(took_it).or_else(|| others.find(is_running))?.request;
        let outside_the_body = [
            ("(caller)", first.caller != reuse.caller),
            ("(method)", first.method != reuse.method),
            ("(path)", first.path != reuse.path),
        ];
        let outside = outside_the_body.into_iter().filter(|(_, differs)| *differs);
        let inside = json::differences(&first.compared(), &reuse.compared());
        Some((first.id, outside.map(|(name, _)| name.to_owned()).chain(inside).collect()))
    }
}
