//! How long a scenario waits for the program to time out or to retry.

use std::time::{Duration, Instant};

use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

/// A check that has failed already is not worth a long wait.
const AFTER_A_FAILURE: Duration = Duration::from_secs(5);

/// All runs of a check share it.
#[derive(Clone)]
pub struct Patience {
    at_first: Duration,
    has_failed: CancellationToken,
}

impl Patience {
    pub fn new(at_first: Duration) -> Self {
        Self { at_first, has_failed: CancellationToken::new() }
    }

    /// Shortens every wait, also those that have begun.
    pub fn note_a_failure(&self) {
        self.has_failed.cancel();
    }

    pub fn is_shortened(&self) -> bool {
        self.longest_wait() < self.at_first
    }

    pub fn longest_wait(&self) -> Duration {
        let has_failed = self.has_failed.is_cancelled();
        if has_failed { self.at_first.min(AFTER_A_FAILURE) } else { self.at_first }
    }

    /// Fails with how long it waited, if that ran out before `ending` came.
    pub(super) async fn wait(&self, ending: impl Future) -> Result<(), Duration> {
        let began = Instant::now();
        tokio::select! {
            biased;
            _ = ending => Ok(()),
            () = sleep(self.at_first) => Err(self.at_first),
            _ = async { tokio::join!(sleep(AFTER_A_FAILURE), self.has_failed.cancelled()) } => {
                Err(Duration::from_secs(began.elapsed().as_secs()))
            }
        }
    }
}
