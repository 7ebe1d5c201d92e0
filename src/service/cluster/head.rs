//! The one row that says where a cluster's log ends and who leads, and the statements that change
//! it. `schema.sql` explains its columns.

use tokio_postgres::Row;

use super::postgres::{Postgres, SYNCHRONOUSLY};
use super::problem::{Cause, Result};
use crate::service::db::{Membership, Position, current_format};
use crate::value::{Timestamp, choice};

choice! {
    Stage {
        /// `semel cluster init` has not finished.
        Starting = "starting",
        Running = "running",
        /// Its log has gone backwards.
        Halted = "halted",
        /// `semel cluster leave` has not finished.
        Leaving = "leaving",
    }
}

pub struct Head {
    pub cluster_id: i64,
    format: i64,
    pub stage: Stage,
    pub end: Position,
    pub confirmed: i64,
    pub written: i64,
    /// The term, and its leader's URL.
    pub lease: Option<(i64, String)>,
    pub beat: i64,
    pub clock: Timestamp,
    pub lost_entry: i64,
    witness: String,
    /// How far this machine's clock is ahead of PostgreSQL's.
    pub skew_seconds: i64,
}

pub fn position(row: &Row) -> Result<Position> {
    let digest = row.try_get::<_, &[u8]>("digest")?.try_into();
    let digest = digest.map_err(|_| Cause::OtherCluster.because("a digest has another length"))?;
    Ok(Position { entry: row.try_get("entry")?, digest })
}

impl Head {
    /// A standby's row may be old, so it counts as none.
    pub fn read(postgres: &mut Postgres) -> Result<Self> {
        let sql = "SELECT *, (extract(epoch FROM now()) * 1000)::bigint AS now FROM semel.head
                   WHERE NOT pg_is_in_recovery()";
        let Some(row) = postgres.query(sql, &[])?.pop() else {
            postgres.hang_up();
            return Err(Cause::Unreachable.because("a standby has answered"));
        };
        let stage = Stage::from_word(row.try_get("stage")?);
        Ok(Self {
            cluster_id: row.try_get("cluster_id")?,
            format: row.try_get("format")?,
            stage: stage.ok_or_else(|| Cause::OtherCluster.because("its stage is unknown"))?,
            end: position(&row)?,
            confirmed: row.try_get("confirmed")?,
            written: row.try_get("written")?,
            lease: row.try_get::<_, Option<_>>("term")?.zip(row.try_get("leader")?),
            beat: row.try_get("beat")?,
            clock: Timestamp(row.try_get("clock")?),
            lost_entry: row.try_get("lost_entry")?,
            witness: row.try_get("witness")?,
            skew_seconds: (Timestamp::wall().0 - row.try_get::<_, i64>("now")?) / 1000,
        })
    }

    /// `file` is `None` for a node that has no file yet.
    pub fn ensure_fits(&self, file: Option<&Membership>) -> Result<()> {
        let (its, own) = (self.format, current_format());
        if its != i64::from(own) {
            let detail = format!("it has format {its}, and this semel has format {own}");
            return Err(Cause::OtherCluster.because(detail));
        }
        match file {
            Some(Membership { cluster_id, .. }) if *cluster_id != self.cluster_id => {
                Err(Cause::OtherCluster.because(format_args!(
                    "it is {}, and the file belongs to {}",
                    name(self.cluster_id),
                    name(*cluster_id)
                )))
            }
            _ => Ok(()),
        }
    }

    pub fn ensure_running(&self) -> Result<()> {
        match self.stage {
            Stage::Running => Ok(()),
            Stage::Starting => {
                Err(Cause::NoCluster.because("`semel cluster init` has not finished"))
            }
            Stage::Leaving => Err(Cause::NoCluster.because("`semel cluster leave` has ended it")),
            Stage::Halted => Err(Cause::Backwards.because(format_args!(
                "PostgreSQL has lost commits, as when an asynchronous standby is promoted. The \
                 file of {} has them, up to entry {}. Stop every node, run `semel cluster leave` \
                 on that file, and start a new cluster from it",
                self.witness, self.lost_entry
            ))),
        }
    }

    /// Begins a term, unless the lease has been renewed or taken since this row was read.
    pub fn take_lease(
        &self,
        postgres: &mut Postgres,
        (term, url): (i64, &str),
        clock: Timestamp,
    ) -> Result<bool> {
        let sql = format!(
            "UPDATE semel.head SET term = $1, beat = $1, leader = $2, clock = $3
             WHERE beat = $4 AND stage = 'running' AND {SYNCHRONOUSLY} RETURNING true"
        );
        Ok(!postgres.query(&sql, &[&term, &url, &clock.0, &self.beat])?.is_empty())
    }

    /// Stops the cluster for good, if its log has no such entry as a node's file ends with. An entry
    /// that has been trimmed cannot be compared. Says whether it did.
    pub fn halt(&self, postgres: &mut Postgres, file: Position, url: &str) -> Result<bool> {
        let sql = format!(
            "UPDATE semel.head SET stage = 'halted', lost_entry = greatest(lost_entry, $1),
                 witness = CASE WHEN $1 > lost_entry THEN $3 ELSE witness END
             WHERE cluster_id = $4 AND stage IN ('running', 'halted') AND {SYNCHRONOUSLY}
               AND (entry < $1 OR entry = $1 AND digest <> $2
                    OR EXISTS (SELECT FROM semel.log WHERE entry = $1 AND digest <> $2))
             RETURNING true"
        );
        Ok(!postgres.query(&sql, &[&file.entry, &file.digest, &url, &self.cluster_id])?.is_empty())
    }
}

/// How a cluster's id is shown.
pub fn name(cluster_id: i64) -> String {
    format!("cluster {cluster_id:016x}")
}

/// A node that was cut off between a statement and its commit has left the row locked, until the
/// network gives up on it. This ends such a session. One that waits for a standby is left alone.
pub fn unlock(postgres: &mut Postgres) -> Result<()> {
    let sql = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
               WHERE backend_xid = (SELECT xmax FROM semel.head)
                 AND usename = current_user AND wait_event = 'ClientRead'
                 AND query_start < now() - interval '1 second'";
    postgres.query(sql, &[]).map(drop)
}

/// Says whether the cluster is at the stage `to` afterwards. `beat` is the one that it must have.
pub fn set_stage(postgres: &mut Postgres, cluster_id: i64, beat: i64, to: Stage) -> Result<bool> {
    let sql = format!(
        "UPDATE semel.head SET stage = $1 WHERE cluster_id = $2 AND beat = $3 AND {SYNCHRONOUSLY}
         RETURNING true"
    );
    Ok(!postgres.query(&sql, &[&to.word(), &cluster_id, &beat])?.is_empty())
}
