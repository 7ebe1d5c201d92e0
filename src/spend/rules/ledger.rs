//! A budget's running totals, for the periods that contain today.

use jiff::civil::Date;

use crate::error::{Result, invariant};
use crate::value::clock::DAY_SECONDS;
use crate::value::json::MAX_INTEGER;
use crate::value::{Currency, Timestamp, choice};

choice! {
    Period {
        Day = "day",
        /// From Monday.
        Week = "week",
        Month = "month",
        Total = "total",
    }
}

/// A calendar day in an organization's time zone, counted from 1 January 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Day(pub i64);

impl Day {
    pub fn at(moment: Timestamp, offset_seconds: i64) -> Self {
        Self((moment.seconds() + offset_seconds).div_euclid(DAY_SECONDS))
    }

    fn shares(self, period: Period, other: Self) -> bool {
        // 1 January 1970 was a Thursday.
        let week = |day: Self| (day.0 + 3).div_euclid(7);
        let month = |day: Self| {
            let since = jiff::SignedDuration::from_hours(day.0 * 24);
            Date::constant(1970, 1, 1).saturating_add(since).first_of_month()
        };
        self == other
            || match period {
                Period::Day => false,
                Period::Week => week(self) == week(other),
                Period::Month => month(self) == month(other),
                Period::Total => true,
            }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Held {
    pub reserved_minor: i64,
    pub spent_minor: i64,
}

impl Held {
    /// Never below zero, though a reconciliation or a lower limit can leave a budget overdrawn.
    pub fn remaining_of(self, limit_minor: i64) -> i64 {
        (limit_minor - self.reserved_minor - self.spent_minor).max(0)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub day: Day,
    /// In the order of [`Period`].
    pub periods: [Held; 4],
}

impl Totals {
    pub fn of(&self, period: Period) -> Held {
        self.periods[period as usize]
    }

    /// Starts each period afresh that has ended by `today`.
    pub fn roll_to(&mut self, today: Day) {
        if today > self.day {
            for (&period, held) in Period::ALL.iter().zip(&mut self.periods) {
                if !self.day.shares(period, today) {
                    *held = Held::default();
                }
            }
            self.day = today;
        }
    }

    /// Money belongs to the periods in which it was bound, whenever it settles.
    pub fn add(&mut self, bound: Day, reserved_minor: i64, spent_minor: i64) {
        for (&period, held) in Period::ALL.iter().zip(&mut self.periods) {
            if self.day.shares(period, bound) {
                held.reserved_minor += reserved_minor;
                held.spent_minor += spent_minor;
            }
        }
    }
}

/// Money in another currency is in another ledger.
#[derive(Default)]
pub struct Ledger {
    /// The id of an agent or a grant.
    pub budget: i64,
    pub currency: Currency,
    pub totals: Totals,
    /// Reservations that had expired by then are out of the totals.
    pub released_through: Timestamp,
    /// No reservation expires earlier.
    pub next_expiry: Option<Timestamp>,
    /// Whether reservations were taken out of the totals that are still in the file.
    pub has_released: bool,
}

impl Ledger {
    /// Whether every JSON reader holds its totals exactly.
    pub fn is_within_ceiling(&self) -> bool {
        let total = self.totals.of(Period::Total);
        total.reserved_minor + total.spent_minor <= MAX_INTEGER
    }

    pub fn check_invariants(&self) -> Result<()> {
        let [day, week, month, total] = self.totals.periods;
        let within = |part: Held, whole: Held| {
            part.reserved_minor <= whole.reserved_minor && part.spent_minor <= whole.spent_minor
        };
        let nested =
            [(Held::default(), day), (day, week), (day, month), (week, total), (month, total)];
        let is_sound = nested.into_iter().all(|(part, whole)| within(part, whole))
            && self.is_within_ceiling()
            && (total.reserved_minor == 0 || self.next_expiry.is_some());
        invariant(is_sound, || {
            format!("budget {:016x} has impossible totals: {:?}", self.budget, self.totals)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_follow_the_calendar() {
        // Day 19_782 is Thursday 29 February 2024.
        let leap_day = Day(19_782);
        for (other, week, month) in [
            (19_778, false, true),
            (19_779, true, true),
            (19_783, true, false),
            (19_786, false, false),
        ] {
            assert_eq!(leap_day.shares(Period::Week, Day(other)), week, "{other}");
            assert_eq!(leap_day.shares(Period::Month, Day(other)), month, "{other}");
        }
        assert!(!leap_day.shares(Period::Month, Day(19_782 - 365)));
    }
}
