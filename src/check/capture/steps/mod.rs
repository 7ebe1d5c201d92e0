//! Tells which of a command's system calls are *steps*: moments at which it makes something last,
//! in [a file](files) or through [a message](messages) to a server that semel does not play.

mod files;
mod messages;

use std::collections::{HashSet, VecDeque};
use std::os::fd::{AsFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use rustix::io::Errno;

use self::files::Files;
use super::caller::{Caller, MAX_ADDRESS_BYTES, internet_address};
use super::network::{Network, Transport};
use crate::check::recorder::Step;
use crate::check::runner::Environment;
use crate::check::runner::seccomp::{Listener, Notification};
use crate::check::runner::system_call::{Data, SystemCall};

/// The one that was used longest ago makes way.
const MAX_CONNECTIONS: usize = 1024;

/// The sockets of the system's own services, such as its log.
const SYSTEM_SOCKETS: [&str; 3] = ["/dev/log", "/run/systemd/", "/dbus/"];

pub struct Steps<'a> {
    network: &'a Network,
    /// Where the run's own APIs and apps listen.
    own_ports: HashSet<u16>,
    /// The sockets that the command has connected to a server, from the one that it used last.
    connections: VecDeque<PathBuf>,
    files: Files,
}

impl<'a> Steps<'a> {
    pub fn new(network: &'a Network, environment: &Environment) -> Self {
        let folder = environment.variables.iter().find(|(name, _)| name == "SEMEL_RUN_DIR");
        Self {
            network,
            own_ports: environment.ports().collect(),
            connections: VecDeque::new(),
            files: Files::new(folder.map(|(_, folder)| folder.into()).unwrap_or_default()),
        }
    }

    /// It must see a `Connect` before the capture has changed its address.
    pub fn taken_by(&mut self, caller: &Caller, call: SystemCall) -> Option<Step> {
        if let SystemCall::Connect { socket, address, length } = call {
            let address = caller.read(address, length.min(MAX_ADDRESS_BYTES) as usize).ok()?;
            if self.leads_to_a_server(&address, || caller.transport_of(socket)) {
                self.connections.truncate(MAX_CONNECTIONS - 1);
                self.connections.push_front(caller.identity_of(socket)?);
            }
            return None;
        }
        match written_by(call).filter(|(socket, _)| self.is_a_connection(caller, *socket)) {
            Some((_, data)) => messages::step(&caller.start_of(data, messages::READ_BYTES).ok()?),
            None => self.files.step(caller, call),
        }
    }

    fn leads_to_a_server(&self, address: &[u8], transport: impl Fn() -> Transport) -> bool {
        let Some(address) = internet_address(address) else {
            let path = String::from_utf8_lossy(address);
            return !SYSTEM_SOCKETS.iter().any(|system| path.contains(system));
        };
        transport() == Transport::Stream
            && !self.own_ports.contains(&address.port())
            && self.network.is_left_alone(address)
    }

    fn is_a_connection(&mut self, caller: &Caller, descriptor: RawFd) -> bool {
        let identity = caller.identity_of(descriptor);
        let at = self.connections.iter().position(|known| Some(known) == identity.as_ref());
        let used = at.and_then(|at| self.connections.remove(at));
        used.map(|used| self.connections.push_front(used)).is_some()
    }
}

fn written_by(call: SystemCall) -> Option<(RawFd, Data)> {
    match call {
        SystemCall::Write { descriptor, data, .. } => Some((descriptor, data)),
        SystemCall::SendMessages { socket, headers, .. } => {
            Some((socket, Data::Message { header: headers }))
        }
        _ => None,
    }
}

/// Answers a step with an I/O error, or cuts its connection. An error alone would not do for that:
/// PostgreSQL's client goes on to wait for the server's last words.
pub fn fail(listener: &Listener, notification: &Notification) {
    let is_a_socket = |(descriptor, _): &(RawFd, Data)| {
        let identity = Caller::of(listener, notification).ok()?.identity_of(*descriptor)?;
        identity.is_relative().then_some(*descriptor)
    };
    let Some(socket) = written_by(notification.call).as_ref().and_then(is_a_socket) else {
        return listener.answer(notification, Err(Errno::IO));
    };
    if let Ok((closed, _)) = UnixStream::pair() {
        // This fails only where the caller has gone.
        let _ = listener.replace(notification, socket, closed.as_fd());
    }
    listener.answer(notification, Err(Errno::CONNRESET));
}
