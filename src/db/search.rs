//! Searching a table for a text, whatever its case and spacing. No index helps, as every write
//! would pay for one. So one request looks at a bounded stretch of rows, and says where it stopped.

use rusqlite::Connection;
use rusqlite::functions::FunctionFlags;

use super::{Tx, Window};
use crate::error::Result;
use crate::value::id::OrganizationId;
use crate::value::text;

const ROWS_PER_SEARCH: u32 = 50_000;

/// Gives SQL [`text::fold`], as `fold(text)`. It makes an empty text of NULL.
pub fn define_fold(connection: &Connection) -> rusqlite::Result<()> {
    connection.create_scalar_function("fold", 1, FunctionFlags::default(), |call| {
        let name = call.get_raw(0).as_bytes().unwrap_or_default();
        Ok(text::fold(&String::from_utf8_lossy(name)))
    })
}

impl Tx<'_> {
    /// The id of the oldest row that a search in `window` looks at, or `None` if it looks at all.
    pub fn search_floor(
        &self,
        table: &'static str,
        organization: OrganizationId,
        window: Window,
    ) -> Result<Option<i64>> {
        let sql = format!(
            "SELECT id FROM {table} INDEXED BY {table}_by_organization
             WHERE organization_id = ? AND id < ? ORDER BY id DESC LIMIT 1 OFFSET ?"
        );
        self.first(&sql, (organization, window.below, ROWS_PER_SEARCH - 1), |row| Ok(row.get(0)?))
    }
}
