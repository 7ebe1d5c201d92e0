//! A node's long work: making snapshots, trimming the log, and wiping erased text as a follower.

use std::io;
use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use tokio::runtime::Runtime;

use super::head::Head;
use super::postgres::Postgres;
use super::problem::{Cause, Result};
use super::roster::{self, Member};
use super::snapshot::{self, Snapshot};
use super::{Node, log};
use crate::service::admin::transfer::Inbox;
use crate::service::db::{self, Db};
use crate::value::runtime;

const LOOK_EVERY: Duration = Duration::from_millis(500);

/// For how long the entries behind a snapshot are kept for a node that still needs them.
const KEEP_SECONDS: i64 = 60;

/// After a snapshot, a node rests for so many times as long as that took. So one erasure after
/// another cannot keep it busy.
const REST_FACTOR: u32 = 5;

const REST_AFTER_FAILURE: Duration = Duration::from_secs(5);

pub struct Chores {
    node: Arc<Node>,
    postgres: Postgres,
    runtime: Runtime,
    rested_at: Instant,
}

impl Chores {
    pub fn new(node: &Arc<Node>) -> io::Result<Self> {
        let (postgres, rested_at) = (node.postgres()?, Instant::now());
        Ok(Self { node: node.clone(), postgres, runtime: runtime()?, rested_at })
    }

    pub fn run(mut self) {
        while !self.node.drain.is_stopping() {
            if let Some(db) = self.node.db() {
                if self.node.service().is_none()
                    && let Err(error) = self.keep_up_as_follower(&db)
                {
                    ::log::error!("cannot wipe erased text: {error}");
                    sleep(REST_AFTER_FAILURE);
                }
                // The follower or the leader meets the same problem, and reports it.
                let _ = self.bound_the_log(&db);
            }
            sleep(LOOK_EVERY);
        }
    }

    /// A leader's service does these by itself.
    fn keep_up_as_follower(&self, db: &Db) -> crate::service::Result<()> {
        if let Some(leader) = self.node.other_leader.read().clone() {
            let why = format!("this is a follower's file; import at the leader, {}", leader.url);
            Inbox::of(db.path()).refuse(&why)?;
        }
        self.runtime.block_on(db.wipe_if_due())
    }

    fn bound_the_log(&mut self, db: &Db) -> Result<()> {
        let head = Head::read(&mut self.postgres)?;
        head.ensure_fits(self.node.membership()?.as_ref())?;
        head.ensure_running()?;
        let mut members = roster::read(&mut self.postgres)?;
        members.retain(Member::is_present);
        // A follower does it if there is one, so that the leader has its machine for requests.
        let leads =
            |member: &&Member| head.lease.as_ref().is_some_and(|(_, url)| *url == member.url);
        let is_able = |member: &&Member| matches!(member.problem, None | Some(Cause::Full));
        if members.iter().filter(is_able).min_by_key(leads).is_none_or(|it| it.url != self.node.url)
        {
            return Ok(());
        }
        let snapshot = Snapshot::read(&mut self.postgres)?;
        if !snapshot.is_trimmed {
            let slowest =
                members.iter().map(|member| member.entry).filter(|entry| *entry >= 0).min();
            let kept_after = slowest.filter(|_| snapshot.age_seconds < KEEP_SECONDS);
            log::trim(&mut self.postgres, kept_after.unwrap_or(i64::MAX))?;
        }
        let has_erased_text = db.read(db::erased_and_wiped)?.0 > snapshot.erasures;
        if (snapshot.is_outgrown(&head) || has_erased_text) && Instant::now() >= self.rested_at {
            self.make_snapshot(db);
        }
        Ok(())
    }

    fn make_snapshot(&mut self, db: &Db) {
        let began = Instant::now();
        let copy = db.snapshot().map_err(Into::into);
        let made = copy.and_then(|copy| snapshot::upload(&mut self.postgres, &copy));
        self.rested_at = Instant::now() + began.elapsed() * REST_FACTOR;
        match made {
            Ok(true) => ::log::info!("made a snapshot in {:.1?}", began.elapsed()),
            Ok(false) => {}
            Err(problem) => {
                ::log::error!("cannot make a snapshot, so the log is not trimmed: {problem}");
                self.rested_at += REST_AFTER_FAILURE;
            }
        }
    }
}
