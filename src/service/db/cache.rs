//! Rows that many writes of one batch read or change, such as a budget's totals. The writer reads
//! such a row once, keeps it in memory, and stores it once, before the commit. A new row that no
//! write reads can wait here too: stored outside a savepoint, it costs no copy of its pages.
//!
//! A row that is cached must be read and changed only through the cache. SQL that would go around
//! it calls [`Tx::flush`] first. Outside the writer nothing is cached, and a change is stored at once.

use std::rc::Rc;

use super::layers::RowKey;
use super::tx::{Store, Tx};
use crate::service::Result;

impl Tx<'_> {
    /// The row from the cache, or else from `read`.
    pub fn cached<T: Clone + 'static>(
        &self,
        key: RowKey,
        read: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        if let Some(row) = self.cache.borrow().get(&key) {
            return Ok(row);
        }
        let row = read()?;
        self.remember(key, row.clone());
        Ok(row)
    }

    /// Caches a row that the file has too.
    pub fn remember<T: 'static>(&self, key: RowKey, row: T) {
        self.cache.borrow_mut().put(key, Rc::new(row), None);
    }

    /// Changes a row in the cache. `store` runs before the commit, unless the row changes again.
    /// It should fail only if the disk does, since its failure is that of the whole batch.
    pub fn store_later<T: 'static>(
        &self,
        key: RowKey,
        row: T,
        store: impl Fn(&Tx, &T) -> Result<()> + 'static,
    ) -> Result<()> {
        if !self.cache.borrow().is_in_use() {
            return store(self, &row);
        }
        let row = Rc::new(row);
        let stored = row.clone();
        let store: Store = Rc::new(move |tx| store(tx, &stored));
        self.cache.borrow_mut().put(key, row, Some(store));
        Ok(())
    }

    /// Takes a row out of the cache, whether or not it has been stored.
    pub fn uncache<T: Clone + 'static>(&self, key: RowKey) -> Option<T> {
        self.cache.borrow_mut().take(key)
    }

    /// Stores every changed row now, and forgets all that are cached.
    pub fn flush(&self) -> Result<()> {
        let stores = self.cache.borrow_mut().take_all();
        stores.iter().try_for_each(|store| store(self))
    }
}
