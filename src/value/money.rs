//! Amounts and currencies.

use serde::Serialize;

use super::{MAX_INTEGER, read_as, schema, whole_number};

whole_number!(
    /// Money in the currency's minor units, such as cents: 1999 is 19.99 USD.
    Amount, 1, MAX_INTEGER
);

whole_number!(
    /// A bound in the currency's minor units, such as cents. 0 allows nothing.
    Figure, 0, MAX_INTEGER
);

/// Three letters, kept in upper case.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, derive_more::Display)]
pub struct Currency(pub String);

impl Currency {
    pub fn parse(code: &str) -> Option<Self> {
        let is_code = code.len() == 3 && code.bytes().all(|byte| byte.is_ascii_alphabetic());
        is_code.then(|| Self(code.to_ascii_uppercase()))
    }

    pub fn is_in_iso_4217(&self) -> bool {
        iso_currency::Currency::from_code(&self.0).is_some()
    }

    /// An amount in major units, such as `19.99 USD`.
    pub fn format(&self, amount_minor: i64) -> String {
        format!("{} {self}", self.major_units(amount_minor.into()))
    }

    /// A bare number, such as `-19.99`. It has two decimals unless ISO 4217 says otherwise.
    pub fn major_units(&self, amount_minor: i128) -> String {
        let listed = iso_currency::Currency::from_code(&self.0);
        let decimals = listed.and_then(iso_currency::Currency::exponent).unwrap_or(2);
        let unit = 10_i128.pow(decimals.into());
        let sign = if amount_minor < 0 { "-" } else { "" };
        let (whole, fraction) = (amount_minor.abs() / unit, amount_minor.abs() % unit);
        match usize::from(decimals) {
            0 => format!("{sign}{whole}"),
            width => format!("{sign}{whole}.{fraction:0width$}"),
        }
    }
}

impl Default for Currency {
    fn default() -> Self {
        Self("USD".to_owned())
    }
}

read_as!(Currency, "three letters, such as USD", |value| Self::parse(value.as_str()?));
schema!(
    Currency,
    String,
    pattern(Some("^[A-Za-z]{3}$")),
    examples(["USD"]),
    description(Some("A three-letter code from ISO 4217."))
);
