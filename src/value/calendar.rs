//! Time zones, and the calendar days that they cut time into.

use jiff::SignedDuration;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use utoipa::openapi::{KnownFormat, SchemaFormat};

use super::{DAY_SECONDS, Timestamp, read_as, schema, written_as_text};

/// An IANA time zone, from the database that is compiled in.
#[derive(Clone, Debug, derive_more::Display)]
#[display("{}", self.name())]
pub struct Zone(TimeZone);

impl Zone {
    pub fn named(name: &str) -> Option<Self> {
        TimeZone::get(name).ok().filter(|zone| zone.iana_name().is_some()).map(Self)
    }

    pub fn name(&self) -> &str {
        self.0.iana_name().unwrap_or("UTC")
    }

    pub fn day_at(&self, moment: Timestamp) -> Day {
        let exact = jiff::Timestamp::from_millisecond(moment.0).unwrap_or(jiff::Timestamp::MAX);
        let offset_seconds = i64::from(self.0.to_offset(exact).seconds());
        Day((moment.seconds() + offset_seconds).div_euclid(DAY_SECONDS))
    }

    /// A day's first moment, which is not midnight where the clocks skip that.
    pub fn start_of(&self, day: Day) -> Timestamp {
        let start = self.0.to_timestamp(day.date().into());
        Timestamp(start.map_or(i64::MAX, |start| start.as_millisecond()))
    }
}

impl Default for Zone {
    fn default() -> Self {
        Self(TimeZone::UTC)
    }
}

written_as_text!(Zone, Day);

read_as!(Zone, "an IANA time zone, such as Europe/Oslo", |value| Self::named(value.as_str()?));
schema!(Zone, String, examples(["Europe/Oslo"]));

/// A calendar day in an organization's time zone, counted from 1 January 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, derive_more::Display)]
#[display("{}", self.date())]
pub struct Day(pub i64);

const FIRST_DATE: Date = Date::constant(1970, 1, 1);

impl Day {
    fn of(date: Date) -> Self {
        Self(date.duration_since(FIRST_DATE).as_secs() / DAY_SECONDS)
    }

    fn date(self) -> Date {
        FIRST_DATE.saturating_add(SignedDuration::from_secs(self.0.saturating_mul(DAY_SECONDS)))
    }

    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }

    pub fn monday(self) -> Self {
        // 1 January 1970 was a Thursday.
        Self(self.0 - (self.0 + 3).rem_euclid(7))
    }

    pub fn first_of_month(self) -> Self {
        Self::of(self.date().first_of_month())
    }
}

read_as!(Day, "a date, such as 2030-01-31", |value| {
    Date::strptime("%Y-%m-%d", value.as_str()?).ok().map(Self::of)
});
schema!(
    Day,
    String,
    format(Some(SchemaFormat::KnownFormat(KnownFormat::Date))),
    examples(["2030-01-31"])
);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_day_starts_where_the_one_before_it_ends_even_if_midnight_is_skipped() {
        // Chile's clocks went from 00:00 to 01:00 on 8 September 2024.
        let zone = Zone::named("America/Santiago").unwrap();
        let day = Day::of(Date::constant(2024, 9, 8));
        let start = zone.start_of(day);
        assert_eq!(start.to_string(), "2024-09-08T04:00:00.000Z");
        assert_eq!((zone.day_at(Timestamp(start.0 - 1)).next(), zone.day_at(start)), (day, day));
        assert_eq!(zone.start_of(day.next()), start.plus_seconds(23 * 3600));
    }
}
