//! Waits for an organization's next event, on behalf of a long poll or a stream.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, watch};
use tokio::time::{Instant, sleep_until};

use crate::accounts::Credential;
use crate::error::Result;
use crate::http::{Call, Context};

/// A busy organization wakes each of its listeners no more often than this.
const REST: Duration = Duration::from_millis(20);

pub struct Listener {
    pub context: Arc<Context>,
    pub credential: Arc<Credential>,
    news: watch::Receiver<()>,
    rested_at: Instant,
    _seat: OwnedSemaphorePermit,
}

impl Listener {
    /// Start to listen before the first look, so that nothing falls between the two.
    pub fn start(call: &Call) -> Result<Self> {
        let (context, credential) = (call.context.clone(), call.credential()?.clone());
        let (news, _seat) = (credential.organization.news.subscribe(), context.seat_waiter()?);
        Ok(Self { context, credential, news, rested_at: Instant::now(), _seat })
    }

    pub fn is_over(&self) -> bool {
        self.context.is_stopping() || self.credential.has_ended()
    }

    /// Whether there was news before the deadline.
    pub async fn hears(&mut self, deadline: Instant) -> bool {
        let (news, rested_at) = (&mut self.news, self.rested_at);
        let heard = tokio::select! {
            changed = async { sleep_until(rested_at).await; news.changed().await } => changed.is_ok(),
            () = sleep_until(deadline) => false,
            () = self.context.stopped() => false,
        };
        self.rested_at = Instant::now() + REST;
        heard && !self.is_over()
    }
}
