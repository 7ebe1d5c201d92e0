//! What each node says of itself, for `semel cluster status` and to settle who makes a snapshot.

use super::postgres::{ASYNCHRONOUSLY, Postgres};
use super::problem::{Cause, Result};

/// A node that has been silent for longer counts as gone.
const PRESENT_SECONDS: i64 = 5;

pub struct Member {
    pub url: String,
    /// The last that its file has, and -1 while it has no file.
    pub entry: i64,
    pub wiped_erasures: i64,
    pub problem: Option<Cause>,
    pub silent_seconds: i64,
}

impl Member {
    pub fn is_present(&self) -> bool {
        self.silent_seconds <= PRESENT_SECONDS
    }

    /// Also forgets the nodes that have been gone for an hour.
    pub fn announce(&self, postgres: &mut Postgres) -> Result<()> {
        let sql = format!(
            "WITH forgotten AS (
                 DELETE FROM semel.nodes WHERE seen_at < now() - interval '1 hour' AND url <> $1
             )
             INSERT INTO semel.nodes SELECT $1, $2, $3, $4, now() WHERE {ASYNCHRONOUSLY}
             ON CONFLICT (url) DO UPDATE
             SET entry = $2, wiped_erasures = $3, problem = $4, seen_at = now()"
        );
        let problem = self.problem.map(Cause::word);
        postgres.query(&sql, &[&&*self.url, &self.entry, &self.wiped_erasures, &problem]).map(drop)
    }
}

/// In the order of their URLs.
pub fn read(postgres: &mut Postgres) -> Result<Vec<Member>> {
    let sql = "SELECT *, extract(epoch FROM now() - seen_at)::bigint AS silent_seconds
               FROM semel.nodes ORDER BY url";
    let member = |row: tokio_postgres::Row| {
        Ok(Member {
            url: row.try_get("url")?,
            entry: row.try_get("entry")?,
            wiped_erasures: row.try_get("wiped_erasures")?,
            problem: row.try_get::<_, Option<_>>("problem")?.and_then(Cause::from_word),
            silent_seconds: row.try_get("silent_seconds")?,
        })
    };
    postgres.query(sql, &[])?.into_iter().map(member).collect()
}
