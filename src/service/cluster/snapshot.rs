//! The copy of a file that PostgreSQL keeps, so that new nodes can start and the log can be trimmed.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use super::head::Head;
use super::log::{compress, inflate};
use super::postgres::{ASYNCHRONOUSLY, DELETION, Postgres, SYNCHRONOUSLY, TRANSFER};
use super::problem::{Cause, Result};
use crate::service::db::{self, Draft, Membership};

/// Of the file, before compression.
const PART_BYTES: u64 = 2 << 20;

/// One sync of a whole large file would hold up all else on its disk.
const PARTS_PER_SYNC: i64 = 16;

/// A new snapshot is due once the log behind this one is as large as it is, and at least this large.
const MIN_LOG_BYTES: i64 = 64 << 20;

/// `schema.sql` explains most of these.
pub struct Snapshot {
    id: i64,
    pub entry: i64,
    written: i64,
    pub erasures: i64,
    parts: i64,
    pub bytes: i64,
    pub age_seconds: i64,
    /// Whether the log has none of the entries that it stands for.
    pub is_trimmed: bool,
}

impl Snapshot {
    pub fn read(postgres: &mut Postgres) -> Result<Self> {
        let sql = "SELECT *, extract(epoch FROM now() - made_at)::bigint AS age_seconds,
                       coalesce((SELECT min(entry) FROM semel.log) > entry, true) AS is_trimmed
                   FROM semel.snapshot";
        let row = postgres.query(sql, &[])?.pop();
        let row = row.ok_or_else(|| Cause::NoCluster.because("it has no snapshot"))?;
        Ok(Self {
            id: row.try_get("id")?,
            entry: row.try_get("entry")?,
            written: row.try_get("written")?,
            erasures: row.try_get("erasures")?,
            parts: row.try_get("parts")?,
            bytes: row.try_get("bytes")?,
            age_seconds: row.try_get("age_seconds")?,
            is_trimmed: row.try_get("is_trimmed")?,
        })
    }

    /// The size of the entries that came after it.
    pub fn log_bytes(&self, head: &Head) -> i64 {
        head.written - self.written
    }

    /// A new one is due from 1 on.
    pub fn times_outgrown(&self, head: &Head) -> i64 {
        self.log_bytes(head) / self.bytes.max(MIN_LOG_BYTES)
    }

    /// Gives `None` if `goes_on` has said no, or a newer snapshot has taken its place meanwhile.
    pub fn download(
        &self,
        postgres: &mut Postgres,
        destination: &Path,
        goes_on: impl Fn() -> bool,
    ) -> Result<Option<Draft>> {
        let draft = Draft::beside(destination)?;
        let mut file = File::create(draft.path())?;
        let sql = "SELECT bytes FROM semel.snapshot_parts WHERE snapshot_id = $1 AND part = $2";
        for part in 1..=self.parts {
            let row = postgres.query_within(TRANSFER, sql, &[&self.id, &part])?.pop();
            let Some(row) = row.filter(|_| goes_on()) else { return Ok(None) };
            file.write_all(&inflate(row.try_get(0)?)?)?;
            if part % PARTS_PER_SYNC == 0 {
                file.sync_data()?;
            }
        }
        Ok(Some(draft))
    }
}

/// Makes `copy` the cluster's snapshot, in one step at the end. Says `false` if another node has
/// begun to upload one meanwhile, or if the log no longer has the entry that the copy ends with.
pub fn upload(postgres: &mut Postgres, copy: &Draft) -> Result<bool> {
    let (file, (erasures, _)) =
        copy.edit(|tx| Ok((Membership::of(tx)?, db::erased_and_wiped(tx)?)))?;
    let end = file.ok_or(db::FileError::NotInCluster)?.position;
    let id = fastrand::i64(1..);
    let claim = format!(
        "WITH claimed AS (UPDATE semel.snapshot SET next_id = $1 WHERE {ASYNCHRONOUSLY} RETURNING id)
         DELETE FROM semel.snapshot_parts WHERE snapshot_id <> (SELECT id FROM claimed)"
    );
    postgres.query_within(DELETION, &claim, &[&id])?;

    let add = format!(
        "INSERT INTO semel.snapshot_parts SELECT $1, $2, $3 FROM semel.snapshot
         WHERE next_id = $1 AND {ASYNCHRONOUSLY} RETURNING true"
    );
    let (file, mut parts, mut bytes) = (File::open(copy.path())?, 0, 0);
    let mut part = Vec::new();
    while (&file).take(PART_BYTES).read_to_end(&mut part)? > 0 {
        let compressed = compress(&part);
        (parts, bytes) = (parts + 1, bytes + compressed.len() as i64);
        if postgres.query_within(TRANSFER, &add, &[&id, &parts, &&compressed[..]])?.is_empty() {
            return Ok(false);
        }
        part.clear();
    }

    // The parts are counted, since PostgreSQL may have lost some in a failover.
    let publish = format!(
        "WITH published AS (
             UPDATE semel.snapshot AS snapshot
             SET id = $1, next_id = NULL, parts = $2, bytes = $3, erasures = $4, made_at = now(),
                 entry = log.entry, written = log.written
             FROM semel.log
             WHERE log.entry = $5 AND log.digest = $6 AND log.entry > snapshot.entry
               AND next_id = $1 AND {SYNCHRONOUSLY}
               AND (SELECT count(*) FROM semel.snapshot_parts WHERE snapshot_id = $1) = $2
             RETURNING true
         ), replaced AS (
             DELETE FROM semel.snapshot_parts
             WHERE snapshot_id <> $1 AND EXISTS (SELECT FROM published)
         )
         SELECT true FROM published"
    );
    let rows = postgres.query_within(
        DELETION,
        &publish,
        &[&id, &parts, &bytes, &erasures, &end.entry, &end.digest],
    );
    Ok(!rows?.is_empty())
}
