//! One page of a list, bounded in rows and in bytes.

use std::ops::ControlFlow;

use rusqlite::{Params, Row};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::Tx;
use crate::error::Result;

/// A page ends early, with `has_more`, once it is this large.
const MAX_PAGE_BYTES: usize = 4 << 20;

/// Which rows of a newest-first list are wanted.
#[derive(Clone, Copy)]
pub struct Window {
    /// Rows with an id below this one.
    pub below: i64,
    pub limit: usize,
}

#[derive(Default, Serialize)]
pub struct Page {
    data: Vec<Box<RawValue>>,
    has_more: bool,
    #[serde(skip)]
    bytes: usize,
}

impl Page {
    pub fn of(items: impl IntoIterator<Item = impl Serialize>, limit: usize) -> Result<Self> {
        let mut page = Self::default();
        for item in items {
            if page.add(&item, limit)?.is_break() {
                break;
            }
        }
        Ok(page)
    }

    fn add(&mut self, item: &impl Serialize, limit: usize) -> Result<ControlFlow<()>> {
        if self.data.len() == limit || self.bytes >= MAX_PAGE_BYTES {
            self.has_more = true;
            return Ok(ControlFlow::Break(()));
        }
        let item = to_raw_value(item)?;
        self.bytes += item.get().len();
        self.data.push(item);
        Ok(ControlFlow::Continue(()))
    }
}

impl Tx<'_> {
    /// Reads rows until the page is full; the query needs no LIMIT.
    pub fn page<T: Serialize>(
        &self,
        sql: &str,
        params: impl Params,
        limit: usize,
        mut read: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Page> {
        let mut page = Page::default();
        self.each(sql, params, |row| page.add(&read(row)?, limit))?;
        Ok(page)
    }
}
