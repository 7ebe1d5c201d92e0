//! A connection inside a transaction: literal, parameterised, cached SQL.

use std::cell::RefCell;
use std::ops::{ControlFlow, Deref};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use rusqlite::Error::QueryReturnedNoRows;
use rusqlite::types::FromSql;
use rusqlite::{Connection, Params, Row, Rows, StatementStatus};

use super::layers::Layers;
use super::{Priority, changes};
use crate::service::{Code, Result};

pub(super) type Callback = Box<dyn FnOnce()>;

/// Puts a cached row into the file.
pub(super) type Store = Rc<dyn Fn(&Tx) -> Result<()>>;

pub struct Tx<'a> {
    connection: &'a Connection,
    callbacks: RefCell<Vec<Callback>>,
    pub(super) cache: RefCell<Layers<Store>>,
    /// The lowest that the disk has room for.
    least_priority: Priority,
    /// What it has changed, if that is recorded for a cluster's log.
    recorded: RefCell<Option<Vec<u8>>>,
}

impl<'a> Tx<'a> {
    pub(super) fn new(connection: &'a Connection) -> Self {
        Self {
            connection,
            callbacks: RefCell::default(),
            cache: Layers::none().into(),
            least_priority: Priority::Usual,
            recorded: RefCell::default(),
        }
    }

    /// It caches rows, so [`Self::flush`] must come before the commit.
    pub(super) fn for_batch(connection: &'a Connection, least_priority: Priority) -> Self {
        Self { cache: Layers::for_batch().into(), least_priority, ..Self::new(connection) }
    }

    pub(super) fn start_recording(&self) {
        self.recorded.replace(Some(Vec::new()));
    }

    pub(super) fn recorded_bytes(&self) -> usize {
        self.recorded.borrow().as_ref().map_or(0, Vec::len)
    }

    /// Gives the changes since [`Self::start_recording`].
    pub(super) fn stop_recording(&self) -> Vec<u8> {
        self.recorded.take().unwrap_or_default()
    }

    /// For a write that is about this file alone, which the other nodes must not repeat.
    pub(super) fn run_unrecorded(&self, sql: &str, params: impl Params) -> Result<usize> {
        Self::new(self.connection).run(sql, params)
    }

    /// Makes the changes that were recorded in another file.
    pub fn repeat(&self, changes: &[u8]) -> Result<()> {
        changes::repeat(self.connection, changes)
    }

    pub fn ensure_disk_has_room(&self, priority: Priority) -> Result<()> {
        if priority >= self.least_priority {
            return Ok(());
        }
        let cause = "the disk is nearly full, and the rest is kept for revoking and reporting";
        Err(Code::Unavailable.caused_by(cause))
    }

    /// At the level `trace`, it logs how SQLite went about the statement, and none of its values.
    fn with_rows<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(Rows) -> Result<T>,
    ) -> Result<T> {
        let mut statement = self.connection.prepare_cached(sql)?;
        let result = if !statement.readonly()
            && let Some(recorded) = &mut *self.recorded.borrow_mut()
        {
            changes::run_and_record(self.connection, (sql, &mut statement), params, read, recorded)
        } else {
            read(statement.query(params)?)
        };
        log::trace!(
            target: "semel::db",
            thread = std::thread::current().name().unwrap_or_default(),
            steps = statement.reset_status(StatementStatus::VmStep),
            plan = self.plan(sql).unwrap_or_default().as_str();
            "statement"
        );
        result
    }

    fn plan(&self, sql: &str) -> rusqlite::Result<String> {
        let mut plan = self.connection.prepare(&format!("EXPLAIN QUERY PLAN {sql}"))?;
        let parts = plan.raw_query().mapped(|row| row.get::<_, String>("detail"));
        Ok(parts.collect::<Result<Vec<_>, _>>()?.join("; "))
    }

    /// Runs a statement that gives no rows, and says how many rows it changed.
    pub fn run(&self, sql: &str, params: impl Params) -> Result<usize> {
        self.with_rows(sql, params, |mut rows| {
            rows.next()?;
            Ok(self.connection.changes() as usize)
        })
    }

    /// Visits rows until they end or `visit` breaks.
    pub fn each(
        &self,
        sql: &str,
        params: impl Params,
        mut visit: impl FnMut(&Row) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        self.with_rows(sql, params, |mut rows| {
            while let Some(row) = rows.next()? {
                if visit(row)?.is_break() {
                    break;
                }
            }
            Ok(())
        })
    }

    pub fn first<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> Result<T>,
    ) -> Result<Option<T>> {
        self.with_rows(sql, params, |mut rows| rows.next()?.map(read).transpose())
    }

    pub fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.with_rows(sql, params, |rows| rows.and_then(read).collect())
    }

    /// The one value of a query that always has a row.
    pub fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<T> {
        Ok(self.first(sql, params, |row| Ok(row.get(0)?))?.ok_or(QueryReturnedNoRows)?)
    }

    /// The first column of every row.
    pub fn values<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        self.all(sql, params, |row| Ok(row.get(0)?))
    }

    /// Does one row's share of a larger write. If the row is damaged, that share is undone and
    /// logged, and the result is `None`.
    pub fn unless_damaged<T>(&self, share: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
        skip_damaged(self.in_savepoint(share)?)
    }

    /// Runs `work`, and undoes it if it fails or panics. The outer error says that the whole
    /// transaction is lost.
    pub fn in_savepoint<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<Result<T>> {
        let (callbacks, recorded) = (self.callbacks.borrow().len(), self.recorded_bytes());
        self.run("SAVEPOINT work", [])?;
        self.cache.borrow_mut().begin_savepoint();
        let result = catch_unwind(AssertUnwindSafe(work))
            .unwrap_or_else(|_| Err(Code::Internal.caused_by("a write panicked")));
        self.cache.borrow_mut().end_savepoint(result.is_ok());
        // A full disk or an I/O error can roll back the whole transaction. Going on would commit
        // the next job by itself, and report the earlier ones as done.
        if self.connection.is_autocommit() {
            return Err(result.err().unwrap_or_else(|| Code::Unavailable.into()));
        }
        if result.is_err() {
            self.run("ROLLBACK TO work", [])?;
            self.callbacks.borrow_mut().truncate(callbacks);
            self.recorded.borrow_mut().iter_mut().for_each(|changes| changes.truncate(recorded));
        }
        self.run("RELEASE work", [])?;
        Ok(result)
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

/// One unchanging view of the file, from its first read on.
pub(super) struct Snapshot<C: Deref<Target = Connection>>(C);

impl<C: Deref<Target = Connection>> Snapshot<C> {
    pub fn begin(connection: C) -> Result<Self> {
        Tx::new(&connection).run("BEGIN", [])?;
        Ok(Self(connection))
    }

    pub fn tx(&self) -> Tx<'_> {
        Tx::new(&self.0)
    }
}

impl<C: Deref<Target = Connection>> Drop for Snapshot<C> {
    /// This also runs on a panic, so that no pooled connection keeps a stale view.
    fn drop(&mut self) {
        // It fails only where an error has already ended the transaction.
        let _ = self.tx().run("ROLLBACK", []);
    }
}
