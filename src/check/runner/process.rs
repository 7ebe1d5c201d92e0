//! One command, with all that it starts, under a [supervisor](super::supervisor).

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use rustix::process::Pid;

use super::environment::Environment;
use super::output::{MAX_PRINTED_MIB, Output};
use super::supervisor::{Message, Watched};
use super::{supervisor, tree};

pub(super) fn in_shell(command: &str) -> [OsString; 3] {
    ["sh", "-c", command].map(Into::into)
}

#[derive(Clone, derive_more::Display)]
pub enum Ending {
    #[display("{}", in_words(_0))]
    Exited(ExitStatus),
    #[display("was still running after {} s", _0.as_secs_f64())]
    Hung(Duration),
    #[display("was not listening on its PORT after {} s", _0.as_secs_f64())]
    NotListening(Duration),
    #[display("was still sending new requests after {} s", _0.as_secs_f64())]
    StillSending(Duration),
    #[display("printed more than {MAX_PRINTED_MIB} MiB")]
    Flooded,
    /// It was killed, and had done nothing wrong.
    #[display("was stopped")]
    Stopped,
    #[display("could not be started: {_0}")]
    NeverRan(String),
}

fn in_words(status: &ExitStatus) -> String {
    let code = status.code().map(|code| format!("exited with status {code}"));
    code.unwrap_or(format!("was ended by {status}"))
}

/// It displays as the end of a sentence that starts with "The".
#[derive(Clone, derive_more::Display)]
#[display("{name} {ending}")]
pub struct Exit {
    /// Such as "program" or "--app command".
    pub name: &'static str,
    pub ending: Ending,
}

impl Exit {
    pub fn is_success(&self) -> bool {
        matches!(self.ending, Ending::Exited(status) if status.success())
    }

    /// Whether the check stopped waiting for it. What it would have done next is then not known.
    pub fn is_cut_short(&self) -> bool {
        matches!(self.ending, Ending::Hung(_) | Ending::StillSending(_))
    }
}

pub struct Finished {
    pub exit: Exit,
    /// The end of its stdout and stderr.
    pub output: String,
    /// All of its stdout, if it was run for that.
    pub printed: String,
}

/// Dropping it kills the command and all that it has started.
pub struct Process {
    pub name: &'static str,
    supervisor: Child,
    socket: UnixStream,
    ending: Option<Ending>,
    output: Output,
    /// Disconnects once all of the output has been read, and its calls are no longer watched.
    drained: Receiver<()>,
}

impl Process {
    pub(super) fn start(
        name: &'static str,
        command: &[OsString],
        environment: &Environment,
    ) -> io::Result<Self> {
        Self::start_with(name, command, environment, Output::default())
    }

    fn start_with(
        name: &'static str,
        command: &[OsString],
        environment: &Environment,
        output: Output,
    ) -> io::Result<Self> {
        let (reading, drained) = channel();
        let [stdout, stderr] = output.pipes(&reading)?;
        let watched = if environment.shows_steps { Watched::Steps } else { Watched::Connections };
        let (socket, other_end) = UnixStream::pair()?;
        let watch = environment.redirection.watch.clone();
        let mut supervisor = Command::new(std::env::current_exe()?);
        environment.apply_to(&mut supervisor);
        // In a group of its own, so that a signal from the terminal reaches only the check.
        let started = supervisor
            .arg(supervisor::SUBCOMMAND)
            .args(watch.as_ref().map(|_| format!("--watched={watched}")))
            .arg("--")
            .args(command)
            .stdin(OwnedFd::from(other_end))
            .stdout(stdout)
            .stderr(stderr)
            .process_group(0)
            .spawn();
        // The command holds the other ends of the socket and of the pipe.
        drop(supervisor);
        let supervisor = started?;
        let process = Self { name, supervisor, socket, ending: None, output, drained };
        if let Some(watch) = watch
            && let Some(listener) = supervisor::receive_listener(&process.socket)?
        {
            let environment = environment.clone();
            std::thread::Builder::new().spawn(move || {
                watch(listener, &environment);
                drop((watch, environment, reading));
            })?;
        }
        process.socket.set_nonblocking(true)?;
        Ok(process)
    }

    /// Runs a shell command until it ends, or has run for `limit`. What it has started goes on
    /// until the result is dropped. `pause` waits a moment, and says if the command may go on.
    pub fn run_hook<E: From<io::Error>>(
        name: &'static str,
        command: &str,
        environment: &Environment,
        limit: Duration,
        pause: impl FnMut() -> Result<bool, E>,
    ) -> Result<Self, E> {
        Self::start(name, &in_shell(command), environment)?.wait(limit, pause)
    }

    /// Likewise, but all that it prints is kept, within a bound, and nothing of it goes on.
    pub fn run_to_its_end<E: From<io::Error>>(
        name: &'static str,
        command: &str,
        environment: &Environment,
        limit: Duration,
        pause: impl FnMut() -> Result<bool, E>,
    ) -> Result<Finished, E> {
        let process = Self::start_with(name, &in_shell(command), environment, Output::whole())?;
        Ok(process.wait(limit, pause)?.finish())
    }

    fn wait<E>(
        mut self,
        limit: Duration,
        mut pause: impl FnMut() -> Result<bool, E>,
    ) -> Result<Self, E> {
        let began = Instant::now();
        while self.exit().is_none() {
            if !pause()? || self.output.is_flooded() {
                self.kill_as(Ending::Stopped);
            } else if began.elapsed() >= limit {
                self.kill_as(Ending::Hung(limit));
            }
        }
        Ok(self)
    }

    pub(super) fn pid(&self) -> Pid {
        Pid::from_child(&self.supervisor)
    }

    /// `None` while the command runs. What it has started may go on after it.
    pub fn exit(&mut self) -> Option<Exit> {
        if self.ending.is_none() {
            self.ending = self.read_ending();
        }
        Some(Exit { name: self.name, ending: self.ending.clone()? })
    }

    /// Whether the command has ended and left no process behind, as far as that can be seen.
    pub fn is_gone(&mut self) -> bool {
        tree::IS_VISIBLE && !self.is_running()
    }

    /// Whether the command runs, or is seen to have left a process behind.
    pub fn is_running(&mut self) -> bool {
        self.exit().is_none() || !tree::descendants(&[self.pid()]).is_empty()
    }

    fn read_ending(&mut self) -> Option<Ending> {
        let mut message = [0; 1024];
        let length = self.socket.read(&mut message).ok()?;
        Some(match serde_json::from_slice::<Message>(&message[..length]) {
            Ok(Ok(status)) => Ending::Exited(ExitStatus::from_raw(status)),
            Ok(Err(problem)) => Ending::NeverRan(problem),
            Err(_) => Ending::NeverRan("the process that supervises it has died".to_owned()),
        })
    }

    /// Stops all of it until the result is dropped.
    pub(super) fn pause(&self) -> io::Result<Paused> {
        let mut socket = self.socket.try_clone()?;
        // This fails only where the supervisor has gone already.
        let _ = socket.write(&[supervisor::PAUSE]);
        Ok(Paused(socket))
    }

    /// Begins to kill all of it. `ending` stands, unless the command has ended by itself.
    pub fn kill_as(&mut self, ending: Ending) {
        self.exit();
        self.ending.get_or_insert(ending);
        // This fails only where the supervisor has gone already.
        let _ = self.socket.shutdown(Shutdown::Write);
    }

    /// Kills what is left of it, and waits until it is gone.
    pub fn finish(mut self) -> Finished {
        self.end();
        let flooded = self.output.is_flooded().then_some(Ending::Flooded);
        let ending = flooded.or(self.ending.clone()).unwrap_or(Ending::Stopped);
        let (output, printed) = self.output.take();
        Finished { exit: Exit { name: self.name, ending }, output, printed }
    }

    fn end(&mut self) {
        self.kill_as(Ending::Stopped);
        let _ = self.supervisor.wait();
        // A process that could not be killed may keep the pipe open.
        let _ = self.drained.recv_timeout(Duration::from_millis(500));
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end();
    }
}

pub struct Paused(UnixStream);

impl Drop for Paused {
    fn drop(&mut self) {
        // This fails only where the supervisor has gone already.
        let _ = self.0.write(&[supervisor::GO_ON]);
    }
}
