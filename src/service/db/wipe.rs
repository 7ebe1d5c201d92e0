//! Takes erased text out of the bytes of the file and of its write-ahead log.
//!
//! With `secure_delete`, SQLite zeroes what it deletes. But when it moves rows about in a page, it
//! can leave an older copy of one in that page's unused space. `VACUUM` would remove those, and
//! stop every write meanwhile. So a *wipe* reads the whole file, and zeroes that space itself.
//!
//! It writes to the file only while the log is empty and it holds the write lock, so that nobody
//! can write those pages at the same time. It changes no byte that SQLite reads. Emptying the log
//! also makes every connection drop its cached pages, so the old bytes cannot come back.

use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use tokio::time::sleep;

use super::{Db, Tx};
use crate::service::{Code, Result};

/// How many pages are looked at between two rests, and wiped while writes wait.
const PAGES_PER_STEP: usize = 1024;

/// The waits for a reader that keeps the log from being emptied. Each try holds up writes a little.
const FIRST_RETRY: Duration = Duration::from_millis(50);
const LONGEST_RETRY: Duration = Duration::from_secs(60);

/// Notes that this write has erased text, so that a wipe follows, even after a crash.
pub fn note_erasure(tx: &Tx) -> Result<()> {
    tx.run("UPDATE installation SET erasures = erasures + 1", []).map(drop)
}

/// How many writes have erased text, and how many of those have been followed by a whole wipe.
pub fn erased_and_wiped(tx: &Tx) -> Result<(i64, i64)> {
    let sql = "SELECT erasures, wiped_erasures FROM installation";
    Ok(tx.first(sql, [], |row| Ok(row.try_into()?))?.ok_or(Code::Internal)?)
}

impl Db {
    /// As [`erased_and_wiped`]. For a cluster's leader, a wipe counts once the whole cluster has it.
    pub fn erased_and_wiped_everywhere(&self) -> Result<(i64, i64)> {
        let (erased, wiped) = self.read(erased_and_wiped)?;
        let elsewhere = self.gate.lease.as_ref().map_or(wiped, |lease| lease.wiped_elsewhere());
        Ok((erased, wiped.min(elsewhere)))
    }

    /// Wipes the file, if text has been erased since the last time. It blocks its thread for
    /// short whiles, and rests for as long in between.
    pub async fn wipe_if_due(&self) -> Result<()> {
        let (erased, wiped) = self.read(erased_and_wiped)?;
        if erased == wiped {
            return Ok(());
        }
        let page_bytes: u32 = self.read(|tx| tx.value("PRAGMA page_size", []))?;
        let mut page = vec![0; page_bytes as usize];
        let mut soiled = Vec::new();
        self.wipe_pages(&mut soiled, &mut page).await?;
        let end = self.file.database.metadata()?.len();
        let mut rested_at = Instant::now();
        // The first page has only the schema.
        for (n, offset) in (0..end).step_by(page.len()).enumerate().skip(1) {
            self.file.database.read_exact_at(&mut page, offset)?;
            if zero_unused(&mut page, end) {
                soiled.push(offset);
            }
            if soiled.len() == PAGES_PER_STEP {
                self.wipe_pages(&mut soiled, &mut page).await?;
            }
            if n % PAGES_PER_STEP == 0 {
                sleep(rested_at.elapsed().min(Duration::from_millis(100))).await;
                rested_at = Instant::now();
            }
        }
        self.wipe_pages(&mut soiled, &mut page).await?;
        let sql = "UPDATE installation SET wiped_erasures = ?";
        self.write(move |tx| tx.run_unrecorded(sql, [erased])).await.map(drop)
    }

    /// Empties the log, and wipes the pages at these offsets as they are then.
    async fn wipe_pages(&self, offsets: &mut Vec<u64>, page: &mut [u8]) -> Result<()> {
        let mut wipe = || {
            let end = self.file.database.metadata()?.len();
            offsets.drain(..).try_for_each(|offset| {
                self.file.database.read_exact_at(page, offset)?;
                match zero_unused(page, end) {
                    true => self.file.database.write_all_at(page, offset),
                    false => Ok(()),
                }
            })
        };
        let mut retry = FIRST_RETRY;
        while !self.file.checkpoints.while_log_is_empty(&mut wipe)? {
            if retry == LONGEST_RETRY {
                log::warn!("erased text cannot be wiped while another process reads the database");
            }
            sleep(retry).await;
            retry = (retry * 2).min(LONGEST_RETRY);
        }
        self.file.health.ensure_writable()
    }
}

/// Says whether that changed the page.
fn zero_unused(page: &mut [u8], file_bytes: u64) -> bool {
    let mut has_changed = false;
    for range in unused(page, file_bytes / page.len() as u64).unwrap_or_default() {
        has_changed |= page[range.clone()].iter().any(|byte| *byte != 0);
        page[range].fill(0);
    }
    has_changed
}

/// The unused parts of a b-tree page, by section 1.6 of SQLite's description of its file format.
/// `None` for any other page, and for one that is malformed.
fn unused(page: &[u8], pages_in_file: u64) -> Option<Vec<Range<usize>>> {
    let number_at =
        |at: usize| Some(usize::from(u16::from_be_bytes(*page.get(at..)?.first_chunk()?)));
    // Every other page that is in use starts with the number of a page.
    if u64::from(u32::from_be_bytes(*page.first_chunk()?)) <= pages_in_file {
        return None;
    }
    let header_bytes = match page[0] {
        2 | 5 => 12,
        10 | 13 => 8,
        _ => return None,
    };
    let gap = header_bytes + 2 * number_at(3)?..number_at(5)?;
    page.get(gap.clone())?;
    let (mut passed, mut free_block) = (gap.end, number_at(1)?);
    let mut ranges = vec![gap];
    while free_block != 0 {
        let content = free_block + 4..free_block + number_at(free_block + 2)?;
        page.get(content.clone()).filter(|_| free_block >= passed)?;
        (passed, free_block) = (content.end, number_at(free_block)?);
        ranges.push(content);
    }
    Some(ranges)
}
