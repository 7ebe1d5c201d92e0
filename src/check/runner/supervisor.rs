//! The small process that stands between the check and each command that it runs.
//!
//! A daemon leaves its process group and its parent, so the check could not tell which run it came
//! from. On Linux, it becomes the child of its own command's supervisor, which kills it with the
//! rest. The supervisor's stdin is a socket. It reads there when to pause the command and when to
//! let it go on, and writes the command's ending there. It kills everything once the other end
//! closes, as it also does if the check itself is killed.

use std::ffi::OsString;
use std::io::{self, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process_group, wait};

use super::{POLL, tree};

/// The hidden subcommand that runs [`main`].
pub const SUBCOMMAND: &str = "supervise";

/// A process that belongs to another user cannot be killed, and is not waited for after this long.
const MAX_KILLING: Duration = Duration::from_secs(5);

/// The bytes that the check sends to stop the command with all that it has started, and to let
/// them go on.
pub(super) const PAUSE: u8 = b'p';
pub(super) const GO_ON: u8 = b'g';

/// The command's raw wait status, or why it could not be started. It is sent as JSON.
pub(super) type Message = Result<i32, String>;

pub fn main(command: &[OsString]) -> io::Result<()> {
    let check = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(getpid()))?;
    let (program, arguments) = command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let started =
        Command::new(program).args(arguments).stdin(Stdio::null()).process_group(0).spawn();
    let child = match started {
        Ok(child) => Pid::from_child(&child),
        Err(error) => return send(&check, &Err(error.to_string())),
    };

    let listener = check.try_clone()?;
    // It ends once there is no child left, adopted or not.
    let reaper = std::thread::Builder::new().spawn(move || {
        while let Ok(Some((pid, status))) = retry_on_intr(|| wait(WaitOptions::empty())) {
            if pid == child {
                let _ = send(&listener, &Ok(status.as_raw()));
            }
        }
    });
    let reaper = reaper.inspect_err(|_| kill_all(child))?;
    for order in BufReader::new(&check).bytes().map_while(Result::ok) {
        pause_or_go_on(child, order);
    }

    if !tree::IS_VISIBLE {
        kill_all(child);
    }
    let deadline = Instant::now() + MAX_KILLING;
    while !reaper.is_finished() && Instant::now() < deadline {
        kill_all(child);
        std::thread::sleep(POLL);
    }
    Ok(())
}

fn kill_all(command: Pid) {
    let processes = tree::descendants(&[getpid()]);
    signal_group(command, &processes, Signal::KILL);
    tree::signal(&processes, Signal::KILL);
}

/// Parents stop first and go on last, since a shell may take a stopped child for finished. The
/// group holds the processes that were not seen.
fn pause_or_go_on(command: Pid, order: u8) {
    let mut processes = tree::descendants(&[getpid()]);
    if order == PAUSE {
        processes.iter().copied().for_each(tree::stop);
        signal_group(command, &processes, Signal::STOP);
    } else {
        processes.reverse();
        tree::signal(&processes, Signal::CONT);
        signal_group(command, &processes, Signal::CONT);
    }
}

fn signal_group(command: Pid, running: &[Pid], signal: Signal) {
    // Once the command has ended, its group's number may have been given to a stranger.
    if !tree::IS_VISIBLE || running.contains(&command) {
        // This fails only where a process has ended already, or is another user's.
        let _ = kill_process_group(command, signal);
    }
}

fn send(mut check: &UnixStream, message: &Message) -> io::Result<()> {
    check.write_all(&serde_json::to_vec(message)?)
}
