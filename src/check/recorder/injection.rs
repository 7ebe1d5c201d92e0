//! How faults meet a request.

use std::cell::Cell;
use std::sync::{Arc, mpsc};

use futures_util::future::LocalBoxFuture;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::connection::{Break, Connection};
use super::event::Event;
use super::journal::Journal;
use crate::check::Request;
use crate::check::history::InjectedFault;
use crate::value::Phase;

/// Decides what happens to requests: by a run's scenario, or by the faults that a test has armed.
pub trait Injector: Send + Sync {
    fn inject<'a>(
        &'a self,
        interception: &'a Interception,
        phase: Phase,
    ) -> LocalBoxFuture<'a, Option<Disruption>>;

    /// Is awaited for each request, just before its answer leaves.
    fn before_answer<'a>(&'a self, interception: &'a Interception) -> LocalBoxFuture<'a, ()>;

    /// Whether the event that is about to be sent to a webhook is to be sent twice.
    fn repeats_webhook(&self) -> bool {
        false
    }

    /// Is told of each event that a stub has for the program's webhook.
    fn announce(&self, _: &Event) {}

    /// Is asked before each of the program's steps.
    fn at_step(&self, _: &Step) -> Ruling {
        Ruling::Go
    }
}

/// A moment at which the program makes something last, in a file or at a local server.
pub struct Step {
    /// Equal for one step in different runs, whatever its file is called in each.
    pub kind: String,
    /// It continues a sentence about the program, as "removes the file key" does.
    pub what: String,
    /// Whether it is in a plain file outside the run's folder, which later runs may find in place.
    pub may_fill_a_cache: bool,
}

/// What becomes of a step.
pub enum Ruling {
    Go,
    /// It meets an I/O error, or a cut connection.
    Fail,
    /// It waits until the other end of this channel is dropped.
    Hold(mpsc::Receiver<()>),
}

/// What the client gets in place of its answer.
pub enum Disruption {
    Error(InjectedError),
    Break(Break),
}

/// An error that each API puts in its own words.
#[derive(Clone, Copy)]
pub struct InjectedError {
    /// From 400 to 599.
    pub status: u16,
    /// `None` leaves the wait to the API.
    pub retry_after_seconds: Option<i64>,
    /// For an API whose errors can have a message of their own.
    pub reason: Option<&'static str>,
    /// Whether it stands for the key's stored answer, so that a retry gets it as a replay.
    pub is_stored: bool,
}

impl InjectedError {
    pub const UNAVAILABLE: Self = Self::of(503);

    pub const fn of(status: u16) -> Self {
        Self { status, retry_after_seconds: None, reason: None, is_stored: false }
    }

    /// Whether its status tells a client to try again.
    pub fn is_temporary(&self) -> bool {
        matches!(self.status, 408 | 429 | 500..)
    }
}

/// One request on its way, as an injector sees it.
pub struct Interception<'a> {
    pub request: Arc<Request>,
    pub connection: Arc<dyn Connection>,
    /// Is dropped once the request has ended, which tells whoever holds the other end.
    pub until_ended: Cell<Option<oneshot::Sender<()>>>,
    pub(super) journal: &'a Mutex<Journal>,
    /// Whether this very request has had an effect, as a replay has not.
    pub had_effect: Cell<bool>,
}

impl Interception<'_> {
    /// Notes, in the log and the journal, that a fault met this request.
    pub fn record(&self, fault: InjectedFault) {
        let request_id = self.request.id;
        log::info!(when:% = fault.phase, "do":% = fault.action, request_id:%; "fault");
        self.journal.lock().faulted(request_id, fault);
    }
}
