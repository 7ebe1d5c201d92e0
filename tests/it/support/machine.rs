//! A machine whose clock can be set and whose disk can fail, for a server on a `semel.db`.
//! `machine.c` does that from inside the server's process, at the C library's edge.

use std::fs;
use std::process::Command;
use std::sync::LazyLock;

use super::{Folder, Ran, Server, eventually, semel};

static LIBRARY: LazyLock<String> = LazyLock::new(|| {
    let library = format!("{}/machine.so", env!("CARGO_TARGET_TMPDIR"));
    let draft = format!("{library}.{}", std::process::id());
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/support/machine.c");
    Ran::of(Command::new("cc").args(["-shared", "-fPIC", "-o", &draft, source, "-ldl"])).exits(0);
    fs::rename(draft, &library).unwrap();
    library
});

pub struct Machine(Folder);

impl Machine {
    pub fn new() -> Self {
        Self(Folder::new())
    }

    pub fn semel(&self, arguments: &[&str]) -> Command {
        let mut command = semel(arguments);
        command.env("LD_PRELOAD", &*LIBRARY).env("MACHINE", self.0.file(""));
        command
    }

    pub fn serve(&self, db: &str) -> Server {
        Server::of(&mut self.semel(&["serve", "-q", "--db", db, "--json", "--listen=127.0.0.1:0"]))
    }

    /// The clock runs on from this RFC 3339 time.
    pub fn set_clock(&self, time: &str) {
        let offset =
            time.parse::<jiff::Timestamp>().unwrap().duration_since(jiff::Timestamp::now());
        self.put("clock", offset.as_secs());
    }

    /// The clock stands at so many seconds since 1970.
    pub fn stop_clock_at(&self, seconds: i64) {
        self.put("stopped-clock", seconds);
    }

    fn put(&self, control: &str, number: i64) {
        fs::write(self.0.file("draft"), number.to_string()).unwrap();
        fs::rename(self.0.file("draft"), self.0.file(control)).unwrap();
    }

    /// With `failing-writes` or `failing-syncs`, those calls on the database get an I/O error, and
    /// with `failing-syncs-of-log` the log's syncs do. With `stalling`, a write to the log does not
    /// return, and with `stalling-syncs` a sync of it does not.
    pub fn begin(&self, trouble: &str) {
        let _ = fs::remove_file(self.0.file("stalled"));
        fs::write(self.0.file(trouble), "").unwrap();
    }

    pub fn end(&self, trouble: &str) {
        fs::remove_file(self.0.file(trouble)).unwrap();
    }

    /// Kills a process before its `nth` call that syncs, renames, links or removes a file.
    pub fn kill_at_step(&self, nth: usize) {
        fs::write(self.0.file("last-step"), nth.to_string()).unwrap();
    }

    pub fn wait_for_stall(&self) {
        eventually(|| fs::metadata(self.0.file("stalled")).ok());
    }

    /// From now on, each sync copies its file. Gives the path of the database among those copies,
    /// which are what a loss of power would leave.
    pub fn keep_only_what_is_synced(&self, db: &str) -> String {
        fs::create_dir(self.0.file("synced")).unwrap();
        fs::copy(db, self.0.file("synced/semel.db")).unwrap();
        self.0.file("synced/semel.db")
    }
}
