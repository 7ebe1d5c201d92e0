//! The values that every layer shares. Each is checked as it is read, and knows its own JSON
//! schema and its SQL form.

mod calendar;
pub mod clock;
pub mod id;
pub mod json;
mod kinds;
pub mod money;
pub mod text;

use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::LazyLock;

pub use calendar::{Day, Zone};
pub use clock::Timestamp;
pub use json::{FreeForm, Object};
pub(crate) use kinds::{choice, read, schema, whole_number};
pub use money::{Amount, Currency, Figure};
pub use text::{Name, Names, Prose};

/// A number that is equal for equal values, for as long as this process runs.
pub fn digest(value: impl Hash) -> u64 {
    static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    KEY.hash_one(value)
}
