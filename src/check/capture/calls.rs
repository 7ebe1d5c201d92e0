//! Looks at the system calls at which a run's processes stop, and leads them to semel.
//!
//! A call that names an address outside loopback has that address overwritten, in the caller's own
//! memory, with one on which semel listens. Then the call goes on. The socket stays the program's
//! own, with its options and its place in any `epoll` set.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{ErrorKind, Seek, Write};
use std::mem::offset_of;
use std::os::fd::{AsFd, OwnedFd, RawFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::Errno;

use super::caller::{Caller, MAX_ADDRESS_BYTES, internet_address, with_address};
use super::names::{DNS_PORT, RESOLVER, RESOLVER_HEADING};
use super::network::{Network, Way};
use super::steps::{self, Steps};
use crate::check::recorder::Ruling;
use crate::check::runner::Environment;
use crate::check::runner::seccomp::{Listener, Notification};
use crate::check::runner::system_call::{NOT_FOR_READING, SystemCall};

/// The sockets of the services that look names up for a program. It asks DNS if they are missing.
const NAME_SERVICES: [&str; 3] = ["/nscd/socket", "/io.systemd.Resolve", "/avahi-daemon/socket"];

/// These copy or compare files, and must get each as it is.
const FILE_TOOLS: &str =
    "cat cmp cp diff git gzip install md5sum mv rsync sha1sum sha256sum tar zip";

/// The kernel sends no more in one call.
const MAX_MESSAGES: u64 = 1024;

/// The oldest makes way.
const MAX_QUERIES: usize = 256;

/// Returns once the command and all that it has started have ended.
pub fn watch(listener: OwnedFd, network: &Network, environment: &Environment) {
    let listener = &Arc::new(Listener::new(listener));
    let mut watcher = Watcher { listener, network, queries: VecDeque::new() };
    let mut steps = environment.shows_steps.then(|| Steps::new(network, environment));
    while let Some(notification) = listener.next() {
        let (step, answer) = match Caller::of(listener, &notification) {
            Ok(caller) => (
                steps.as_mut().and_then(|steps| steps.taken_by(&caller, notification.call)),
                watcher.answer(&caller, &notification),
            ),
            Err(error) => (None, Some(watcher.answer_unseen(&notification, error.kind()))),
        };
        let Some(answer) = answer else { continue };
        match step.map_or(Ruling::Go, |step| network.sites.recorder.at_step(&step)) {
            Ruling::Go => listener.answer(&notification, answer),
            Ruling::Fail => steps::fail(listener, &notification),
            // The program's other threads go on meanwhile.
            Ruling::Hold(until) => {
                let listener = listener.clone();
                std::thread::spawn(move || {
                    let _ = until.recv();
                    listener.answer(&notification, answer);
                });
            }
        }
    }
}

struct Watcher<'a> {
    listener: &'a Listener,
    network: &'a Network,
    /// The newest first.
    queries: VecDeque<Query>,
}

/// A socket that was led to semel on its way to a name server.
struct Query {
    socket: PathBuf,
    /// The thread that named the server, and the place in its memory where it did.
    place: (u32, u64),
    /// What stood there, and what semel wrote.
    server: Vec<u8>,
    door: Vec<u8>,
}

impl Watcher<'_> {
    /// `None` if the call has been answered with a file.
    fn answer(
        &mut self,
        caller: &Caller,
        notification: &Notification,
    ) -> Option<Result<(), Errno>> {
        Some(match notification.call {
            SystemCall::Open { place, flags } if !flags.intersects(NOT_FOR_READING) => {
                let contents =
                    caller.path_of(place).and_then(|path| self.replacement(caller, &path));
                let handed = contents.and_then(|contents| self.hand_over(notification, &contents));
                return handed.is_none().then_some(Ok(()));
            }
            SystemCall::Connect { socket, address, length } => {
                self.lead(caller, socket, (address, length), false)
            }
            SystemCall::SendTo { socket, address, length, .. } => {
                self.lead(caller, socket, (address, length), true)
            }
            SystemCall::SendMessages { socket, headers, count } => (0..count.min(MAX_MESSAGES))
                .try_for_each(|nth| {
                    let header = headers.wrapping_add(nth * size_of::<libc::mmsghdr>() as u64);
                    self.lead(caller, socket, address_in(caller, header)?, true)
                }),
            SystemCall::ReceiveFrom { socket, address, length_at } => {
                let _ = self.name_the_server(caller, socket, address, length_at);
                Ok(())
            }
            _ => Ok(()),
        })
    }

    /// For a caller whose memory cannot be read. Nothing may leave for an unknown address.
    fn answer_unseen(&self, notification: &Notification, why: ErrorKind) -> Result<(), Errno> {
        use SystemCall::{Connect, SendMessages, SendTo};
        if !matches!(notification.call, Connect { .. } | SendTo { .. } | SendMessages { .. }) {
            return Ok(());
        } else if why == ErrorKind::PermissionDenied && self.listener.is_waiting(notification) {
            self.network.sites.visits.note_a_hidden_program(&Caller::name_of(notification.thread));
        }
        Err(Errno::ACCESS)
    }

    /// `at` is where the caller keeps the address. `sends` says whether the call carries data.
    fn lead(
        &mut self,
        caller: &Caller,
        socket: RawFd,
        (at, length): (u64, u32),
        sends: bool,
    ) -> Result<(), Errno> {
        if at == 0 {
            return Ok(());
        }
        let asked = caller.read(at, length.min(MAX_ADDRESS_BYTES) as usize)?;
        let Some(destination) = internet_address(&asked) else {
            let path = String::from_utf8_lossy(&asked);
            let looks_names_up = NAME_SERVICES.iter().any(|service| path.contains(service));
            return if looks_names_up { Err(Errno::NOENT) } else { Ok(()) };
        };
        let door = match self.network.way_to(destination, || caller.transport_of(socket), sends) {
            Way::Straight => return Ok(()),
            Way::Barred => return Err(Errno::NETUNREACH),
            Way::Through(door) => with_address(&asked, door),
        };
        caller.write(at, &door)?;
        if destination.port() == DNS_PORT
            && let Some(socket) = caller.identity_of(socket)
        {
            self.queries.truncate(MAX_QUERIES - 1);
            self.queries.push_front(Query {
                socket,
                place: (caller.thread(), at),
                server: asked,
                door,
            });
        }
        Ok(())
    }

    /// Many resolvers drop an answer that does not come from the server that they asked. So that
    /// server is written as the sender, and the kernel is left no room to write the true one.
    fn name_the_server(
        &self,
        caller: &Caller,
        socket: RawFd,
        address: u64,
        length_at: u64,
    ) -> Option<()> {
        let socket = caller.identity_of(socket)?;
        let Query { place: (thread, at), server, door, .. } =
            self.queries.iter().find(|query| query.socket == socket)?;
        // A resolver may compare the sender with the very bytes that were overwritten.
        if *thread == caller.thread() && caller.read(*at, door.len()).ok()? == *door {
            caller.write(*at, server).ok()?;
        }
        let room = u32::from_ne_bytes(caller.read_array(length_at).ok()?) as usize;
        caller.write(address, server.get(..room.min(server.len()))?).ok()?;
        caller.write(length_at, &0_u32.to_ne_bytes()).ok()
    }

    /// What the caller is to read in place of this file.
    fn replacement(&self, caller: &Caller, path: &Path) -> Option<Vec<u8>> {
        let is_the_resolver = path == "/etc/resolv.conf";
        let may_list_authorities = path
            .extension()
            .is_some_and(|ending| ["pem", "crt", "cer"].iter().any(|known| ending == *known));
        let name =
            (is_the_resolver || may_list_authorities).then(|| Caller::name_of(caller.thread()))?;
        if FILE_TOOLS.split(' ').any(|tool| tool == name) {
            None
        } else if is_the_resolver {
            Some(format!("{RESOLVER_HEADING}\n{RESOLVER}\n").into())
        } else {
            self.network.sites.capture.trust.extended(path)
        }
    }

    fn hand_over(&self, notification: &Notification, contents: &[u8]) -> Option<()> {
        let mut file = File::from(memfd_create("semel", MemfdFlags::CLOEXEC).ok()?);
        file.write_all(contents).and_then(|()| file.rewind()).ok()?;
        self.listener.hand_over(notification, file.as_fd()).ok()
    }
}

/// The place and the length of the address in a `msghdr`.
fn address_in(caller: &Caller, header: u64) -> Result<(u64, u32), Errno> {
    let at = |offset: usize| header.wrapping_add(offset as u64);
    let address = caller.read_array(at(offset_of!(libc::msghdr, msg_name)))?;
    let length = caller.read_array(at(offset_of!(libc::msghdr, msg_namelen)))?;
    Ok((u64::from_ne_bytes(address), u32::from_ne_bytes(length)))
}
