//! Keeps a node's file up with the log, and takes the lead when that is free.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::head::{self, Head, Stage};
use super::lease::{LEASE, Sighting};
use super::postgres::Postgres;
use super::problem::{Cause, Problem, Result};
use super::snapshot::Snapshot;
use super::{Node, Term, log};
use crate::service::db::{Db, FileError, Membership};
use crate::service::{Error, invariant};

pub(super) const LOOK_EVERY: Duration = Duration::from_millis(100);

/// After a problem.
pub(super) const REST: Duration = Duration::from_millis(500);

/// A node whose disk or clock is in doubt lets the others go first for this long.
const HOLD_BACK: Duration = Duration::from_secs(1);

pub(super) const TOLERATED_SKEW_SECONDS: i64 = 5;

/// PostgreSQL may have failed over while it could not be reached, and lost commits. So no node takes
/// over for this long afterwards, in which one that has those commits can stop the cluster.
const AFTER_AN_OUTAGE: Duration = Duration::from_secs(2);

pub struct Follower {
    node: Arc<Node>,
    pub(super) postgres: Postgres,
    sighting: Sighting,
    /// Its own latest term.
    last_term: Option<Arc<Term>>,
    /// When it last failed to reach PostgreSQL.
    cut_off_at: Option<Instant>,
}

pub(super) enum Step {
    /// There may be more to repeat at once.
    Progressed,
    /// There is nothing to do for now.
    Waited,
    /// The lease is free, but it lets others go first, and so does not know that its trouble is over.
    HeldBack,
    /// The lease is this node's, and the file has all of the log.
    TookLease(Arc<Term>),
}

impl Follower {
    pub fn new(node: &Arc<Node>) -> std::io::Result<Self> {
        let (postgres, sighting) = (node.postgres()?, Sighting::default());
        Ok(Self { node: node.clone(), postgres, sighting, last_term: None, cut_off_at: None })
    }

    /// Fails if PostgreSQL answers, and has another cluster than the file's.
    pub fn ensure_own_cluster(&mut self) -> Result<()> {
        let file = self.node.membership()?;
        Head::read(&mut self.postgres).map_or(Ok(()), |head| head.ensure_fits(file.as_ref()))
    }

    /// Follows until this node leads, and gives its term and its file for that. Gives `None` once
    /// the node is stopping.
    pub fn until_it_leads(&mut self) -> Option<(Arc<Term>, Db)> {
        while !self.node.drain.is_stopping() {
            let rest = match self.step() {
                Ok(Step::Progressed) => Ok(Duration::ZERO),
                Ok(Step::Waited) => Ok(LOOK_EVERY),
                Ok(Step::HeldBack) => {
                    sleep(LOOK_EVERY);
                    continue;
                }
                Ok(Step::TookLease(term)) => match self.start(&term) {
                    Ok(db) => return Some((term, db)),
                    Err(problem) => Err(problem),
                },
                Err(problem) => Err(problem),
            };
            if matches!(rest, Err(Problem { cause: Cause::Unreachable, .. })) {
                self.cut_off_at = Some(Instant::now());
            }
            self.node.report(rest.as_ref().err().cloned());
            sleep(rest.unwrap_or(REST));
        }
        None
    }

    /// For a term whose service could not be started.
    pub fn failed_to_lead(&self, cause: Error) {
        self.last_term.iter().for_each(|term| term.has_resigned.store(true, SeqCst));
        self.node.report(Some(Cause::Disk.because(cause)));
        sleep(REST);
    }

    fn start(&mut self, term: &Arc<Term>) -> Result<Db> {
        let (db, file) = self.node.db().zip(self.node.membership()?).ok_or(FileError::Missing)?;
        let postgres = std::mem::replace(&mut self.postgres, self.node.postgres()?);
        self.node.report(None);
        Ok(term.start(&db, file, postgres)?)
    }

    pub(super) fn step(&mut self) -> Result<Step> {
        let head = Head::read(&mut self.postgres)?;
        let step = self.follow(&head);
        if let Err(problem @ Problem { cause: Cause::Damaged, .. }) = &step {
            self.node.report(Some(problem.clone()));
            self.replace_file(&head)?;
        }
        step
    }

    fn follow(&mut self, head: &Head) -> Result<Step> {
        let (free_for, file) = (self.sighting.free_for(head), self.node.membership()?);
        head.ensure_fits(file.as_ref())?;
        let Some((db, file)) = self.node.db().zip(file) else {
            head.ensure_running()?;
            return self.replace_file(head);
        };
        let is_past_the_end = file.position.entry >= head.end.entry && file.position != head.end;
        if is_past_the_end || head.stage == Stage::Halted {
            self.halt_unless_in_the_log(head, file)?;
        }
        head.ensure_running()?;
        if is_past_the_end {
            // The log has the file's entries after all, so that head was an old one.
            return Ok(Step::Waited);
        }
        db.ensure_healthy()?;
        if file.position.entry < head.confirmed {
            return self.repeat(head, db, file, head.confirmed);
        }
        match free_for {
            None => Ok(Step::Waited),
            Some(free_for) if self.holds_back(head, free_for) => Ok(Step::HeldBack),
            Some(_) => self.take_over(head, db, file),
        }
    }

    fn holds_back(&self, head: &Head, free_for: Duration) -> bool {
        let has_resigned = self.last_term.iter().any(|term| term.has_resigned.load(SeqCst));
        let is_in_doubt = has_resigned || head.skew_seconds.abs() > TOLERATED_SKEW_SECONDS;
        is_in_doubt && free_for < HOLD_BACK
            || self.cut_off_at.is_some_and(|at| at.elapsed() < AFTER_AN_OUTAGE)
    }

    /// A file gets only entries that PostgreSQL has acknowledged. So if the log lacks one of them,
    /// it has lost a write that may have been answered.
    fn halt_unless_in_the_log(&mut self, head: &Head, file: Membership) -> Result<()> {
        let halted = head.halt(&mut self.postgres, file.position, &self.node.url)?;
        let head = Head::read(&mut self.postgres)?;
        if halted || head.stage == Stage::Halted {
            self.postgres.hang_up();
        }
        head.ensure_running()
    }

    /// Repeats some of the entries up to `last`.
    fn repeat(&mut self, head: &Head, db: Arc<Db>, file: Membership, last: i64) -> Result<Step> {
        let entries = log::read(&mut self.postgres, file.position.entry + 1, last)?;
        let Some(first) = entries.first() else {
            if Snapshot::read(&mut self.postgres)?.entry <= file.position.entry {
                return Err(
                    Cause::Unreachable.because("its log lacks an entry that it has confirmed")
                );
            }
            drop(db);
            return self.replace_file(head);
        };
        if !first.follows(file.position) {
            self.halt_unless_in_the_log(head, file)?;
        }
        let repeated = db.write(move |tx| {
            let mut file = file;
            for entry in entries {
                let broken = || format!("entry {} does not match its digest", entry.position.entry);
                invariant(entry.follows(file.position), broken)?;
                tx.repeat(&log::inflate(&entry.compressed)?)?;
                file.position = entry.position;
            }
            file.store(tx)
        });
        Ok(repeated.wait().map(|()| Step::Progressed)?)
    }

    fn take_over(&mut self, head: &Head, db: Arc<Db>, file: Membership) -> Result<Step> {
        // A leader that did not give its lease up may have answered until that ran out.
        let unseen_seconds = if head.lease.is_some() { LEASE.as_secs() as i64 } else { 0 };
        head::unlock(&mut self.postgres)?;
        let term = Term::new(&self.node, head.clock.plus_seconds(unseen_seconds));
        self.node.own_term.store(term.id, SeqCst);
        if !head.take_lease(&mut self.postgres, (term.id, &self.node.url), term.not_before)? {
            return Ok(Step::Waited);
        }
        self.last_term = Some(term.clone());
        // That commit has waited for the standby, which therefore has the last entry too.
        if file.position != head.end {
            self.repeat(head, db, file, head.end.entry)?;
        }
        let is_whole = self.node.membership()?.is_some_and(|file| file.position == head.end);
        Ok(if is_whole { Step::TookLease(term) } else { Step::Progressed })
    }

    /// Starts again from the snapshot.
    fn replace_file(&mut self, head: &Head) -> Result<Step> {
        let Self { node, postgres, .. } = self;
        let snapshot = Snapshot::read(postgres)?;
        ::log::info!(
            "fetching the snapshot at entry {}, of {} bytes",
            snapshot.entry,
            snapshot.bytes
        );
        let goes_on = || !node.drain.is_stopping();
        let Some(copy) = snapshot.download(postgres, &node.path, goes_on)? else {
            return Ok(Step::Waited);
        };
        head.ensure_fits(copy.edit(Membership::of)?.as_ref())?;
        node.close_file();
        copy.install()?;
        node.open_file()?;
        Ok(Step::Progressed)
    }
}
