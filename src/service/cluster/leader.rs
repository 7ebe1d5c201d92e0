//! One term as the leader: its lease, and the appends of its writer.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::sleep;
use std::time::Duration;

use parking_lot::Mutex;

use super::Node;
use super::lease::{LEASE, uptime};
use super::log::{self, Entry};
use super::postgres::Postgres;
use super::problem::{Cause, Problem};
use crate::service::db::{Db, FileError, Lease, Log, Membership};
use crate::service::{Error, Result};
use crate::value::Timestamp;

const RENEW_EVERY: Duration = Duration::from_millis(250);

/// A lease that has run out can be renewed, if nobody has taken it. The term ends this long after
/// its last renewal, so that waiting writes are answered before a client's usual timeout.
const GIVE_UP_AFTER: Duration = Duration::from_secs(8);

const RETRY_AFTER: Duration = Duration::from_millis(50);

pub struct Term {
    pub(super) id: i64,
    /// An earlier leader may have read this time, so no clock may read an earlier one.
    pub not_before: Timestamp,
    node: Arc<Node>,
    /// When the last renewal that was acknowledged was sent.
    renewed_at: Mutex<Duration>,
    has_ended: AtomicBool,
    pub(super) has_resigned: AtomicBool,
}

impl Term {
    /// Call this just before the lease is asked for.
    pub(super) fn new(node: &Arc<Node>, not_before: Timestamp) -> Arc<Self> {
        Arc::new(Self {
            id: fastrand::i64(..),
            not_before,
            node: node.clone(),
            renewed_at: uptime().into(),
            has_ended: false.into(),
            has_resigned: false.into(),
        })
    }

    /// Starts its writer, on a file that has all of the log. The lease is given up when that ends.
    pub(super) fn start(
        self: &Arc<Self>,
        db: &Db,
        file: Membership,
        postgres: Postgres,
    ) -> Result<Db, FileError> {
        let appender = Appender { term: self.clone(), postgres, file, is_full: false };
        db.lead(Box::new(appender), self.clone())
    }

    pub fn is_over(&self) -> bool {
        self.has_ended.load(SeqCst) || self.since_renewal() >= GIVE_UP_AFTER
    }

    fn since_renewal(&self) -> Duration {
        let renewed_at = *self.renewed_at.lock();
        uptime() - renewed_at
    }

    fn end(&self) {
        self.has_ended.store(true, SeqCst);
    }
}

impl Lease for Term {
    fn ensure_held(&self) -> Result<()> {
        match self.since_renewal() < LEASE && !self.has_ended.load(SeqCst) {
            true => Ok(()),
            false => Err(self.node.no_leader()),
        }
    }

    fn wiped_elsewhere(&self) -> i64 {
        self.node.wiped_everywhere.load(SeqCst)
    }
}

struct Appender {
    term: Arc<Term>,
    postgres: Postgres,
    /// The end of the log, as far as it has been acknowledged.
    file: Membership,
    /// Whether the last append found no room. A renewal needs none, and so proves nothing.
    is_full: bool,
}

impl Appender {
    /// Sends a statement that renews the lease, or says that the term is over.
    fn renewing(
        &mut self,
        send: impl FnOnce(&mut Postgres, i64) -> Result<bool, Problem>,
    ) -> Result<bool, Problem> {
        let sent_at = uptime();
        let renewed = send(&mut self.postgres, self.term.id);
        match &renewed {
            Ok(true) => *self.term.renewed_at.lock() = sent_at,
            Ok(false) => self.term.end(),
            Err(problem) => self.term.node.report(Some(problem.clone())),
        }
        renewed
    }

    /// Goes on until it knows whether the entry is in the log, or the term is over.
    fn put(&mut self, entry: &Entry) -> Result<()> {
        let (previous, mut may_be_there) = (self.file.position, false);
        while !self.term.is_over() {
            match self.renewing(|postgres, term| log::append(postgres, term, previous, entry)) {
                Ok(true) => return Ok(()),
                Ok(false) if may_be_there && self.is_in_the_log(entry) => return Ok(()),
                Ok(false) => break,
                Err(Problem { cause: Cause::Full, .. }) if !may_be_there => {
                    self.is_full = true;
                    // Reads go on.
                    self.renew()?;
                    return Err(Cause::Full.into());
                }
                Err(_) => may_be_there = true,
            }
            sleep(RETRY_AFTER);
        }
        self.term.end();
        Err(self.term.node.no_leader())
    }

    /// Whether an entry whose answer was lost came before the next leader's term.
    fn is_in_the_log(&mut self, entry: &Entry) -> bool {
        let deadline = uptime() + LEASE;
        while uptime() < deadline {
            match log::has(&mut self.postgres, entry.position) {
                Ok(Some(has)) => return has,
                _ => sleep(RETRY_AFTER),
            }
        }
        false
    }
}

impl Log for Appender {
    fn append(&mut self, changes: &[u8]) -> Result<Membership> {
        let entry = Entry::after(self.file.position, log::compress(changes));
        self.put(&entry)?;
        (self.file.position, self.is_full) = (entry.position, false);
        self.term.node.report(None);
        Ok(self.file)
    }

    fn renew(&mut self) -> Result<()> {
        let end = self.file.position;
        if self.term.since_renewal() >= RENEW_EVERY
            && !self.term.is_over()
            && self.renewing(|postgres, term| log::renew(postgres, term, end)).is_ok()
            && !self.is_full
        {
            self.term.node.report(None);
        }
        self.term.ensure_held()
    }

    fn resign(&mut self, cause: &Error) {
        self.term.has_resigned.store(true, SeqCst);
        self.term.end();
        self.term.node.report(Some(Cause::Disk.because(cause)));
    }
}

impl Drop for Appender {
    fn drop(&mut self) {
        self.term.end();
        // If this fails, the lease runs out by itself.
        let _ = log::release(&mut self.postgres, self.term.id, self.file.position);
    }
}
