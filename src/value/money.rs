//! Amounts and currencies.

use serde::{Deserialize, Deserializer, Serialize};

use super::json::MAX_INTEGER;
use super::{read, schema, whole_number};

whole_number!(
    /// Money that changes hands, in minor units.
    Amount, 1, MAX_INTEGER
);

whole_number!(
    /// A bound or a total in minor units, where zero has a meaning.
    Figure, 0, MAX_INTEGER
);

/// Three letters, kept in upper case.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Currency(String);

impl Currency {
    /// An amount in major units, such as `19.99 USD`.
    pub fn format(&self, amount_minor: i64) -> String {
        // From ISO 4217. Every other currency has two decimals.
        const NO_DECIMALS: &str =
            "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF";
        const THREE_DECIMALS: &str = "BHD IQD JOD KWD LYD OMR TND";
        match &self.0 {
            code if NO_DECIMALS.contains(code) => format!("{amount_minor} {code}"),
            code if THREE_DECIMALS.contains(code) => {
                format!("{}.{:03} {code}", amount_minor / 1000, amount_minor % 1000)
            }
            code => format!("{}.{:02} {code}", amount_minor / 100, amount_minor % 100),
        }
    }
}

impl Default for Currency {
    fn default() -> Self {
        Self("USD".to_owned())
    }
}

impl std::fmt::Display for Currency {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl<'de> Deserialize<'de> for Currency {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        read(from, "three letters, such as USD", |value| {
            let code = value.as_str()?;
            (code.len() == 3 && code.bytes().all(|byte| byte.is_ascii_alphabetic()))
                .then(|| Self(code.to_ascii_uppercase()))
        })
    }
}

schema!(Currency, String, pattern(Some("^[A-Za-z]{3}$")), examples(["USD"]));
