//! A connection inside a transaction: literal, parameterised, cached SQL.

use std::cell::RefCell;
use std::ops::ControlFlow;

use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ToSql, ToSqlOutput, ValueRef};
use rusqlite::{Connection, Params, Row};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Code, Result};

pub(super) type Callback = Box<dyn FnOnce()>;

pub struct Tx<'a> {
    connection: &'a Connection,
    callbacks: RefCell<Vec<Callback>>,
}

impl<'a> Tx<'a> {
    pub(super) fn new(connection: &'a Connection) -> Self {
        Self { connection, callbacks: RefCell::default() }
    }

    /// Runs a statement and says how many rows it changed.
    pub fn run(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.connection.prepare_cached(sql)?.execute(params)?)
    }

    /// Visits rows until they end or `visit` breaks.
    pub fn each(
        &self,
        sql: &str,
        params: impl Params,
        mut visit: impl FnMut(&Row) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let mut statement = self.connection.prepare_cached(sql)?;
        let mut rows = statement.query(params)?;
        while let Some(row) = rows.next()? {
            if visit(row)?.is_break() {
                break;
            }
        }
        Ok(())
    }

    pub fn first<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> Result<T>,
    ) -> Result<Option<T>> {
        let mut statement = self.connection.prepare_cached(sql)?;
        statement.query(params)?.next()?.map(read).transpose()
    }

    pub fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.connection.prepare_cached(sql)?.query_and_then(params, read)?.collect()
    }

    /// The one value of a query that always has a row.
    pub fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<T> {
        Ok(self.connection.prepare_cached(sql)?.query_row(params, |row| row.get(0))?)
    }

    /// The first column of every row.
    pub fn values<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        self.all(sql, params, |row| Ok(row.get(0)?))
    }

    /// Does one row's share of a larger write. If the row is damaged, that share is undone and
    /// logged, and the result is `None`.
    pub fn unless_damaged<T>(&self, share: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
        let callbacks = self.callbacks.borrow().len();
        self.run("SAVEPOINT share", [])?;
        let done = skip_damaged(share())?;
        if done.is_none() {
            self.run("ROLLBACK TO share", [])?;
            self.callbacks.borrow_mut().truncate(callbacks);
        }
        self.run("RELEASE share", [])?;
        Ok(done)
    }

    /// Reads every row of a query whose first column is an id, and tells `differs` of each one
    /// that cannot be read. `prefix` is how the API begins such an id.
    pub fn name_damaged<T>(
        &self,
        prefix: &str,
        sql: &str,
        mut read: impl FnMut(&Row) -> Result<T>,
        differs: &mut dyn FnMut(String),
    ) -> Result<()> {
        self.each(sql, [], |row| {
            if let Err(error) = read(row) {
                differs(format!("{prefix}_{:016x} cannot be read: {error}", row.get::<_, i64>(0)?));
            }
            Ok(ControlFlow::Continue(()))
        })
    }

    /// A count that grows with every changed row.
    pub fn changes(&self) -> u64 {
        self.connection.total_changes()
    }

    /// Runs `callback` if this write commits, before anyone is told that it did. State in memory
    /// follows the file this way, in the order of commits.
    pub fn on_commit(&self, callback: impl FnOnce() + 'static) {
        self.callbacks.borrow_mut().push(Box::new(callback));
    }

    pub(super) fn into_callbacks(self) -> Vec<Callback> {
        self.callbacks.into_inner()
    }
}

/// Logs a row that cannot be read or that breaks an invariant, and gives `None` for it, so that
/// work on other rows goes on. A failing disk is still an error.
pub fn skip_damaged<T>(read: Result<T>) -> Result<Option<T>> {
    match read {
        Err(error) if error.code == Code::Internal => {
            log::error!("skipped a damaged row, which `semel verify` names: {error}");
            Ok(None)
        }
        other => other.map(Some),
    }
}

/// Runs `query` against one unchanging view of the file.
pub(super) fn snapshot<T>(
    connection: &Connection,
    query: impl FnOnce(&Tx) -> Result<T>,
) -> Result<T> {
    /// Ends the transaction on a panic too, so that no pooled connection keeps a stale view.
    struct Open<'a>(Tx<'a>);

    impl Drop for Open<'_> {
        fn drop(&mut self) {
            // This fails only where an error has already ended the transaction.
            let _ = self.0.run("ROLLBACK", []);
        }
    }

    let open = Open(Tx::new(connection));
    open.0.run("BEGIN", [])?;
    query(&open.0)
}

/// A column that holds JSON. Read a user's own object as a `FreeForm`.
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
