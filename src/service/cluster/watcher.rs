//! Watches who leads and how far the node's file is behind, and tells the roster. It has a thread
//! of its own, so that a node whose disk has stalled still passes requests on, and says what is wrong.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::Node;
use super::follower::{LOOK_EVERY, REST, TOLERATED_SKEW_SECONDS};
use super::head::Head;
use super::lag::Lag;
use super::lease::{LEASE, Sighting};
use super::node::Leader;
use super::postgres::Postgres;
use super::problem::Result;
use super::roster::{self, Member};
use super::snapshot::Snapshot;
use crate::service::db;

const ANNOUNCE_EVERY: Duration = Duration::from_secs(1);

pub struct Watcher {
    node: Arc<Node>,
    postgres: Postgres,
    sighting: Sighting,
    heard_at: Instant,
    announced_at: Option<Instant>,
    lag: Lag,
    /// The term and the beat at the last look.
    last_seen: Option<(i64, i64)>,
    /// The last term for which it has logged that its leader has this node's URL.
    namesake: Option<i64>,
}

impl Watcher {
    pub fn new(node: &Arc<Node>) -> io::Result<Self> {
        Ok(Self {
            node: node.clone(),
            postgres: node.postgres()?,
            sighting: Sighting::default(),
            heard_at: Instant::now(),
            announced_at: None,
            lag: Lag::new(),
            last_seen: None,
            namesake: None,
        })
    }

    /// Goes on while the node drains, for the requests that it still has to pass on.
    pub fn run(mut self, goes_on: impl Fn() -> bool) {
        while goes_on() {
            // The follower or the leader meets the same problem, and reports it.
            let looked = self.look();
            if self.heard_at.elapsed() > LEASE {
                self.set_leader(None);
            }
            sleep(if looked.is_ok() { LOOK_EVERY } else { REST });
        }
    }

    fn look(&mut self) -> Result<()> {
        let (head, file) = (Head::read(&mut self.postgres)?, self.node.membership()?);
        head.ensure_fits(file.as_ref())?;
        self.heard_at = Instant::now();
        let is_led = self.sighting.free_for(&head).is_none() && head.ensure_running().is_ok();
        self.set_leader(head.lease.clone().filter(|(_, url)| is_led && *url != self.node.url));
        self.warn_of_a_namesake(&head);
        let entry = file.map_or(-1, |file| file.position.entry);
        self.node.is_behind.store(self.lag.is_behind(entry, head.confirmed), SeqCst);
        self.node.gauges.entries_behind.set((head.confirmed - entry).max(0));
        if self.announced_at.is_none_or(|at| at.elapsed() >= ANNOUNCE_EVERY) {
            self.announced_at = Some(Instant::now());
            self.announce(&head, entry)?;
            if !is_led {
                self.postgres.hang_up();
            }
        }
        Ok(())
    }

    fn set_leader(&self, lease: Option<(i64, String)>) {
        let mut known = self.node.other_leader.write();
        if known.as_ref().map(|leader| leader.term) == lease.as_ref().map(|(term, _)| *term) {
            return;
        }
        known.iter().for_each(|leader| leader.is_gone.cancel());
        *known = lease.map(|(term, url)| Leader { term, url, is_gone: Default::default() });
        known.iter().for_each(|leader| log::info!("following {}", leader.url));
    }

    /// A lease under this node's URL is from before a restart, unless somebody goes on renewing it.
    fn warn_of_a_namesake(&mut self, head: &Head) {
        let Some((term, url)) = &head.lease else { return };
        let last_seen = self.last_seen.replace((*term, head.beat));
        let is_renewed = last_seen.is_some_and(|(last, beat)| last == *term && beat != head.beat);
        let is_own = *term == self.node.own_term.load(SeqCst);
        if *url == self.node.url
            && is_renewed
            && !is_own
            && self.namesake.replace(*term) != Some(*term)
        {
            log::error!("the leader is another node at {url}; give each its own --advertise");
        }
    }

    fn announce(&mut self, head: &Head, entry: i64) -> Result<()> {
        let Self { node, postgres, .. } = self;
        let is_skewed = |seconds: i64| seconds.abs() > TOLERATED_SKEW_SECONDS;
        let earlier_skew = node.gauges.skew_seconds.set(head.skew_seconds);
        if is_skewed(head.skew_seconds) && !is_skewed(earlier_skew) {
            log::warn!("this machine's clock is {} s from PostgreSQL's", head.skew_seconds.abs());
        }
        let wiped = node.db().map(|db| db.read(db::erased_and_wiped)).transpose()?;
        let wiped_erasures = wiped.map_or(0, |(_, wiped)| wiped);
        let (url, problem) = (node.url.clone(), node.problem());
        Member { url, entry, wiped_erasures, problem, silent_seconds: 0 }.announce(postgres)?;

        let (snapshot, members) = (Snapshot::read(postgres)?, roster::read(postgres)?);
        node.gauges.log_bytes.set(snapshot.log_bytes(head));
        if snapshot.is_trimmed {
            let present = members.iter().filter(|member| member.is_present());
            let wiped =
                present.map(|member| member.wiped_erasures).fold(snapshot.erasures, i64::min);
            node.wiped_everywhere.fetch_max(wiped, SeqCst);
        }
        Ok(())
    }
}
