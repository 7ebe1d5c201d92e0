//! Whether a node's file keeps up with the log. Under load it never has the very last entry, so
//! what counts is how long it takes to reach an entry.

use std::time::{Duration, Instant};

/// A file is behind if it lacks an entry that was confirmed this long ago.
const TOLERATED: Duration = Duration::from_secs(5);

pub struct Lag {
    /// An entry for the file to reach, and when that was the last confirmed one.
    target: Option<(i64, Instant)>,
    /// When the last target that the file has reached was set.
    up_to_date_at: Option<Instant>,
    started_at: Instant,
    has_warned: bool,
}

impl Lag {
    pub fn new() -> Self {
        Self { target: None, up_to_date_at: None, started_at: Instant::now(), has_warned: false }
    }

    /// Takes the file's last entry and the log's, and logs when the file falls behind.
    pub fn is_behind(&mut self, entry: i64, confirmed: i64) -> bool {
        let latest = (confirmed, Instant::now());
        let (target, set_at) =
            if entry >= confirmed { latest } else { *self.target.get_or_insert(latest) };
        if entry >= target {
            (self.up_to_date_at, self.target) = (Some(set_at), Some(latest));
        }
        let is_behind = self.up_to_date_at.is_none_or(|at| at.elapsed() > TOLERATED);
        // Every node is behind for a moment as it starts.
        let warns = is_behind && self.started_at.elapsed() > TOLERATED;
        if warns && !self.has_warned {
            let lacking = confirmed - entry;
            log::warn!("this node's file is {lacking} entries behind, so it cannot take over");
        }
        self.has_warned = warns;
        is_behind
    }
}
