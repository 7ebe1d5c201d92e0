//! The processes below a process, as Linux shows them in `/proc`. Elsewhere there seem to be none.

use std::path::Path;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

pub const IS_VISIBLE: bool = cfg!(target_os = "linux");

/// A process that waits for a disk, or is another user's, is not waited for after this long.
const MAX_STOPPING: Duration = Duration::from_millis(100);

struct Stat {
    pid: Pid,
    state: char,
    parent: Option<Pid>,
}

/// Those in a folder that has one numbered folder for each process or thread.
fn stats(folder: impl AsRef<Path>) -> impl Iterator<Item = Stat> {
    let read = |entry: std::fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let text = std::fs::read(entry.path().join("stat")).ok()?;
        // "pid (name) state parent ...", where the name may hold anything.
        let text = String::from_utf8_lossy(&text);
        let mut fields = text.rsplit_once(") ")?.1.split(' ');
        let state = fields.next()?.chars().next()?;
        Some(Stat { pid, state, parent: Pid::from_raw(fields.next()?.parse().ok()?) })
    };
    std::fs::read_dir(folder).into_iter().flatten().flatten().filter_map(read)
}

fn threads(pid: Pid) -> impl Iterator<Item = Stat> {
    stats(format!("/proc/{}/task", pid.as_raw_nonzero()))
}

/// Each parent comes before its children.
pub fn descendants(roots: &[Pid]) -> Vec<Pid> {
    let mut others = Vec::from_iter(stats("/proc"));
    let mut found = roots.to_vec();
    let mut next = 0;
    while let Some(&parent) = found.get(next) {
        let children = others.extract_if(.., |other| other.parent == Some(parent));
        found.extend(children.map(|child| child.pid));
        next += 1;
    }
    found.split_off(roots.len())
}

/// Whether any of these or their descendants is computing, or waits for a processor or a disk.
pub fn is_busy(roots: &[Pid]) -> bool {
    let processes = roots.iter().copied().chain(descendants(roots));
    processes.flat_map(threads).any(|thread| matches!(thread.state, 'R' | 'D'))
}

pub fn signal(processes: &[Pid], signal: Signal) {
    for &pid in processes {
        // This fails only where a process has ended already, or is another user's.
        let _ = kill_process(pid, signal);
    }
}

/// Stops a process, and waits until it has stopped.
pub fn stop(pid: Pid) {
    signal(&[pid], Signal::STOP);
    let deadline = Instant::now() + MAX_STOPPING;
    let is_running = |thread: Stat| matches!(thread.state, 'R' | 'S' | 'D');
    while threads(pid).any(is_running) && Instant::now() < deadline {
        std::thread::yield_now();
    }
}
