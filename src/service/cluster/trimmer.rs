//! Keeps PostgreSQL's share of the data bounded, and free of erased text: it makes snapshots, and
//! trims the log behind them.

use std::io;
use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::head::Head;
use super::postgres::Postgres;
use super::problem::{Cause, Result};
use super::roster::{self, Member};
use super::snapshot::{self, Snapshot};
use super::{Node, log};
use crate::service::db::{self, Db};

const LOOK_EVERY: Duration = Duration::from_millis(500);

/// For how long the entries behind a snapshot are kept for a node that still needs them.
const KEEP_SECONDS: i64 = 60;

/// After a snapshot, a node rests for so many times as long as that took. So one erasure after
/// another cannot keep it busy.
const REST_FACTOR: u32 = 5;

const REST_AFTER_FAILURE: Duration = Duration::from_secs(5);

pub struct Trimmer {
    node: Arc<Node>,
    postgres: Postgres,
    rested_at: Instant,
}

impl Trimmer {
    pub fn new(node: &Arc<Node>) -> io::Result<Self> {
        Ok(Self { node: node.clone(), postgres: node.postgres()?, rested_at: Instant::now() })
    }

    pub fn run(mut self) {
        while !self.node.drain.is_stopping() {
            // The follower or the leader meets the same problem, and reports it.
            let _ = self.look();
            sleep(LOOK_EVERY);
        }
    }

    fn look(&mut self) -> Result<()> {
        let head = Head::read(&mut self.postgres)?;
        head.ensure_fits(self.node.membership()?.as_ref())?;
        head.ensure_running()?;
        let mut members = roster::read(&mut self.postgres)?;
        members.retain(Member::is_present);
        let Some(place) = place_in_line(&self.node.url, &members, &head) else { return Ok(()) };
        let snapshot = Snapshot::read(&mut self.postgres)?;
        if place == 0 && !snapshot.is_trimmed {
            let slowest = members.iter().map(|it| it.entry).filter(|entry| *entry >= 0).min();
            let kept_after = slowest.filter(|_| snapshot.age_seconds < KEEP_SECONDS);
            log::trim(&mut self.postgres, kept_after.unwrap_or(i64::MAX))?;
        }
        let Some(db) = self.node.db() else { return Ok(()) };
        let has_erased_text = db.read(db::erased_and_wiped)?.0 > snapshot.erasures;
        // The next in line steps in if the log goes on growing, since the first may lack the room.
        let is_due = snapshot.times_outgrown(&head) > place as i64 || has_erased_text && place == 0;
        if is_due && Instant::now() >= self.rested_at {
            self.make_snapshot(&db);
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

/// Among the nodes that could make a snapshot. The leader is last, since it has the requests too.
fn place_in_line(url: &str, members: &[Member], head: &Head) -> Option<usize> {
    let is_able = |member: &&Member| matches!(member.problem, None | Some(Cause::Full));
    let mut line = Vec::from_iter(members.iter().filter(is_able).map(|member| &member.url));
    line.sort_by_key(|url| head.lease.as_ref().is_some_and(|(_, leader)| leader == *url));
    line.iter().position(|other| *other == url)
}
