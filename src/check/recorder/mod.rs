//! Stands between a client and the APIs that it calls. It takes each request through its phases,
//! lets faults meet it between them, and keeps its record in a journal.
//!
//! Each run of the check has a recorder, and so has each organization of a sandbox.

mod connection;
mod event;
mod injection;
mod journal;
mod tokens;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;

pub use self::connection::{Break, Connection};
pub use self::event::Event;
pub use self::injection::{Disruption, InjectedError, Injector, Interception, Ruling, Step};
use self::journal::Journal;
pub use self::tokens::{Credentials, Tokens};
use super::history::{Delivery, Handling, Moment};
use super::{History, Request};
use crate::value::{Phase, Secrets};

/// What answers one request: a proxy, or one of semel's own routes.
pub trait Handler {
    type Answer;

    /// `pause` is awaited before the key is claimed and again after. Its error ends the request.
    async fn process(
        &self,
        pause: impl AsyncFnMut(Phase) -> Result<(), InjectedError>,
    ) -> Processed<Self::Answer>;

    /// The error, as this API would word it.
    fn error(&self, error: InjectedError) -> Self::Answer;

    /// What a client learns from the whole of this answer.
    fn delivery(answer: &Self::Answer) -> Delivery;

    fn now(&self) -> Moment;
}

pub struct Processed<A> {
    pub answer: A,
    pub handling: Handling,
    /// Whether the answer says that the work is done, so that it has a phase after the commit.
    pub is_done: bool,
}

#[derive(Default)]
pub struct Recorder {
    pub journal: Mutex<Journal>,
    pub secrets: Arc<Secrets>,
    /// All proxies share them, since one upstream may hand out the tokens for another.
    pub tokens: Tokens,
    /// Whether a proxy records here.
    pub has_upstreams: AtomicBool,
    /// Whether the stubs are to make events for a webhook.
    pub wants_events: AtomicBool,
    /// Whether `--recover` has begun, which stands for a time long after the program's writes.
    pub is_recovering: AtomicBool,
    /// A request meets those that were here when it arrived.
    injectors: Mutex<Vec<Arc<dyn Injector>>>,
}

impl Recorder {
    pub fn knowing(secrets: Secrets) -> Self {
        Self { secrets: Arc::new(secrets), ..Self::default() }
    }

    pub fn add_injector(&self, injector: Arc<dyn Injector>) {
        self.injectors.lock().push(injector);
    }

    pub fn remove_injector(&self, injector: &dyn Injector) {
        self.injectors.lock().retain(|other| !std::ptr::addr_eq(&**other, injector));
    }

    /// Is asked before each event's first delivery to a webhook.
    pub fn repeats_webhook(&self) -> bool {
        self.injectors.lock().iter().any(|injector| injector.repeats_webhook())
    }

    pub fn announce(&self, event: &Event) {
        self.injectors.lock().iter().for_each(|injector| injector.announce(event));
    }

    pub fn at_step(&self, step: &Step) -> Ruling {
        let injectors = self.injectors.lock();
        let mut rulings = injectors.iter().map(|injector| injector.at_step(step));
        rulings.find(|ruling| !matches!(ruling, Ruling::Go)).unwrap_or(Ruling::Go)
    }

    /// Gives the history so far, and begins a new one.
    pub fn take_history(&self) -> History {
        std::mem::take(&mut *self.journal.lock()).history()
    }

    /// Gives the request's answer, and how a fault wants the connection broken in its place.
    pub async fn intercept<H: Handler>(
        &self,
        request: Arc<Request>,
        connection: Arc<dyn Connection>,
        handler: &H,
    ) -> (H::Answer, Option<Break>) {
        let id = request.id;
        self.journal.lock().open(request.clone(), connection.clone());
        let injectors = self.injectors.lock().clone();
        let (until_ended, had_effect) = Default::default();
        let interception =
            Interception { request, connection, until_ended, journal: &self.journal, had_effect };

        let mut broken = None;
        let mut meet = async |phase| {
            for injector in &injectors {
                match injector.inject(&interception, phase).await {
                    None => continue,
                    Some(Disruption::Error(error)) => return Err(error),
                    Some(Disruption::Break(how)) => broken = Some(how),
                }
                return Err(InjectedError::UNAVAILABLE);
            }
            Ok(())
        };
        let Processed { mut answer, handling, is_done } = handler.process(&mut meet).await;
        interception.had_effect.set(handling.committed.is_effect());
        self.journal.lock().handled(id, handling);
        if is_done
            && let Err(error) = meet(Phase::AfterCommit).await
            && broken.is_none()
        {
            answer = handler.error(error);
        }
        for injector in &injectors {
            injector.before_answer(&interception).await;
        }

        let delivery = match &broken {
            _ if interception.connection.is_closed() => Delivery::HungUp,
            Some(_) => Delivery::Broken,
            None => H::delivery(&answer),
        };
        self.journal.lock().ended(id, delivery, handler.now());
        (answer, broken)
    }
}
