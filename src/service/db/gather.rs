//! Gathers a commit's writes to the write-ahead log into a few large ones.
//!
//! SQLite adds each page to the log as a *frame*, with one system call for the frame's header and
//! one for the page. Those calls were a quarter of the writer's work on many budgets. So for the
//! length of a `COMMIT`, the log's methods are replaced by some that hold frames back.
//!
//! No reader looks at a commit before its last frame is written, and that frame's header says that
//! it is the last. Nothing is held back from then on, so the log ends up with the same bytes, and
//! a write that fails still fails its commit.

#![expect(unsafe_code, reason = "rusqlite has no safe way to a file's methods")]

use std::ffi::{c_int, c_void};
use std::{ptr, slice};

use rusqlite::Connection;
use rusqlite::ffi::{self, SQLITE_IOERR, SQLITE_OK, sqlite3_file, sqlite3_io_methods};

use super::Tx;
use super::pairing::{FRAME_HEADER_BYTES, ends_a_commit};
use crate::service::Result;

/// SQLite's own method for Unix takes less than 128 KiB at a time.
const MAX_WRITE_BYTES: usize = (128 << 10) - 1;

/// `methods` is first, so that a pointer to it is a pointer to the whole.
#[repr(C)]
struct Gatherer {
    methods: sqlite3_io_methods,
    own_methods: sqlite3_io_methods,
    held: Vec<u8>,
    /// Where in the log the held bytes belong.
    offset: i64,
}

/// Commits the transaction of a connection to a file in WAL mode.
pub(super) fn commit(connection: &Connection) -> Result<()> {
    let mut log: *mut sqlite3_file = ptr::null_mut();
    // SAFETY: This control stores a pointer to the open log. The log stays open for as long as the
    // connection does, and only this thread uses either.
    let own_methods = unsafe {
        let (main, control) = (c"main".as_ptr(), ffi::SQLITE_FCNTL_JOURNAL_POINTER);
        ffi::sqlite3_file_control(connection.handle(), main, control, (&raw mut log).cast());
        log.as_ref().and_then(|log| log.pMethods.as_ref()).expect("the writer's log is open")
    };
    let mut gatherer = Gatherer {
        methods: sqlite3_io_methods { xWrite: Some(write), xRead: Some(read), ..*own_methods },
        own_methods: *own_methods,
        held: Vec::with_capacity(MAX_WRITE_BYTES),
        offset: 0,
    };
    // SAFETY: The gatherer outlives the log's pointer to it, and is not touched meanwhile. A panic
    // in between aborts the process, as any in the writer does.
    unsafe { (*log).pMethods = (&raw mut gatherer).cast() };
    let committed = Tx::new(connection).run("COMMIT", []);
    // SAFETY: As above.
    unsafe { (*log).pMethods = own_methods };
    assert!(committed.is_err() || gatherer.held.is_empty(), "a commit ends with its last frame");
    committed.map(drop)
}

impl Gatherer {
    /// # Safety
    /// `log` has a gatherer's methods, and nothing else refers to that gatherer.
    unsafe fn of<'a>(log: *mut sqlite3_file) -> &'a mut Self {
        unsafe { &mut *(*log).pMethods.cast_mut().cast() }
    }

    /// # Safety
    /// `log` is the file whose methods it has replaced.
    unsafe fn write_held(&mut self, log: *mut sqlite3_file) -> c_int {
        let (bytes, length) = (self.held.as_ptr().cast(), self.held.len() as c_int);
        let status = match self.own_methods.xWrite {
            _ if length == 0 => SQLITE_OK,
            Some(write) => unsafe { write(log, bytes, length, self.offset) },
            None => SQLITE_IOERR,
        };
        self.held.clear();
        status
    }
}

/// # Safety
/// Only SQLite calls this and [`read`], with the log and a buffer of `length` bytes.
unsafe extern "C" fn write(
    log: *mut sqlite3_file,
    bytes: *const c_void,
    length: c_int,
    offset: i64,
) -> c_int {
    let gatherer = unsafe { Gatherer::of(log) };
    let bytes = unsafe { slice::from_raw_parts(bytes.cast::<u8>(), length as usize) };
    let held = gatherer.held.len();
    let continues = held > 0 && offset == gatherer.offset + held as i64;
    let more_must_follow = match bytes.len() {
        FRAME_HEADER_BYTES => !ends_a_commit(bytes),
        // The page of such a frame, whose header is held.
        _ => continues,
    };
    if !continues || held + bytes.len() > MAX_WRITE_BYTES {
        match unsafe { gatherer.write_held(log) } {
            SQLITE_OK => gatherer.offset = offset,
            failure => return failure,
        }
    }
    gatherer.held.extend_from_slice(bytes);
    if more_must_follow { SQLITE_OK } else { unsafe { gatherer.write_held(log) } }
}

/// A transaction that has outgrown SQLite's cache reads its frames again as it commits, so
/// nothing may be held back from a read.
unsafe extern "C" fn read(
    log: *mut sqlite3_file,
    bytes: *mut c_void,
    length: c_int,
    offset: i64,
) -> c_int {
    let gatherer = unsafe { Gatherer::of(log) };
    match (unsafe { gatherer.write_held(log) }, gatherer.own_methods.xRead) {
        (SQLITE_OK, Some(read)) => unsafe { read(log, bytes, length, offset) },
        (SQLITE_OK, None) => SQLITE_IOERR,
        (failure, _) => failure,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With a small cache, SQLite writes frames before the commit, and then writes over them.
    #[test]
    fn a_log_that_is_recovered_has_every_commit_whatever_its_size() {
        let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(31));
        let connection = Connection::open(folder.path().join("db")).unwrap();
        let set_up = "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; CREATE TABLE t (pad)";
        connection.execute_batch(set_up).unwrap();
        let content = |connection: &Connection| -> Vec<Vec<u8>> {
            Tx::new(connection).values("SELECT pad FROM t ORDER BY rowid", []).unwrap()
        };
        for round in 0..60 {
            connection.pragma_update(None, "cache_size", [5, 2000][round % 2]).unwrap();
            connection.execute_batch("BEGIN").unwrap();
            for _ in 0..random.u32(1..80) {
                let sql = "REPLACE INTO t (rowid, pad) VALUES (?, randomblob(?))";
                connection.execute(sql, [random.u32(..50), random.u32(1..20_000)]).unwrap();
            }
            commit(&connection).unwrap();

            // A copy has no index of its log, so SQLite checks each frame's checksum.
            let copy = tempfile::tempdir().unwrap();
            for name in ["db", "db-wal"] {
                std::fs::copy(folder.path().join(name), copy.path().join(name)).unwrap();
            }
            let recovered = Connection::open(copy.path().join("db")).unwrap();
            assert!(content(&recovered) == content(&connection), "round {round}");
        }
    }
}
