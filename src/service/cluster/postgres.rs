//! A connection to whichever host is PostgreSQL's primary.
//!
//! Each statement is a transaction of its own, and leaves nothing in the session. So it can go
//! through a pooler, and a node that freezes holds no lock.

use std::future::poll_fn;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use tokio::runtime::Runtime;
use tokio::time::timeout;
use tokio_postgres::error::{DbError, SqlState};
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{AsyncMessage, Client, Config, Error, Row};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::task::AbortOnDropHandle;

use super::Address;
use super::problem::{Cause, Problem, Result};
use crate::value::client::causes;
use crate::value::runtime;

/// How long a connection or a short statement may take. It must be well within a lease.
const SHORT: Duration = Duration::from_millis(1500);

/// For a statement that moves a few megabytes.
pub const TRANSFER: Duration = Duration::from_secs(10);

/// For one that may delete a whole snapshot.
pub const DELETION: Duration = Duration::from_secs(300);

/// A condition that is always true, for a write that must outlast the primary. Whatever the
/// server's defaults are, its commit waits for the disk and for any synchronous standby, and says
/// if that wait was cancelled. It gives up on a lock, or abandoned tries would pile up behind one.
pub const SYNCHRONOUSLY: &str = "(SELECT concat(
    set_config('synchronous_commit', 'on', true),
    set_config('client_min_messages', 'warning', true),
    set_config('lock_timeout', '1s', true)) <> '')";

/// Likewise, for a write that may be lost, and so should never wait for a standby.
pub const ASYNCHRONOUSLY: &str = "(SELECT concat(
    set_config('synchronous_commit', 'off', true),
    set_config('lock_timeout', '1s', true)) <> '')";

/// A value that names its own type, which saves asking PostgreSQL for that first.
pub trait Param: ToSql + Sync {
    fn kind(&self) -> Type;
}

macro_rules! params {
    ($($value:ty => $kind:ident),+) => {$(
        impl Param for $value {
            fn kind(&self) -> Type {
                Type::$kind
            }
        }
    )+};
}

params!(i64 => INT8, &str => TEXT, Option<&str> => TEXT, &[u8] => BYTEA, [u8; 32] => BYTEA);

/// Its calls block. After one has failed, the next connects anew.
pub struct Postgres {
    address: Arc<Address>,
    session: Option<Session>,
    /// The one that it is connected to, or will try first.
    host: usize,
    runtime: Runtime,
}

struct Session {
    client: Client,
    wait_was_cancelled: Arc<AtomicBool>,
    _reader: AbortOnDropHandle<()>,
}

impl Postgres {
    pub fn at(address: &Arc<Address>) -> io::Result<Self> {
        Ok(Self { address: address.clone(), session: None, host: 0, runtime: runtime()? })
    }

    /// `sql` names its tables as those of the schema `semel`. If a write fails, it may still have
    /// been committed, or be committed later.
    pub fn query(&mut self, sql: &str, params: &[&dyn Param]) -> Result<Vec<Row>> {
        self.query_within(SHORT, sql, params)
    }

    pub fn query_within(
        &mut self,
        most: Duration,
        sql: &str,
        params: &[&dyn Param],
    ) -> Result<Vec<Row>> {
        let sql = self.in_own_schema(sql);
        let typed = Vec::from_iter(params.iter().map(|&param| (param as _, param.kind())));
        self.run(most, async |client| client.query_typed(&sql, &typed).await)
    }

    /// Runs several statements as one transaction, and commits it synchronously.
    pub fn script(&mut self, sql: &str) -> Result<()> {
        let sql = self.in_own_schema(&format!("SELECT {SYNCHRONOUSLY}; {sql}"));
        self.run(TRANSFER, async |client| client.batch_execute(&sql).await)
    }

    pub fn schema(&self) -> &str {
        &self.address.schema
    }

    /// A primary that has been replaced can go on answering, so the next host is tried first.
    pub fn hang_up(&mut self) {
        if self.session.take().is_some() {
            self.host = (self.host + 1) % self.address.hosts.len();
            // This lets the runtime close the socket.
            self.runtime.block_on(tokio::task::yield_now());
        }
    }

    fn in_own_schema(&self, sql: &str) -> String {
        sql.replace(" semel.", &format!(" \"{}\".", self.schema()))
    }

    fn run<T>(
        &mut self,
        most: Duration,
        work: impl AsyncFnOnce(&Client) -> Result<T, Error>,
    ) -> Result<T> {
        let session = self.session.take().map_or_else(|| self.connect(), Ok)?;
        let mut result = self.runtime.block_on(within(most, work(&session.client)));
        if session.wait_was_cancelled.load(SeqCst) {
            result = Err(Cause::Unreachable.because("its wait for a standby was cancelled"));
        }
        self.session = Some(session);
        result.map_err(|Problem { cause, detail }| {
            let problem =
                cause.because(format_args!("{}: {detail}", self.address.hosts[self.host].0));
            if cause != Cause::Full {
                self.hang_up();
            }
            problem
        })
    }

    fn connect(&mut self) -> Result<Session> {
        let Address { hosts, tls, .. } = &*self.address;
        let (mut cause, mut details) = (Cause::Unreachable, Vec::new());
        for host in (self.host..hosts.len()).chain(0..self.host) {
            let (name, config) = &hosts[host];
            let open = Session::open(config, MakeRustlsConnect::new(tls.clone()));
            match self.runtime.block_on(within(SHORT, open)) {
                Ok(session) => {
                    self.host = host;
                    return Ok(session);
                }
                Err(problem) => {
                    cause = if cause == Cause::Unreachable { problem.cause } else { cause };
                    details.push(format!("{name}: {}", problem.detail));
                }
            }
        }
        Err(cause.because(details.join("; ")))
    }
}

impl Session {
    async fn open(config: &Config, tls: MakeRustlsConnect) -> Result<Self, Error> {
        let (client, mut connection) = config.connect(tls).await?;
        let wait_was_cancelled = Arc::new(AtomicBool::new(false));
        let was_cancelled = wait_was_cancelled.clone();
        // A notice comes before the end of its statement's answer, and so is noted before that.
        let reader = tokio::spawn(async move {
            while let Some(Ok(message)) = poll_fn(|context| connection.poll_message(context)).await
            {
                if matches!(message, AsyncMessage::Notice(notice) if is_cancelled_wait(&notice)) {
                    was_cancelled.store(true, SeqCst);
                }
            }
        });
        Ok(Self { client, wait_was_cancelled, _reader: AbortOnDropHandle::new(reader) })
    }
}

/// If the wait for a synchronous standby is cancelled, the commit still succeeds, with a warning.
/// That has no code of its own and may be translated, so it is known by the file that raises it.
fn is_cancelled_wait(notice: &DbError) -> bool {
    notice.code() != &SqlState::SUCCESSFUL_COMPLETION
        && notice.file().is_none_or(|file| file.starts_with("syncrep"))
}

async fn within<T>(most: Duration, work: impl Future<Output = Result<T, Error>>) -> Result<T> {
    match timeout(most, work).await {
        Ok(result) => Ok(result?),
        Err(_) => Err(Cause::Unreachable.because(format_args!("no answer in {most:?}"))),
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let detail = match (error.as_db_error(), causes(&error).skip(1).last()) {
            (Some(told), _) => told.message().to_owned(),
            (None, Some(source)) => format!("{error}: {source}"),
            (None, None) => error.to_string(),
        };
        // The crate tells the kinds of its own errors apart only in words, and so does PgBouncer.
        let cause = match error.code().map(SqlState::code).unwrap_or_default() {
            "53100" => Cause::Full,
            "42P01" => Cause::NoCluster,
            "28000" | "28P01" | "3D000" | "42501" => Cause::Login,
            _ if detail.contains("password") || detail.contains("authentication") => Cause::Login,
            _ if detail.contains("certificate") || detail.contains("support TLS") => {
                Cause::Certificate
            }
            _ => Cause::Unreachable,
        };
        cause.because(detail)
    }
}
