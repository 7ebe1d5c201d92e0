//! What a request sends: from bytes to an object, and from an object to a checked type.

mod parse;
mod typed;

pub use parse::{is_blank, parse};
pub use typed::{typed, typed_at, unknown_field};

use super::{Error, Result};
use crate::value::Id;

/// An id that a request names. A malformed one is one more id that does not exist.
pub fn id<T: Id>(text: &str) -> Result<T> {
    T::parse(text).ok_or_else(|| Error::not_found(T::NOUN))
}
