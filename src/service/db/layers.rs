//! The memory of the writer's cache. It has one layer for the batch and one for each open
//! savepoint, so it is rolled back with them.

use std::any::{Any, TypeId};
use std::collections::BTreeMap;
use std::rc::Rc;

/// Tells a row from the others of its type: its tenant, its id, and a text if those are not enough.
pub type RowKey = (i64, i64, String);

#[derive(Clone)]
struct Entry<S> {
    row: Rc<dyn Any>,
    /// Present if the file does not have this row yet.
    store: Option<S>,
}

/// `None` hides what an earlier layer has. Rows are stored in the order of their keys.
type Layer<S> = BTreeMap<(TypeId, RowKey), Option<Entry<S>>>;

/// An `S` puts a row into the file.
pub(super) struct Layers<S>(Vec<Layer<S>>);

impl<S: Clone> Layers<S> {
    /// It keeps nothing.
    pub fn none() -> Self {
        Self(Vec::new())
    }

    pub fn for_batch() -> Self {
        Self(vec![Layer::new()])
    }

    pub fn is_in_use(&self) -> bool {
        !self.0.is_empty()
    }

    pub fn begin_savepoint(&mut self) {
        self.0.extend(self.is_in_use().then(Layer::new));
    }

    pub fn end_savepoint(&mut self, is_kept: bool) {
        if let (Some(layer), Some(below), true) = (self.0.pop(), self.0.last_mut(), is_kept) {
            below.extend(layer);
        }
    }

    pub fn get<T: Clone + 'static>(&self, key: &RowKey) -> Option<T> {
        let key = (TypeId::of::<T>(), key.clone());
        let entry = self.0.iter().rev().find_map(|layer| layer.get(&key))?.as_ref()?;
        entry.row.downcast_ref().cloned()
    }

    pub fn put<T: 'static>(&mut self, key: RowKey, row: Rc<T>, store: Option<S>) {
        if let Some(top) = self.0.last_mut() {
            top.insert((TypeId::of::<T>(), key), Some(Entry { row, store }));
        }
    }

    pub fn take<T: Clone + 'static>(&mut self, key: RowKey) -> Option<T> {
        let row = self.get(&key)?;
        self.0.last_mut()?.insert((TypeId::of::<T>(), key), None);
        Some(row)
    }

    /// Empties it, and gives what is still to be stored.
    pub fn take_all(&mut self) -> Vec<S> {
        let Some((top, below)) = self.0.split_last_mut() else { return Vec::new() };
        let mut visible = Layer::new();
        below.iter().for_each(|layer| visible.extend(layer.clone()));
        let hidden = visible.keys().map(|key| (key.clone(), None)).collect();
        visible.append(&mut std::mem::replace(top, hidden));
        visible.into_values().filter_map(|entry| entry?.store).collect()
    }
}
