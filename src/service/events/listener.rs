//! Waits for the next event that concerns a long poll or a stream.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::select_all;
use tokio::time::{Instant, sleep_until};

use crate::service::accounts::{Credential, Subscription, Topic};
use crate::service::http::{Connection, Share};
use crate::service::{Call, Context, Result};

/// However many events concern a listener, it is woken no more often than this.
const REST: Duration = Duration::from_millis(20);

pub struct Listener {
    pub context: Arc<Context>,
    pub credential: Arc<Credential>,
    connection: Connection,
    subscriptions: Vec<Subscription>,
    rested_at: Instant,
    has_hung_up: bool,
    _seat: Share,
}

impl Listener {
    /// Start to listen before the first look, so that nothing falls between the two.
    pub fn start(call: &Call, topics: &[Topic]) -> Result<Self> {
        let credential = call.credential()?.clone();
        let news = &credential.organization.news;
        Ok(Self {
            _seat: call.seat_waiter()?,
            subscriptions: topics.iter().map(|&topic| news.subscribe(topic)).collect(),
            context: call.context.clone(),
            credential,
            connection: Connection::of(&call.request),
            rested_at: Instant::now(),
            has_hung_up: false,
        })
    }

    pub fn is_over(&self) -> bool {
        self.has_hung_up || self.context.drain.is_stopping() || self.credential.has_ended()
    }

    /// Whether there was news before the deadline.
    pub async fn hears(&mut self, deadline: Instant) -> bool {
        let news = async {
            sleep_until(self.rested_at).await;
            let _ =
                select_all(self.subscriptions.iter_mut().map(|to| Box::pin(to.changes.changed())))
                    .await;
        };
        let heard = tokio::select! {
            () = news => true,
            () = sleep_until(deadline) => false,
            () = self.context.drain.stopped() => false,
            () = self.credential.revoked.cancelled() => false,
            () = self.connection.clone().hung_up() => {
                self.has_hung_up = true;
                false
            }
        };
        self.context.metrics.waiter_wakeups.inc_by(heard.into());
        self.rested_at = Instant::now() + REST;
        heard && !self.is_over()
    }
}
