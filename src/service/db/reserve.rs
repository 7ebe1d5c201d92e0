//! Keeps the last of the disk for the writes that stop spending or count it.

use std::path::Path;

/// The size of the reserve, or three quarters of the disk if that is less. The log may still have
/// to be copied into the file, and a revocation writes the records that it ends to the log again.
/// So the reserve must have room for two full logs.
const RESERVE_BYTES: u64 = 128 << 20;

/// How long a write goes on being taken as storage runs out. Each outlasts those before it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// It stops at the organization's quota, and at the disk's reserve.
    #[default]
    Usual,
    /// The owner tightens a rule, corrects the books or replaces a key. It passes the quota. It can
    /// be repeated without end, so it gets only half of the reserve.
    Correction,
    /// It ends something, so there can be no more of these than there are things to end.
    Ending,
}

/// The bytes that are free on a file's disk, and that disk's size. Some file systems report none.
pub(super) fn free_and_all_bytes(file: &Path) -> rustix::io::Result<Option<(u64, u64)>> {
    let disk = rustix::fs::statvfs(file)?;
    let bytes = |blocks: u64| blocks.saturating_mul(disk.f_frsize);
    Ok((disk.f_blocks > 0).then(|| (bytes(disk.f_bavail), bytes(disk.f_blocks))))
}

/// The lowest priority that a file's disk has room for.
pub(super) fn least_priority(file: &Path) -> Priority {
    // A disk that cannot be asked refuses the write itself.
    let Ok(Some((free, all))) = free_and_all_bytes(file) else { return Priority::Usual };
    match RESERVE_BYTES.min(all / 4 * 3) {
        reserve if free >= reserve => Priority::Usual,
        reserve if free >= reserve / 2 => Priority::Correction,
        _ => Priority::Ending,
    }
}
