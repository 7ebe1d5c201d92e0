//! When things happened, as plain numbers.

use std::ops::{Add, Sub};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::value::Timestamp;

/// Microseconds on a clock that nobody can set. Only the difference of two has a meaning.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Elapsed(pub u64);

impl Elapsed {
    pub fn now() -> Self {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        Self(0) + START.elapsed()
    }
}

impl Add<Duration> for Elapsed {
    type Output = Self;

    fn add(self, time: Duration) -> Self {
        Self(self.0 + time.as_micros() as u64)
    }
}

impl Sub for Elapsed {
    type Output = Duration;

    /// Zero if `earlier` is in fact later.
    fn sub(self, earlier: Self) -> Duration {
        Duration::from_micros(self.0.saturating_sub(earlier.0))
    }
}

/// A moment on both clocks, since a client may wait on either.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Moment {
    pub elapsed: Elapsed,
    /// The API's own clock, which a test can move.
    pub clock: Timestamp,
}

impl Moment {
    pub fn at(clock: Timestamp) -> Self {
        Self { elapsed: Elapsed::now(), clock }
    }
}
