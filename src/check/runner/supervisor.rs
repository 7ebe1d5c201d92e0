//! The small process that stands between the check and each command that it runs.
//!
//! A daemon leaves its process group and its parent, so the check could not tell which run it came
//! from. On Linux, it becomes the child of its own command's supervisor, which kills it with the
//! rest. The supervisor's stdin is a socket. It reads there when to pause the command and when to
//! let it go on, and writes the command's ending there. It kills everything once the other end
//! closes, as it also does if the check itself is killed.

use std::ffi::OsString;
use std::io::{self, BufReader, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process_group, wait};

use super::{POLL, seccomp, tree};
use crate::value::choice;

/// The hidden subcommand that runs [`main`].
pub const SUBCOMMAND: &str = "supervise";

choice! {
    /// Which of a command's system calls the check wants to see.
    #[derive(clap::ValueEnum)]
    Watched {
        Connections = "connections",
        /// Those, and the calls that may make something last.
        Steps = "steps",
    }
}

/// A process that belongs to another user cannot be killed, and is not waited for after this long.
const MAX_KILLING: Duration = Duration::from_secs(5);

/// The bytes that the check sends to stop the command with all that it has started, and to let
/// them go on.
pub(super) const PAUSE: u8 = b'p';
pub(super) const GO_ON: u8 = b'g';

/// The command's raw wait status, or why it could not be started. It is sent as JSON.
pub(super) type Message = Result<i32, String>;

/// The system calls that are `watched` stop at a listener, which is sent to the check.
pub fn main(command: Vec<OsString>, watched: Option<Watched>) -> io::Result<()> {
    let check = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(getpid()))?;
    let (to_check, (tell, told)) = (check.try_clone()?, channel());
    // Only this thread is watched. The other must be able to kill when nobody listens any more.
    let parent = std::thread::Builder::new().spawn(move || {
        let spawned = spawn(&command, watched, &to_check);
        let _ = tell.send(spawned.as_ref().copied().map_err(ToString::to_string));
        // This ends once there is no child left, adopted or not.
        while let Ok(Some((pid, status))) = retry_on_intr(|| wait(WaitOptions::empty())) {
            if spawned.as_ref().is_ok_and(|child| *child == pid) {
                let _ = send(&to_check, &Ok(status.as_raw()));
            }
        }
    })?;
    let child = match told.recv().map_err(io::Error::other)? {
        Ok(child) => child,
        Err(problem) => return send(&check, &Err(problem)),
    };
    for order in BufReader::new(&check).bytes().map_while(Result::ok) {
        pause_or_go_on(child, order);
    }

    if !tree::IS_VISIBLE {
        kill_all(child);
    }
    let deadline = Instant::now() + MAX_KILLING;
    while !parent.is_finished() && Instant::now() < deadline {
        kill_all(child);
        std::thread::sleep(POLL);
    }
    Ok(())
}

fn spawn(command: &[OsString], watched: Option<Watched>, check: &UnixStream) -> io::Result<Pid> {
    if let Some(watched) = watched {
        // Sending is among the calls that stop, so it takes a thread from before the filter.
        std::thread::scope(|threads| {
            let (hand_over, handed) = channel();
            let sender = threads.spawn(move || send_listener(check, handed.recv().ok().flatten()));
            let (listener, installed) = match seccomp::install(watched == Watched::Steps) {
                Ok(listener) => (Some(listener), Ok(())),
                Err(error) => (None, Err(io::Error::other(format!("seccomp says \"{error}\"")))),
            };
            let _ = hand_over.send(listener);
            sender.join().unwrap_or(Ok(())).and(installed)
        })?;
    }
    let (program, arguments) = command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = Command::new(program);
    Ok(Pid::from_child(&command.args(arguments).stdin(Stdio::null()).process_group(0).spawn()?))
}

/// It travels with one byte, which is sent also if there is no listener.
fn send_listener(check: &UnixStream, listener: Option<OwnedFd>) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let descriptors = Vec::from_iter(listener.iter().map(AsFd::as_fd));
    let mut attached = SendAncillaryBuffer::new(&mut space);
    attached.push(SendAncillaryMessage::ScmRights(&descriptors));
    Ok(sendmsg(check, &[IoSlice::new(&[0])], &mut attached, SendFlags::empty()).map(drop)?)
}

/// Waits for what [`send_listener`] sends. If there is no listener, the command's ending says why.
pub(super) fn receive_listener(supervisor: &UnixStream) -> io::Result<Option<OwnedFd>> {
    #[cfg(target_os = "linux")]
    const FLAGS: RecvFlags = RecvFlags::CMSG_CLOEXEC;
    #[cfg(not(target_os = "linux"))]
    const FLAGS: RecvFlags = RecvFlags::empty();
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut attached = RecvAncillaryBuffer::new(&mut space);
    retry_on_intr(|| recvmsg(supervisor, &mut [IoSliceMut::new(&mut [0])], &mut attached, FLAGS))?;
    Ok(attached.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    }))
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
