//! Making a cluster from a file, looking at it, and taking a file out of it again.

use std::error::Error;
use std::fmt::Write;
use std::path::Path;
use std::sync::Arc;
use std::thread::sleep;
use std::time::Instant;

use super::follower::{LOOK_EVERY, Step};
use super::head::{self, Head, Stage};
use super::lease::{LEASE, Sighting};
use super::postgres::Postgres;
use super::problem::{Cause, Problem};
use super::snapshot::{self, Snapshot};
use super::{Address, Follower, Node, roster};
use crate::service::accounts::installation::{self, Purpose};
use crate::service::accounts::key;
use crate::service::db::{self, Db, FileError, Membership, Options, Position, Tx};
use crate::service::metrics::Metrics;
use crate::value::text::hex;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Another `init` may have started a cluster there since the stage was read.
const DROP_TABLES: &str = "
    LOCK semel.head;
    DO $$ BEGIN
        IF EXISTS (SELECT FROM semel.head WHERE stage IN ('running', 'halted')) THEN
            RAISE 'another cluster has been started there meanwhile';
        END IF;
    END $$;
    DROP TABLE semel.head, semel.log, semel.snapshot, semel.snapshot_parts, semel.nodes;";

fn about(path: &Path) -> impl Fn(FileError) -> String {
    move |error| format!("{} {error}", path.display())
}

/// Gives what to tell the operator. A run that was cut off can be repeated.
///
/// The file becomes the cluster's before the cluster starts, so there is no moment at which both
/// could be served.
pub fn init(address: Address, path: &Path) -> Result<String> {
    let for_real_use = |tx: &Tx| installation::ensure_purpose(tx, Purpose::Service);
    let db = Db::open(path, Options::OFFLINE, Arc::new(Metrics::new()), for_real_use);
    let (db, mut postgres) = (db.map_err(about(path))?, Postgres::at(&address.into())?);
    let found = match Head::read(&mut postgres) {
        Err(Problem { cause: Cause::NoCluster, .. }) => None,
        head => Some(head?),
    };
    let cluster_id = match (db.read(Membership::of)?, found) {
        (Some(file), Some(head)) if head.stage == Stage::Starting => {
            head.ensure_fits(Some(&file)).map(|()| file.cluster_id)?
        }
        (Some(_), _) => return Err(about(path)(FileError::InCluster).into()),
        (None, Some(head)) if matches!(head.stage, Stage::Running | Stage::Halted) => {
            let (schema, name) = (postgres.schema(), head::name(head.cluster_id));
            let advice = "to make another, add ?schema=NAME to the URL";
            return Err(format!("the schema {schema} has {name} already; {advice}").into());
        }
        (None, unfinished) => found_cluster(&mut postgres, &db, unfinished.is_some())?,
    };
    if !head::set_stage(&mut postgres, cluster_id, 0, Stage::Running)? {
        return Err("another `semel cluster init` has taken its place".into());
    }
    let made = format!("Made {} from {}.", head::name(cluster_id), path.display());
    Ok(format!("{made}\n{}", durability(&mut postgres)?))
}

/// Makes the tables and the first snapshot, and marks the file. Gives the cluster's id.
fn found_cluster(postgres: &mut Postgres, db: &Db, has_tables: bool) -> Result<i64> {
    let start = Position { entry: 0, digest: key::random_bytes() };
    let file = Membership { cluster_id: fastrand::i64(1..), position: start };
    let schema = postgres.schema().to_owned();
    let find = "SELECT FROM pg_namespace WHERE nspname = $1";
    // `IF NOT EXISTS` would need the right to make a schema, even where there is one.
    let prepare = match postgres.query(find, &[&&*schema])?.is_empty() {
        true => format!("CREATE SCHEMA \"{schema}\";"),
        false if has_tables => DROP_TABLES.to_owned(),
        false => String::new(),
    };
    let digest = hex(&start.digest);
    postgres.script(&format!(
        "{prepare} {}
         INSERT INTO semel.head (cluster_id, format, digest)
         VALUES ({}, {}, decode('{digest}', 'hex'));
         INSERT INTO semel.log SELECT 0, digest, 0, '' FROM semel.head",
        include_str!("schema.sql"),
        file.cluster_id,
        db::current_format(),
    ))?;
    let copy = db.snapshot().map_err(about(db.path()))?;
    copy.edit(|tx| file.store(tx)).map_err(about(db.path()))?;
    if !snapshot::upload(postgres, &copy)? {
        return Err("another `semel cluster init` has taken its place".into());
    }
    db.write(move |tx| file.store(tx)).wait()?;
    Ok(file.cluster_id)
}

/// What an answered write outlasts, by PostgreSQL's settings.
fn durability(postgres: &mut Postgres) -> Result<&'static str> {
    let sql = "SELECT current_setting('fsync') = 'on', current_setting('synchronous_standby_names') <> ''";
    let row = postgres.query(sql, &[])?.pop().ok_or("PostgreSQL has no settings")?;
    Ok(match (row.try_get(0)?, row.try_get(1)?) {
        (false, _) => {
            "PostgreSQL has fsync off, so a loss of power there can lose answered writes."
        }
        (true, true) => "PostgreSQL commits each write on a synchronous standby too.",
        (true, false) => {
            "PostgreSQL names no synchronous standby, so each write relies on its storage."
        }
    })
}

/// Gives the text, and whether the cluster has a leader. To know that, it waits for a renewal.
pub fn status(address: Address) -> Result<(String, bool)> {
    let mut postgres = Postgres::at(&address.into())?;
    let (mut head, mut sighting) = (Head::read(&mut postgres)?, Sighting::default());
    head.ensure_fits(None)?;
    head.ensure_running()?;
    let first_beat = head.beat;
    while head.beat == first_beat && sighting.free_for(&head).is_none() {
        sleep(LOOK_EVERY);
        head = Head::read(&mut postgres)?;
    }
    let leader = head.lease.as_ref().filter(|_| head.beat != first_beat).map(|(_, url)| &**url);
    let snapshot = Snapshot::read(&mut postgres)?;
    let mut text = format!(
        "Leader    {}\nLog       {} entries, with {} bytes after the snapshot\n\
         Snapshot  at entry {}, of {} bytes\n\n",
        leader.unwrap_or("none"),
        head.end.entry,
        snapshot.log_bytes(&head),
        snapshot.entry,
        snapshot.bytes,
    );
    for member in roster::read(&mut postgres)? {
        let state = match member.problem {
            _ if !member.is_present() => "is gone".to_owned(),
            Some(cause) => format!("is not ready: {}", cause.sentence()),
            None if leader == Some(&member.url) => "leads".to_owned(),
            None => format!("follows, at entry {}", member.entry),
        };
        writeln!(text, "{} {state} (last heard {} s ago)", member.url, member.silent_seconds)?;
    }
    write!(text, "\nThis is {}. {}", head::name(head.cluster_id), durability(&mut postgres)?)?;
    Ok((text, leader.is_some()))
}

/// Brings a node's file up to the end of the log, ends the cluster, and makes the file a plain one.
/// A run that was cut off can be repeated.
pub fn leave(address: Address, path: &Path) -> Result<String> {
    let name = path.display().to_string();
    let node = Node::new(address, name.clone(), path.to_owned(), Options::OFFLINE);
    let node = node.map_err(about(path))?;
    let mut follower = Follower::new(&node)?;
    let file = node.membership()?.ok_or_else(|| about(path)(FileError::Missing))?;
    let head = Head::read(&mut follower.postgres)?;
    head.ensure_fits(Some(&file))?;
    let has_lost_writes = head.stage != Stage::Leaving
        && head.halt(&mut follower.postgres, file.position, &name)?
        && file.position.entry >= head.lost_entry;
    // Whether it is the file that an earlier run may have chosen.
    let is_furthest = match head.lost_entry {
        0 => file.position == head.end,
        lost_entry => file.position.entry == lost_entry,
    };
    let beat = match head.stage {
        _ if has_lost_writes => head.beat,
        Stage::Leaving if is_furthest => head.beat,
        _ => take_lease(&mut follower)?,
    };
    if !head::set_stage(&mut follower.postgres, head.cluster_id, beat, Stage::Leaving)? {
        return Err("a node has taken the lead meanwhile; stop every node first".into());
    }
    node.db().ok_or_else(|| about(path)(FileError::Missing))?.write(Membership::remove).wait()?;
    node.close_file();
    follower.postgres.script(DROP_TABLES)?;
    let has = match has_lost_writes {
        true => "has the writes that PostgreSQL lost, and none that the log took after that loss",
        false => "has all of its writes",
    };
    Ok(format!(
        "Ended {}. {name} {has}, and is a plain database again.",
        head::name(head.cluster_id)
    ))
}

/// Gives the beat of the term that it has begun.
fn take_lease(follower: &mut Follower) -> Result<i64> {
    let mut first_wait = None;
    loop {
        match follower.step()? {
            Step::TookLease(term) => return Ok(term.id),
            Step::Waited | Step::HeldBack => sleep(LOOK_EVERY),
            Step::Progressed => continue,
        }
        if first_wait.get_or_insert_with(Instant::now).elapsed() > LEASE * 2 {
            return Err("the cluster has a leader; stop every node first".into());
        }
    }
}
