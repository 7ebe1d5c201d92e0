//! Wakes the long polls and streams that an event concerns, and no others.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

/// An organization's streams together read for one part in so many of the time.
const PACE: u32 = 5;

/// They may be this far ahead of that pace, since a shorter rest is not worth a timer.
const BURST: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Topic {
    Everything,
    /// The events about one record.
    Subject(i64),
    /// The events that have this in their column `audience`.
    Audience(i64),
}

/// One organization's. It has a topic only while someone listens to it.
#[derive(Default)]
pub struct News {
    topics: Mutex<HashMap<Topic, watch::Sender<()>>>,
    rested_at: tokio::sync::Mutex<Option<Instant>>,
}

pub struct Subscription {
    news: Arc<News>,
    topic: Topic,
    pub changes: watch::Receiver<()>,
}

impl News {
    pub fn subscribe(self: &Arc<Self>, topic: Topic) -> Subscription {
        let changes = self.topics.lock().entry(topic).or_default().subscribe();
        Subscription { news: self.clone(), topic, changes }
    }

    pub fn publish(&self, concerned: impl IntoIterator<Item = Topic>) {
        let topics = self.topics.lock();
        let senders = concerned.into_iter().filter_map(|topic| topics.get(&topic));
        senders.for_each(|sender| sender.send_replace(()));
    }

    pub fn wake_all(&self) {
        self.topics.lock().values().for_each(|sender| sender.send_replace(()));
    }

    /// Runs a stream's `read` in its turn. However many streams an organization opens, they leave
    /// most of one core to everyone else.
    pub async fn in_turn<T>(&self, read: impl FnOnce() -> T) -> T {
        let mut rested_at = self.rested_at.lock().await;
        if let Some(rest) = rested_at.filter(|at| *at > Instant::now() + BURST) {
            sleep_until(rest).await;
        }
        let started = Instant::now();
        let result = read();
        *rested_at =
            Some(rested_at.map_or(started, |at| at.max(started)) + started.elapsed() * PACE);
        result
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut topics = self.news.topics.lock();
        // The receiver goes while the lock is held, so that the last one to go knows that it is.
        self.changes = watch::channel(()).1;
        if topics.get(&self.topic).is_some_and(watch::Sender::is_closed) {
            topics.remove(&self.topic);
        }
    }
}
