//! Rows that many writes of one batch read or change, such as a budget's totals. The writer reads
//! such a row once, keeps it in memory, and stores it once, before the commit. A new row that no
//! write reads can wait here too: stored outside a savepoint, it costs no copy of its pages.
//!
//! A row that is cached must be read and changed only through the cache. SQL that would go around
//! it calls [`Tx::flush`] first. Outside the writer nothing is cached, and a change is stored at once.

use std::any::{Any, TypeId};
use std::collections::BTreeMap;
use std::rc::Rc;

use super::Tx;
use crate::error::Result;

/// Tells a row from the others of its type: its tenant, its id, and a text if those are not enough.
pub type RowKey = (i64, i64, String);

type Store = Rc<dyn Fn(&Tx) -> Result<()>>;

#[derive(Clone)]
struct Entry {
    row: Rc<dyn Any>,
    /// Present if the file does not have this row yet.
    store: Option<Store>,
}

/// `None` hides what an earlier layer has. Rows are stored in the order of their keys.
type Layer = BTreeMap<(TypeId, RowKey), Option<Entry>>;

/// Has one layer for the batch and one for each open savepoint, so it is rolled back with them.
#[derive(Default)]
pub(super) struct Cache(Vec<Layer>);

impl Cache {
    pub fn for_batch() -> Self {
        Self(vec![Layer::new()])
    }

    pub fn begin_savepoint(&mut self) {
        self.0.extend((!self.0.is_empty()).then(Layer::new));
    }

    pub fn end_savepoint(&mut self, is_kept: bool) {
        if let (Some(layer), Some(below), true) = (self.0.pop(), self.0.last_mut(), is_kept) {
            below.extend(layer);
        }
    }

    fn get<T: Clone + 'static>(&self, key: &(TypeId, RowKey)) -> Option<T> {
        let entry = self.0.iter().rev().find_map(|layer| layer.get(key))?.as_ref()?;
        entry.row.downcast_ref().cloned()
    }

    /// Empties it, and gives what is still to be stored.
    fn take_all(&mut self) -> Vec<Store> {
        let Some((top, below)) = self.0.split_last_mut() else { return Vec::new() };
        let mut visible = Layer::new();
        below.iter().for_each(|layer| visible.extend(layer.clone()));
        let hidden = visible.keys().map(|key| (key.clone(), None)).collect();
        visible.append(&mut std::mem::replace(top, hidden));
        visible.into_values().filter_map(|entry| entry?.store).collect()
    }
}

impl Tx<'_> {
    /// The row from the cache, or else from `read`.
    pub fn cached<T: Clone + 'static>(
        &self,
        key: RowKey,
        read: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let key = (TypeId::of::<T>(), key);
        if let Some(row) = self.cache.borrow().get(&key) {
            return Ok(row);
        }
        let row = read()?;
        self.remember(key.1, row.clone());
        Ok(row)
    }

    /// Caches a row that the file has too.
    pub fn remember<T: 'static>(&self, key: RowKey, row: T) {
        if let Some(top) = self.cache.borrow_mut().0.last_mut() {
            top.insert((TypeId::of::<T>(), key), Some(Entry { row: Rc::new(row), store: None }));
        }
    }

    /// Changes a row in the cache. `store` runs before the commit, unless the row changes again.
    /// It should fail only if the disk does, since its failure is that of the whole batch.
    pub fn store_later<T: 'static>(
        &self,
        key: RowKey,
        row: T,
        store: impl Fn(&Tx, &T) -> Result<()> + 'static,
    ) -> Result<()> {
        if let Some(top) = self.cache.borrow_mut().0.last_mut() {
            let row = Rc::new(row);
            let stored = row.clone();
            let store: Store = Rc::new(move |tx| store(tx, &stored));
            top.insert((TypeId::of::<T>(), key), Some(Entry { row, store: Some(store) }));
            return Ok(());
        }
        store(self, &row)
    }

    /// Takes a row out of the cache, whether or not it has been stored.
    pub fn uncache<T: Clone + 'static>(&self, key: RowKey) -> Option<T> {
        let key = (TypeId::of::<T>(), key);
        let mut cache = self.cache.borrow_mut();
        let row = cache.get(&key)?;
        cache.0.last_mut()?.insert(key, None);
        Some(row)
    }

    /// Stores every changed row now, and forgets all that are cached.
    pub fn flush(&self) -> Result<()> {
        let stores = self.cache.borrow_mut().take_all();
        stores.iter().try_for_each(|store| store(self))
    }
}
