//! What a batch has changed, in a form that another file can repeat: each statement that changed a
//! row, with its values and the number of rows that it changed.
//!
//! That gives the same rows only if a statement depends on nothing but its values and the tables.
//! So times, ids and random bytes are parameters, and a `LIMIT` in a write has an `ORDER BY`.

use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::{Connection, Params, Rows, Statement, ToSql, params_from_iter};
use serde::{Deserialize, Serialize};

use crate::service::{Code, Error, Result, invariant};

/// The encoding is postcard's. A change to it is a new format.
#[derive(Serialize, Deserialize)]
struct Change<'a> {
    sql: &'a str,
    values: Vec<Value<'a>>,
}

#[derive(Serialize, Deserialize)]
enum Value<'a> {
    Null,
    Integer(i64),
    Real(f64),
    Text(&'a [u8]),
    Blob(&'a [u8]),
}

impl<'a> From<ValueRef<'a>> for Value<'a> {
    fn from(value: ValueRef<'a>) -> Self {
        match value {
            ValueRef::Null => Self::Null,
            ValueRef::Integer(number) => Self::Integer(number),
            ValueRef::Real(number) => Self::Real(number),
            ValueRef::Text(bytes) => Self::Text(bytes),
            ValueRef::Blob(bytes) => Self::Blob(bytes),
        }
    }
}

impl ToSql for Value<'_> {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(ToSqlOutput::Borrowed(match *self {
            Self::Null => ValueRef::Null,
            Self::Integer(number) => ValueRef::Integer(number),
            Self::Real(number) => ValueRef::Real(number),
            Self::Text(bytes) => ValueRef::Text(bytes),
            Self::Blob(bytes) => ValueRef::Blob(bytes),
        }))
    }
}

impl From<postcard::Error> for Error {
    fn from(error: postcard::Error) -> Self {
        Code::Internal.caused_by(error)
    }
}

/// Runs a statement that may write, and adds it to `changes` if it did.
pub(super) fn run_and_record<T>(
    connection: &Connection,
    (sql, statement): (&str, &mut Statement),
    params: impl Params,
    read: impl FnOnce(Rows) -> Result<T>,
    changes: &mut Vec<u8>,
) -> Result<T> {
    // rusqlite shows parameters only to SQLite, so a query that has the same ones gives them back.
    let count = statement.parameter_count();
    let names = (1..=count).flat_map(|n| [",", statement.parameter_name(n).unwrap_or("?")]);
    let mut echo =
        connection.prepare_cached(&String::from_iter(["SELECT 0"].into_iter().chain(names)))?;
    let mut echoed = echo.query(params)?;
    let row = echoed.next()?.ok_or(Code::Internal)?;
    let values = (1..=count).map(|n| row.get_ref(n).map(Value::from)).collect::<Result<_, _>>()?;

    let (change, before) = (Change { sql, values }, connection.total_changes());
    let result = read(statement.query(params_from_iter(&change.values))?);
    if let rows @ 1.. = connection.total_changes() - before {
        postcard::to_io(&(change, rows), changes)?;
    }
    result
}

/// Fails if a statement does not change as many rows as it did when it was recorded.
pub(super) fn repeat(connection: &Connection, mut changes: &[u8]) -> Result<()> {
    while !changes.is_empty() {
        let ((Change { sql, values }, recorded), rest): ((_, u64), _) =
            postcard::take_from_bytes(changes)?;
        let before = connection.total_changes();
        // A statement with `RETURNING` does all its work for its first row.
        connection.prepare_cached(sql)?.query(params_from_iter(values))?.next()?;
        let rows = connection.total_changes() - before;
        invariant(rows == recorded, || format!("{rows} rows changed, not {recorded}, in {sql}"))?;
        changes = rest;
    }
    Ok(())
}
