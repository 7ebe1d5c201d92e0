//! The entries of a cluster's log: how they are made, appended, read and trimmed.

use std::io::{Read, Write};

use flate2::Compression;
use flate2::bufread::ZlibDecoder;
use flate2::write::ZlibEncoder;
use sha2::{Digest, Sha256};

use super::head::position;
use super::postgres::{ASYNCHRONOUSLY, DELETION, Postgres, SYNCHRONOUSLY, TRANSFER};
use super::problem::Result;
use crate::service::db::Position;
use crate::value::Timestamp;

/// About what PostgreSQL needs for an entry's row, besides its changes.
const ROW_BYTES: i64 = 128;

// One read ends at the first of these.
const ENTRIES_PER_READ: i64 = 1024;
const BYTES_PER_READ: i64 = 256 << 10;

const ENTRIES_PER_TRIM: i64 = 20_000;

/// No entry and no part of a snapshot comes near this.
const MAX_INFLATED_BYTES: u64 = 256 << 20;

pub struct Entry {
    pub position: Position,
    pub compressed: Vec<u8>,
}

pub fn compress(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).expect("a vector takes any write")
}

/// It fails on bytes that do not match their checksum.
pub fn inflate(compressed: &[u8]) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    ZlibDecoder::new(compressed).take(MAX_INFLATED_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

impl Entry {
    pub fn after(previous: Position, compressed: Vec<u8>) -> Self {
        Self { position: next(previous, &compressed), compressed }
    }

    pub fn follows(&self, previous: Position) -> bool {
        self.position == next(previous, &self.compressed)
    }
}

fn next(previous: Position, compressed: &[u8]) -> Position {
    let digest = Sha256::new_with_prefix(previous.digest).chain_update(compressed).finalize();
    Position { entry: previous.entry + 1, digest: digest.into() }
}

/// Appends the entry that follows `previous`, and renews the lease. Says `false` if the fence has
/// kept it out.
///
/// It can be sent again until it is acknowledged. To find the entry there would not be enough, as a
/// standby may lack it. A second try writes the head again, and so waits for the standby too.
pub fn append(postgres: &mut Postgres, term: i64, previous: Position, new: &Entry) -> Result<bool> {
    let sql = format!(
        "WITH fence AS (
             UPDATE semel.head SET entry = $3, digest = $4, confirmed = greatest(confirmed, $3 - 1),
                 written = written + ($3 - entry) * (length($5) + {ROW_BYTES}),
                 beat = $6, clock = greatest(clock, $7)
             WHERE term = $1 AND digest IN ($2, $4) AND stage = 'running' AND {SYNCHRONOUSLY}
             RETURNING written
         ), appended AS (
             INSERT INTO semel.log SELECT $3, $4, written, $5 FROM fence ON CONFLICT DO NOTHING
         )
         SELECT true FROM fence"
    );
    let (Position { entry, digest }, bytes) = (new.position, &new.compressed[..]);
    let (beat, now) = (fastrand::i64(..), Timestamp::wall().0);
    let rows =
        postgres.query(&sql, &[&term, &previous.digest, &entry, &digest, &bytes, &beat, &now]);
    Ok(!rows?.is_empty())
}

/// Renews the lease, and confirms the log up to its `end`. Says `false` if the term is over.
pub fn renew(postgres: &mut Postgres, term: i64, end: Position) -> Result<bool> {
    let sql = format!(
        "UPDATE semel.head SET confirmed = entry, beat = $3, clock = greatest(clock, $4)
         WHERE term = $1 AND digest = $2 AND stage = 'running' AND {SYNCHRONOUSLY} RETURNING true"
    );
    let (beat, now) = (fastrand::i64(..), Timestamp::wall().0);
    Ok(!postgres.query(&sql, &[&term, &end.digest, &beat, &now])?.is_empty())
}

/// Lets another node take over at once, unless the log has lost entries of this term. The leader
/// must have stopped answering.
pub fn release(postgres: &mut Postgres, term: i64, acknowledged: Position) -> Result<()> {
    let sql = format!(
        "UPDATE semel.head SET term = NULL, leader = NULL, beat = $3, clock = greatest(clock, $4),
             confirmed = CASE WHEN digest = $2 THEN entry ELSE confirmed END
         WHERE term = $1 AND entry >= $5 AND {SYNCHRONOUSLY}"
    );
    let (beat, now) = (fastrand::i64(..), Timestamp::wall().0);
    let Position { entry, digest } = acknowledged;
    postgres.query(&sql, &[&term, &digest, &beat, &now, &entry]).map(drop)
}

/// Whether the log has this very entry. `None` while a standby may still lack it.
pub fn has(postgres: &mut Postgres, Position { entry, digest }: Position) -> Result<Option<bool>> {
    let sql = "SELECT confirmed >= $1 FROM semel.head
               WHERE EXISTS (SELECT FROM semel.log WHERE entry = $1 AND digest = $2)";
    match postgres.query(sql, &[&entry, &digest])?.pop() {
        Some(row) => Ok(row.try_get::<_, bool>(0)?.then_some(true)),
        None => Ok(Some(false)),
    }
}

/// Some of the entries from `first` to `last`. There are none if `first` has been trimmed.
pub fn read(postgres: &mut Postgres, first: i64, last: i64) -> Result<Vec<Entry>> {
    let sql = format!(
        "SELECT entry, digest, changes FROM semel.log
         WHERE entry BETWEEN $1 AND least($2, $1 + {ENTRIES_PER_READ})
           AND written <= (SELECT written FROM semel.log WHERE entry = $1) + {BYTES_PER_READ}
         ORDER BY entry"
    );
    let entry = |row| Ok(Entry { position: position(row)?, compressed: row.try_get("changes")? });
    postgres.query_within(TRANSFER, &sql, &[&first, &last])?.iter().map(entry).collect()
}

/// Deletes some of the entries up to `last`, but none that the snapshot lacks.
pub fn trim(postgres: &mut Postgres, last: i64) -> Result<()> {
    let sql = format!(
        "DELETE FROM semel.log WHERE {ASYNCHRONOUSLY} AND entry <= least(
             $1, (SELECT entry FROM semel.snapshot),
             (SELECT min(entry) FROM semel.log) + {ENTRIES_PER_TRIM})"
    );
    postgres.query_within(DELETION, &sql, &[&last]).map(drop)
}
