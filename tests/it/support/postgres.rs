//! PostgreSQL servers of a test's own, on loopback.

use std::fs;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use rustix::process::{Pid, Signal, geteuid, kill_process};

use super::{Folder, Ran, eventually};

pub const PASSWORD: &str = "made-up-pa55word";

/// The folder of its programs. Debian keeps that off the path.
static PROGRAMS: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let told = Command::new("pg_config").arg("--bindir").output().ok()?;
    let folder = PathBuf::from(String::from_utf8(told.stdout).ok()?.trim());
    folder.join("initdb").exists().then_some(folder)
});

/// It refuses to run as root.
static USER: LazyLock<Option<u32>> = LazyLock::new(|| {
    let id = || Ran::of(Command::new("id").args(["-u", "postgres"])).stdout.trim().parse().unwrap();
    geteuid().is_root().then(id)
});

/// Says `false`, for the test to end at once, on a machine that lacks a program. In CI it fails.
pub fn has_program(name: &str, is_there: bool) -> bool {
    assert!(is_there || std::env::var_os("NEEDS_POSTGRES").is_none(), "{name} is not installed");
    if !is_there {
        eprintln!("skipped, since {name} is not installed");
    }
    is_there
}

/// A loopback address that no other test uses, so that a port which is freed stays free.
pub fn own_host() -> String {
    format!("127.{}.{}.{}", fastrand::u8(1..), fastrand::u8(..), fastrand::u8(1..255))
}

pub fn as_postgres_user(mut command: Command) -> Command {
    if let Some(user) = *USER {
        command.uid(user);
    }
    command.current_dir("/").env("PGPASSWORD", PASSWORD).env("PGUSER", "semel");
    command
}

fn program(name: &str) -> Command {
    as_postgres_user(Command::new(PROGRAMS.as_ref().unwrap().join(name)))
}

pub struct Postgres {
    pub folder: Folder,
    pub host: String,
    server: Option<Child>,
}

impl Postgres {
    /// `None` on a machine that has no PostgreSQL.
    pub fn start() -> Option<Self> {
        has_program("PostgreSQL", PROGRAMS.is_some()).then_some(())?;
        let mut postgres = Self::empty(own_host());
        let password = postgres.file("password", PASSWORD);
        let init = ["--no-sync", "--auth=scram-sha-256", "--username=semel", "--pwfile", &password];
        Ran::of(program("initdb").args(init).arg(postgres.data())).exits(0);
        // SCRAM is slow in a build that is not optimized, so only the tests of TLS use it.
        let everyone = "hostssl all all 127.0.0.0/8 scram-sha-256\n\
                        host all,replication all 127.0.0.0/8 password";
        postgres.file("data/pg_hba.conf", everyone);
        postgres.resume();
        Some(postgres)
    }

    fn empty(host: String) -> Self {
        let folder = Folder::new();
        chown(folder.file(""), *USER, None).unwrap();
        Self { folder, host, server: None }
    }

    fn data(&self) -> String {
        self.folder.file("data")
    }

    /// Writes a file that only the server's user can read.
    pub fn file(&self, name: &str, text: &str) -> String {
        let path = self.folder.file(name);
        fs::write(&path, text).unwrap();
        chown(&path, *USER, None).unwrap();
        fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o600)).unwrap();
        path
    }

    pub fn standby_at(&self, host: String) -> Self {
        let mut standby = Self::empty(host);
        let copy = ["--no-sync", "--checkpoint=fast", "-R", "-h", &self.host, "-p", "5432", "-D"];
        Ran::of(program("pg_basebackup").args(copy).arg(standby.data())).exits(0);
        standby.resume();
        standby
    }

    pub fn resume(&mut self) {
        let place = ["-h", &self.host, "-p", "5432", "-k", "", "-D", &self.data()];
        let mut server = program("postgres");
        // Its default must not matter to semel.
        server.args(place).args(["--synchronous_commit=off", "--shared_buffers=16MB"]);
        self.server = Some(server.stderr(Stdio::null()).spawn().unwrap());
        let is_ready =
            || program("pg_isready").args(["-q", "-h", &self.host, "-p", "5432"]).status();
        eventually(|| is_ready().unwrap().success().then_some(()));
    }

    /// Ends all its processes at once, with nothing more written or sent.
    pub fn crash(&mut self) {
        if let Some(mut server) = self.server.take() {
            kill_process(Pid::from_child(&server), Signal::QUIT).unwrap();
            server.wait().unwrap();
        }
    }

    pub fn promote(&self) {
        assert_eq!(self.sql("SELECT pg_promote()"), "t");
    }

    /// Changes a setting that needs no restart.
    pub fn set(&self, name: &str, value: &str) {
        self.sql(&format!("ALTER SYSTEM SET {name} = '{value}'"));
        self.sql("SELECT pg_reload_conf()");
        eventually(|| (self.sql(&format!("SHOW {name}")) == value).then_some(()));
    }

    #[track_caller]
    pub fn sql(&self, sql: &str) -> String {
        let place = ["-h", &self.host, "-p", "5432", "-d", "postgres"];
        Ran::of(program("psql").args(place).args(["-XAtc", sql])).exits(0).stdout.trim().to_owned()
    }

    /// Says how many commits were waiting for a standby.
    pub fn cancel_waits(&self) -> usize {
        let sql = "SELECT count(pg_cancel_backend(pid)) FROM pg_stat_activity
                   WHERE wait_event = 'SyncRep'";
        self.sql(sql).parse().unwrap()
    }

    pub fn address(&self) -> String {
        format!("{}:5432", self.host)
    }

    pub fn url(&self) -> String {
        url_of(&self.address())
    }
}

pub fn url_of(hosts: &str) -> String {
    format!("postgres://semel:{PASSWORD}@{hosts}/postgres")
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash();
    }
}
