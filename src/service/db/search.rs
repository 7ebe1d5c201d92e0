//! Searching a table by a text or a time, with no index, since every write would pay for one.

use std::ops::Range;

use rusqlite::Connection;
use rusqlite::functions::FunctionFlags;

use crate::service::Result;
use crate::value::{Timestamp, text};

/// A search for a text looks at no more rows than this, and says where it stopped.
pub const ROWS_PER_SEARCH: u32 = 50_000;

/// Gives SQL [`text::fold`], as `fold(text)`. It makes an empty text of NULL.
pub(super) fn define_fold(connection: &Connection) -> rusqlite::Result<()> {
    connection.create_scalar_function("fold", 1, FunctionFlags::default(), |call| {
        let name = call.get_raw(0).as_bytes().unwrap_or_default();
        Ok(text::fold(&String::from_utf8_lossy(name)))
    })
}

/// The key that parts an organization's rows from before `moment` from the rest. Its clock never
/// runs back, so keys and times are in the same order, and a binary search finds the place.
/// `next` gives the key and the time of the first row at or after a key.
pub fn first_from(
    moment: Timestamp,
    mut keys: Range<i64>,
    next: impl Fn(i64) -> Result<Option<(i64, Timestamp)>>,
) -> Result<i64> {
    while !keys.is_empty() {
        let middle = keys.start.midpoint(keys.end);
        match next(middle)? {
            Some((key, made_at)) if made_at < moment => keys.start = key + 1,
            _ => keys.end = middle,
        }
    }
    Ok(keys.start)
}
