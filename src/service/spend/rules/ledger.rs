//! A budget's running totals, for the periods that contain today, and the limits on them.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::service::{Result, invariant};
use crate::value::{Currency, Day, Figure, MAX_INTEGER, Timestamp, choice, whole_number};

choice! {
    Period {
        Day = "day",
        /// From Monday.
        Week = "week",
        Month = "month",
        Total = "total",
    }
}

impl Period {
    /// Whether two days are in the same one.
    pub fn joins(self, one: Day, other: Day) -> bool {
        one == other
            || match self {
                Self::Day => false,
                Self::Week => one.monday() == other.monday(),
                Self::Month => one.first_of_month() == other.first_of_month(),
                Self::Total => true,
            }
    }
}

whole_number!(Percent, 1, 100);

#[derive(Clone, Copy, Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = SpendingLimit)]
pub struct Limit {
    pub period: Period,
    pub amount_minor: Figure,
    /// Raises `budget.threshold_reached`, once a period, when this much is spent or reserved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warn_at_percent: Option<Percent>,
}

impl Limit {
    pub fn new(period: Period, amount_minor: i64) -> Self {
        Self { period, amount_minor: Figure(amount_minor), warn_at_percent: None }
    }

    /// Whether these totals, with `more_minor` added, have reached `warn_at_percent`.
    pub fn warns(self, totals: &Totals, more_minor: i64) -> bool {
        let Held { reserved_minor, spent_minor } = totals.of(self.period);
        let used = i128::from(reserved_minor + spent_minor + more_minor);
        self.warn_at_percent.is_some_and(|Percent(percent)| {
            used > 0 && used * 100 >= i128::from(self.amount_minor.0) * i128::from(percent)
        })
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
                if !period.joins(self.day, today) {
                    *held = Held::default();
                }
            }
            self.day = today;
        }
    }

    /// Money belongs to the periods in which it was bound, whenever it settles.
    pub fn add(&mut self, bound: Day, reserved_minor: i64, spent_minor: i64) {
        for (&period, held) in Period::ALL.iter().zip(&mut self.periods) {
            if period.joins(self.day, bound) {
                held.reserved_minor += reserved_minor;
                held.spent_minor += spent_minor;
            }
        }
    }
}

/// Money in another currency is in another ledger.
#[derive(Clone, Default)]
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
            assert_eq!(Period::Week.joins(leap_day, Day(other)), week, "{other}");
            assert_eq!(Period::Month.joins(leap_day, Day(other)), month, "{other}");
        }
        assert!(!Period::Month.joins(leap_day, Day(19_782 - 365)));
    }
}
