//! One page of a list, bounded in rows and in bytes.

use std::ops::ControlFlow;

use rusqlite::{Params, Row};
use serde::Serialize;

use super::{Tx, skip_damaged};
use crate::service::Result;
use crate::value::json;

/// A page ends early, with `has_more`, once it is this large.
const MAX_PAGE_BYTES: usize = 4 << 20;

/// Which rows of a newest-first list are wanted.
#[derive(Clone, Copy)]
pub struct Window {
    /// Rows with an id below this one.
    pub below: i64,
    pub limit: usize,
}

#[derive(Default)]
pub struct Page {
    /// The JSON text of the items, with commas between them.
    items: String,
    count: usize,
    has_more: bool,
    /// How many damaged rows were left out.
    unreadable_rows: usize,
    /// The id at which a search stopped before its page was full.
    searched_to: Option<String>,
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
        if self.count == limit || self.items.len() >= MAX_PAGE_BYTES {
            self.has_more = true;
            return Ok(ControlFlow::Break(()));
        }
        self.items += if self.count == 0 { "" } else { "," };
        self.items += &serde_json::to_string(item)?;
        self.count += 1;
        Ok(ControlFlow::Continue(()))
    }

    /// Notes that a search did not look at the rows below `floor`.
    pub fn searched_to(self, floor: Option<impl ToString>) -> Self {
        match floor {
            Some(id) if !self.has_more => {
                Self { has_more: true, searched_to: Some(id.to_string()), ..self }
            }
            _ => self,
        }
    }

    pub fn into_json(self) -> String {
        let end = format!(r#"],"has_more":{}}}"#, self.has_more);
        let mut page = [r#"{"data":["#, &self.items, &end].concat();
        if self.unreadable_rows > 0 {
            json::append_member(&mut page, "unreadable_rows", &self.unreadable_rows.into());
        }
        if let Some(id) = self.searched_to {
            json::append_member(&mut page, "searched_to", &id.into());
        }
        page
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
        self.page_of_some(sql, params, limit, |row| read(row).map(Some))
    }

    /// As [`Self::page`], without the rows for which `read` gives `None`.
    pub fn page_of_some<T: Serialize>(
        &self,
        sql: &str,
        params: impl Params,
        limit: usize,
        mut read: impl FnMut(&Row) -> Result<Option<T>>,
    ) -> Result<Page> {
        let mut page = Page::default();
        self.each(sql, params, |row| match skip_damaged(read(row))? {
            Some(Some(item)) => page.add(&item, limit),
            Some(None) => Ok(ControlFlow::Continue(())),
            None => {
                page.unreadable_rows += 1;
                Ok(ControlFlow::Continue(()))
            }
        })?;
        Ok(page)
    }
}
