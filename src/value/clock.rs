//! Moments, and the clock that an organization reads them from.

use std::fmt;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;
use utoipa::openapi::{KnownFormat, SchemaFormat};

use super::{read_as, schema, written_as_text};

pub const DAY_SECONDS: i64 = 24 * 60 * 60;

/// Milliseconds since 1970, shown as RFC 3339 in UTC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timestamp(pub i64);

impl Timestamp {
    /// The start of the year 9000, which leaves every expiry a four-digit year.
    pub const LAST: Self = Self(221_845_392_000_000);

    /// Later than every moment. It is never shown.
    pub const NEVER: Self = Self(i64::MAX);

    pub fn wall() -> Self {
        let since_1970 = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self(since_1970.as_millis() as i64)
    }

    pub fn plus_seconds(self, seconds: i64) -> Self {
        Self(self.0.saturating_add(seconds.saturating_mul(1000)))
    }

    pub fn seconds(self) -> i64 {
        self.0.div_euclid(1000)
    }

    pub fn parse(text: &str) -> Option<Self> {
        let moment = OffsetDateTime::parse(text, &Rfc3339).ok()?;
        let in_utc = moment.checked_to_offset(time::UtcOffset::UTC)?;
        (in_utc.year() >= 1970)
            .then(|| Self(in_utc.unix_timestamp() * 1000 + i64::from(in_utc.millisecond())))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let moment = OffsetDateTime::from_unix_timestamp(self.seconds()).map_err(|_| fmt::Error)?;
        let (year, month, day) = moment.to_calendar_date();
        let (month, (hour, minute, second)) = (u8::from(month), moment.to_hms());
        let milli = self.0.rem_euclid(1000);
        write!(f, "{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{milli:03}Z")
    }
}

written_as_text!(Timestamp);
read_as!(Timestamp, "an RFC 3339 time from 1970 on, such as 2030-01-31T12:00:00Z", |value| {
    Self::parse(value.as_str()?)
});
schema!(
    Timestamp,
    String,
    format(Some(SchemaFormat::KnownFormat(KnownFormat::DateTime))),
    description(Some("A moment, such as 2030-01-31T12:00:00Z.")),
    examples(["2030-01-31T12:00:00.000Z"])
);

/// What a clock reads, and how it goes on from there.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reading {
    pub now: Timestamp,
    /// How far it runs ahead of the wall clock.
    pub offset_ms: i64,
    pub frozen: bool,
}

/// The wall clock plus an offset. It never runs backwards, so nothing that expired comes back.
#[derive(Debug)]
pub struct Clock(Mutex<State>);

#[derive(Debug)]
struct State {
    reading: Reading,
    uptime: Duration,
    uptime_at: Instant,
}

impl State {
    fn catch_up_uptime(&mut self) {
        let before = std::mem::replace(&mut self.uptime_at, Instant::now());
        if !self.reading.frozen {
            self.uptime += self.uptime_at - before;
        }
    }
}

impl Clock {
    pub fn resume(reading: Reading) -> Self {
        Self(Mutex::new(State { reading, uptime: Duration::ZERO, uptime_at: Instant::now() }))
    }

    pub fn now(&self) -> Timestamp {
        self.read().now
    }

    pub fn read(&self) -> Reading {
        let mut state = self.0.lock();
        state.reading.catch_up(Timestamp::wall());
        state.reading
    }

    /// How long this clock has run in this process. It follows a sandbox's moves and stops, and
    /// takes no notice when the machine's clock is set.
    pub fn uptime(&self) -> Duration {
        let mut state = self.0.lock();
        state.catch_up_uptime();
        state.uptime
    }

    /// How long it will stand still, waiting for a machine's clock that was set back.
    pub fn lead(&self) -> Duration {
        let Reading { now, offset_ms, frozen } = self.read();
        let lead_ms = if frozen { 0 } else { now.0 - offset_ms - Timestamp::wall().0 };
        Duration::from_millis(lead_ms.max(0) as u64)
    }

    /// Moves the clock to `target`, if that is later, and stops or starts it.
    pub fn set(&self, target: Timestamp, frozen: Option<bool>) {
        let mut state = self.0.lock();
        state.catch_up_uptime();
        let State { reading, uptime, .. } = &mut *state;
        // Measured from the reading that `target` was reckoned from, so that no time goes missing.
        *uptime += Duration::from_millis((target.0 - reading.now.0).max(0) as u64);
        let wall = Timestamp::wall();
        reading.catch_up(wall);
        reading.now = reading.now.max(target);
        reading.offset_ms = reading.now.0 - wall.0;
        reading.frozen = frozen.unwrap_or(reading.frozen);
    }

    /// Stands still at this time, should the machine's clock not have reached it yet.
    pub fn not_before(&self, time: Timestamp) {
        let reading = &mut self.0.lock().reading;
        reading.now = reading.now.max(time);
    }

    /// Goes back to the machine's time. Only a repair of the whole file may do this.
    pub fn rewind(&self) {
        self.0.lock().reading = Reading { now: Timestamp::wall(), ..Reading::default() };
    }

    /// Starts again from any time, for an organization that has forgotten all that it did.
    pub fn restart(&self, now: Timestamp, frozen: bool) {
        let mut state = self.0.lock();
        state.catch_up_uptime();
        state.reading = Reading { now, offset_ms: now.0 - Timestamp::wall().0, frozen };
    }
}

impl Reading {
    fn catch_up(&mut self, wall: Timestamp) {
        if !self.frozen {
            self.now = self.now.max(Timestamp(wall.0 + self.offset_ms));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_shown_in_utc_with_milliseconds() {
        let moment = Timestamp::parse("2030-01-31T13:00:00.5+01:00").unwrap();
        assert_eq!(moment.to_string(), "2030-01-31T12:00:00.500Z");
        assert_eq!(Timestamp::LAST.to_string(), "9000-01-01T00:00:00.000Z");
        assert_eq!(Timestamp::parse("9999-12-31T23:59:59-23:00"), None);
    }

    #[test]
    fn a_clock_waits_for_a_wall_clock_that_was_set_back() {
        let mut reading = Reading { now: Timestamp(5_000), ..Reading::default() };
        reading.catch_up(Timestamp(1_000));
        assert_eq!(reading.now, Timestamp(5_000));
        reading.catch_up(Timestamp(6_000));
        assert_eq!(reading.now, Timestamp(6_000));
    }
}
