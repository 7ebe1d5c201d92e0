//! Starts and stops processes, and knows nothing of HTTP. Each program has a process group of its
//! own, so that all of it can be killed.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fmt;
use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group};

/// How often a running program is looked at.
pub const POLL: Duration = Duration::from_millis(2);

/// How much of the end of its output is kept.
const TAIL_BYTES: usize = 2000;

/// Programs differ in which of these they read.
const NO_PROXY: [&str; 2] = ["no_proxy", "NO_PROXY"];

/// Loopback, and whatever the user already keeps from a proxy. A proxy cannot reach the sandbox.
fn unproxied_hosts() -> String {
    let mut lists = Vec::from_iter(NO_PROXY.iter().filter_map(|name| std::env::var(name).ok()));
    // `*` stands for every host only where it stands alone.
    if lists.iter().any(|list| list.trim() == "*") {
        return "*".to_owned();
    }
    lists.retain(|list| !list.is_empty());
    lists.dedup();
    lists.push("127.0.0.1,localhost".to_owned());
    lists.join(",")
}

pub type Environment = Vec<(String, OsString)>;

pub enum Ending {
    Exited(ExitStatus),
    Hung(Duration),
    /// It was killed because [`run`]'s caller asked for that.
    Stopped,
    NeverRan(io::Error),
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(status) => match status.code() {
                Some(code) => write!(f, "exited with status {code}"),
                None => write!(f, "was ended by {status}"),
            },
            Self::Hung(limit) => write!(f, "was still running after {} s", limit.as_secs_f64()),
            Self::Stopped => write!(f, "was stopped"),
            Self::NeverRan(error) => write!(f, "could not be started: {error}"),
        }
    }
}

pub struct Finished {
    pub ending: Ending,
    /// The end of its stdout and stderr.
    pub output: String,
}

impl Finished {
    pub fn is_success(&self) -> bool {
        matches!(self.ending, Ending::Exited(status) if status.success())
    }
}

/// Runs a command to its end, or until `should_stop` says so, and kills what is left of it.
pub fn run<E: From<io::Error>>(
    command: &[OsString],
    environment: &Environment,
    timeout: Duration,
    mut should_stop: impl FnMut() -> Result<bool, E>,
) -> Result<Finished, E> {
    let mut program = match Program::start(command, environment) {
        Ok(program) => program,
        Err(error) => {
            return Ok(Finished { ending: Ending::NeverRan(error), output: String::new() });
        }
    };
    let deadline = Instant::now() + timeout;
    let ending = loop {
        if should_stop()? {
            break Ending::Stopped;
        } else if let Some(status) = program.status()? {
            break Ending::Exited(status);
        } else if Instant::now() >= deadline {
            break Ending::Hung(timeout);
        }
        std::thread::sleep(POLL);
    };
    Ok(Finished { ending, output: program.end() })
}

struct Program {
    child: Child,
    tail: Arc<Mutex<VecDeque<u8>>>,
    /// Disconnects once all of the output has been read.
    drained: Receiver<()>,
}

impl Program {
    fn start(command: &[OsString], environment: &Environment) -> io::Result<Self> {
        let (program, arguments) = command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let (mut output, writer) = io::pipe()?;
        let child = Command::new(program)
            .args(arguments)
            .envs(NO_PROXY.map(|name| (name, unproxied_hosts())))
            .envs(environment.iter().cloned())
            .stdin(Stdio::null())
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .process_group(0)
            .spawn()?;
        let (reading, drained) = channel();
        let program = Self { child, tail: Arc::default(), drained };
        let tail = program.tail.clone();
        std::thread::Builder::new().spawn(move || {
            let (mut chunk, _reading) = ([0; 8192], reading);
            while let Ok(length @ 1..) = output.read(&mut chunk) {
                let mut tail = tail.lock();
                tail.extend(&chunk[..length]);
                let excess = tail.len().saturating_sub(TAIL_BYTES);
                tail.drain(..excess);
            }
        })?;
        Ok(program)
    }

    fn status(&mut self) -> io::Result<Option<ExitStatus>> {
        self.child.try_wait()
    }

    /// Kills what is left of it, and gives the end of its output.
    fn end(mut self) -> String {
        self.kill();
        // A process that left the group may keep the pipe open.
        let _ = self.drained.recv_timeout(Duration::from_millis(50));
        let mut tail = self.tail.lock();
        // A full tail may start in the middle of a secret, which could then not be recognized.
        if tail.len() == TAIL_BYTES {
            while tail.pop_front().is_some_and(|byte| !byte.is_ascii_whitespace()) {}
        }
        String::from_utf8_lossy(tail.make_contiguous()).into_owned()
    }

    fn kill(&mut self) {
        // These fail only where it has ended already.
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        if matches!(self.status(), Ok(None)) {
            self.kill();
        }
    }
}

/// Processes that left their program's group. On Linux they become the check's own children as
/// their parents die, and dropping this kills them.
pub struct Strays;

#[cfg(not(target_os = "linux"))]
impl Strays {
    pub fn adopt() -> Self {
        Self
    }
}

#[cfg(target_os = "linux")]
impl Strays {
    pub fn adopt() -> Self {
        let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
        Self
    }

    fn children() -> Vec<Pid> {
        let own = std::process::id().to_string();
        let child = |process: std::fs::DirEntry| {
            let stat = std::fs::read_to_string(process.path().join("stat")).ok()?;
            // "pid (name) state parent ...", where the name may hold anything.
            let parent = stat.rsplit_once(") ")?.1.split(' ').nth(1)?;
            Pid::from_raw(process.file_name().to_str()?.parse().ok()?).filter(|_| parent == own)
        };
        std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(child).collect()
    }
}

#[cfg(target_os = "linux")]
impl Drop for Strays {
    fn drop(&mut self) {
        use rustix::process::{WaitOptions, kill_process, waitpid};
        let end = |stray: &Pid| {
            kill_process(*stray, Signal::KILL).is_ok()
                && waitpid(Some(*stray), WaitOptions::empty()).is_ok()
        };
        // Each round leaves the next generation to be adopted.
        while Self::children().into_iter().filter(end).count() > 0 {}
    }
}
