//! Searching a table for a text, whatever its case and spacing. No index helps, as every write
//! would pay for one. So one request looks at a bounded stretch of rows, and says where it stopped.

use rusqlite::Connection;
use rusqlite::functions::FunctionFlags;

use crate::value::text;

pub const ROWS_PER_SEARCH: u32 = 50_000;

/// Gives SQL [`text::fold`], as `fold(text)`. It makes an empty text of NULL.
pub(super) fn define_fold(connection: &Connection) -> rusqlite::Result<()> {
    connection.create_scalar_function("fold", 1, FunctionFlags::default(), |call| {
        let name = call.get_raw(0).as_bytes().unwrap_or_default();
        Ok(text::fold(&String::from_utf8_lossy(name)))
    })
}
