//! How long a leader may answer without hearing from PostgreSQL, and when another may take over.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

use super::head::Head;

/// From the moment that a renewal was sent.
pub const LEASE: Duration = Duration::from_secs(3);

/// From the moment that a renewal was first seen, which is later. The margin is for clocks that run
/// at different rates.
const TAKE_OVER_AFTER: Duration = Duration::from_millis(3300);

/// The time by which leases are measured. Setting the machine's clock does not move it, and unlike
/// `Instant` it goes on while the machine sleeps.
pub fn uptime() -> Duration {
    #[cfg(target_os = "linux")]
    let now = clock_gettime(ClockId::Boottime);
    #[cfg(not(target_os = "linux"))]
    let now = clock_gettime(ClockId::Monotonic);
    Duration::new(now.tv_sec as u64, now.tv_nsec as u32)
}

/// The latest renewal that a node has seen, and since when.
#[derive(Default)]
pub struct Sighting(Option<(i64, Duration)>);

impl Sighting {
    /// For how long the lease has been free to take. `None` while its leader may be answering.
    pub fn free_for(&mut self, head: &Head) -> Option<Duration> {
        let earlier = self.0.filter(|(beat, _)| *beat == head.beat);
        let (_, since) = *self.0.insert(earlier.unwrap_or((head.beat, uptime())));
        let wait = if head.lease.is_some() { TAKE_OVER_AFTER } else { Duration::ZERO };
        (uptime() - since).checked_sub(wait)
    }
}
