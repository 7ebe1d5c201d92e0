//! Columns that hold JSON.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::LazyLock;

use parking_lot::RwLock;
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ToSql, ToSqlOutput, ValueRef};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::value::json;

/// When what [`Memoized`] remembers takes about this much memory, it starts again.
const MAX_MEMOIZED_BYTES: usize = 16 << 20;

/// Read a user's own object as a `FreeForm`.
pub struct Json<T>(pub T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        let text = serde_json::to_string(&self.0);
        text.map(Into::into).map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    /// SQL's NULL reads as JSON's.
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let text = value.as_str_or_null()?.unwrap_or("null");
        serde_json::from_str(text).map(Self).map_err(FromSqlError::other)
    }
}

/// As [`Json`], for a value that is read again and again, such as a policy. It is parsed once and
/// then found by its text, so it is never out of date.
pub struct Memoized<T>(pub T);

#[derive(Default)]
struct Memos {
    by_type: HashMap<TypeId, HashMap<String, Box<dyn Any + Send + Sync>>>,
    bytes: usize,
}

static MEMOS: LazyLock<RwLock<Memos>> = LazyLock::new(RwLock::default);

impl Memos {
    fn get<T: Clone + 'static>(&self, text: &str) -> Option<T> {
        self.by_type.get(&TypeId::of::<T>())?.get(text)?.downcast_ref().cloned()
    }

    fn insert<T: Send + Sync + 'static>(&mut self, text: &str, value: T) {
        if self.bytes > MAX_MEMOIZED_BYTES {
            *self = Self::default();
        }
        // The text, its value, and the folded names in that value.
        self.bytes += 3 * text.len() + json::bytes_beside_text(text.as_bytes());
        self.by_type.entry(TypeId::of::<T>()).or_default().insert(text.to_owned(), Box::new(value));
    }
}

impl<T: DeserializeOwned + Clone + Send + Sync + 'static> FromSql for Memoized<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let text = value.as_str()?;
        if let Some(known) = MEMOS.read().get(text) {
            return Ok(Self(known));
        }
        let Json(parsed) = Json::<T>::column_result(value)?;
        MEMOS.write().insert(text, parsed.clone());
        Ok(Self(parsed))
    }
}
