//! The things that a scenario holds a request for: its retry, or the other copy's request.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use tokio::sync::{SetOnce, watch};

use super::Activity;
use crate::check::recorder::Interception;
use crate::value::RequestId;

/// How long one copy's write waits for the other's. The least leaves the other time to retry an
/// earlier write, on which it may have met the in-flight 409.
const LEAST_MEETING_WAIT: Duration = Duration::from_secs(2);
const MOST_MEETING_WAIT: Duration = Duration::from_secs(5);

/// A request that is kept from ending until the client has retried it.
pub struct Waiting {
    pub request: RequestId,
    /// Which of the injector's queues knows its retries.
    pub queue: usize,
    /// Set once a retry has its answer ready.
    pub is_retried: SetOnce<()>,
    /// Where the request has yet to commit or fail, this is set once it has.
    pub has_ended: Option<SetOnce<()>>,
}

impl Waiting {
    /// Ends with the retry, or with the program.
    pub async fn retried(&self, mut ending: watch::Receiver<()>) {
        either(self.is_retried.wait(), ending.changed()).await;
    }
}

/// Where two copies of the program wait for each other.
pub struct Meeting {
    started: Instant,
    has_one_arrived: AtomicBool,
    is_over: SetOnce<()>,
}

impl Meeting {
    pub fn new() -> Self {
        Self { started: Instant::now(), has_one_arrived: false.into(), is_over: SetOnce::new() }
    }

    /// The other copy may be waiting for a lock that this one has, so the wait is short. It grows
    /// with the time that this copy took to get here, since a busy machine slows both.
    pub async fn arrive(&self, interception: &Interception<'_>, activity: &Activity) {
        if !self.has_one_arrived.swap(true, SeqCst) {
            let _hold = activity.hold(true);
            let most = (self.started.elapsed() * 2).clamp(LEAST_MEETING_WAIT, MOST_MEETING_WAIT);
            let ending = either(self.is_over.wait(), interception.connection.closed());
            wait(most, ending).await;
        }
        self.end();
    }

    pub fn end(&self) {
        let _ = self.is_over.set(());
    }
}

pub async fn either(one: impl Future, other: impl Future) {
    tokio::select! {
        _ = one => {}
        _ = other => {}
    }
}

pub async fn wait(most: Duration, ending: impl Future) {
    let _ = tokio::time::timeout(most, ending).await;
}
