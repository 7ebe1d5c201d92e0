//! Looks at the system calls at which a run's processes stop, and leads them to semel.
//!
//! A call that names an address outside loopback has that address overwritten, in the caller's own
//! memory, with one on which semel listens. Then the call goes on. The socket stays the program's
//! own, with its options and its place in any `epoll` set.

use std::fs::File;
use std::io::{Seek, Write};
use std::mem::offset_of;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::{AsFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustix::fs::{MemfdFlags, getxattr, memfd_create};
use rustix::io::Errno;

use super::names::{RESOLVER, RESOLVER_HEADING};
use super::network::{Network, Transport, Way};
use crate::check::runner::seccomp::{Listener, Notification, SystemCall};

/// The sockets of the services that look names up for a program. It asks DNS if they are missing.
const NAME_SERVICES: [&str; 3] = ["/nscd/socket", "/io.systemd.Resolve", "/avahi-daemon/socket"];

/// These copy or compare a file of certificates, and must get it as it is.
const FILE_TOOLS: &str =
    "cat cmp cp diff git gzip install md5sum mv rsync sha1sum sha256sum tar zip";

const MAX_PATH_BYTES: usize = 4096;
const MAX_ADDRESS_BYTES: u64 = 128;

/// The kernel sends no more in one call.
const MAX_MESSAGES: u64 = 1024;

/// Returns once the command and all that it has started have ended.
pub fn watch(listener: OwnedFd, network: &Network) {
    let listener = Listener::new(listener);
    while let Some(notification) = listener.next() {
        let folder = PathBuf::from(format!("/proc/{}", notification.thread));
        let memory = File::options().read(true).write(true).open(folder.join("mem"));
        let answer = match memory {
            Ok(memory) => {
                let caller = Caller {
                    listener: &listener,
                    notification: &notification,
                    folder,
                    memory,
                    network,
                };
                let Some(answer) = caller.answer() else { continue };
                answer
            }
            Err(_) if matches!(notification.call, SystemCall::Open { .. }) => Ok(()),
            Err(error) => {
                if error.kind() == std::io::ErrorKind::PermissionDenied
                    && listener.is_waiting(&notification)
                {
                    network.visits.note_a_hidden_program(&name_of(&folder));
                }
                Err(Errno::ACCESS)
            }
        };
        listener.answer(&notification, answer);
    }
}

fn name_of(process: &Path) -> String {
    std::fs::read_to_string(process.join("comm")).unwrap_or_default().trim().to_owned()
}

/// A thread that has stopped at a call.
struct Caller<'a> {
    listener: &'a Listener,
    notification: &'a Notification,
    /// Its folder in `/proc`.
    folder: PathBuf,
    memory: File,
    network: &'a Network,
}

impl Caller<'_> {
    /// `None` if the call has been answered with a file.
    fn answer(&self) -> Option<Result<(), Errno>> {
        Some(match self.notification.call {
            SystemCall::Open { folder, path, .. } => {
                let handed = self.replacement(folder, path).and_then(|text| self.hand_over(&text));
                return handed.is_none().then_some(Ok(()));
            }
            SystemCall::Connect { socket, address, length } => {
                self.lead(socket, address, length, false)
            }
            SystemCall::SendTo { socket, address, length } => {
                self.lead(socket, address, length, true)
            }
            SystemCall::SendMessages { socket, headers, count } => {
                let size = size_of::<libc::mmsghdr>() as u64;
                let mut all =
                    (0..count.min(MAX_MESSAGES)).map(|nth| headers.wrapping_add(nth * size));
                all.try_for_each(|header| self.lead_a_message(socket, header))
            }
        })
    }

    fn lead_a_message(&self, socket: RawFd, header: u64) -> Result<(), Errno> {
        let at = |offset: usize| header.wrapping_add(offset as u64);
        let address = u64::from_ne_bytes(self.read(at(offset_of!(libc::msghdr, msg_name)))?);
        let length = u32::from_ne_bytes(self.read(at(offset_of!(libc::msghdr, msg_namelen)))?);
        self.lead(socket, address, length.into(), true)
    }

    /// `at` is where the caller keeps the address. `sends` says whether the call carries data.
    fn lead(&self, socket: RawFd, at: u64, length: u64, sends: bool) -> Result<(), Errno> {
        if at == 0 {
            return Ok(());
        }
        // The length is an `int`, and the rest of its register may hold anything.
        let mut bytes = vec![0; u64::from(length as u32).min(MAX_ADDRESS_BYTES) as usize];
        self.memory.read_exact_at(&mut bytes, at).or(Err(Errno::FAULT))?;
        let Some(destination) = internet_address(&bytes) else {
            let path = String::from_utf8_lossy(&bytes);
            let looks_names_up = NAME_SERVICES.iter().any(|service| path.contains(service));
            return if looks_names_up { Err(Errno::NOENT) } else { Ok(()) };
        };
        match self.network.way_to(destination, || self.transport_of(socket), sends) {
            Way::Straight => Ok(()),
            Way::Barred => Err(Errno::NETUNREACH),
            Way::Through(door) if self.listener.is_waiting(self.notification) => {
                let written = self.memory.write_all_at(&after_the_family(door), at + 2);
                written.or(Err(Errno::NETUNREACH))
            }
            Way::Through(_) => Err(Errno::INTR),
        }
    }

    fn transport_of(&self, socket: RawFd) -> Transport {
        let mut name = [0; 32];
        let path = self.folder.join(format!("fd/{socket}"));
        let length = getxattr(path, "system.sockprotoname", &mut name[..]).unwrap_or_default();
        let is_a_stream = name[..length].windows(3).any(|part| part == b"TCP");
        if is_a_stream { Transport::Stream } else { Transport::Datagram }
    }

    /// What the caller is to read in place of the file whose path it keeps at `at`.
    fn replacement(&self, folder: Option<RawFd>, at: u64) -> Option<Vec<u8>> {
        let mut bytes = [0; MAX_PATH_BYTES];
        let length = self.memory.read_at(&mut bytes, at).ok()?;
        let path = bytes[..length].split(|byte| *byte == 0).next()?;
        let path = Path::new(std::ffi::OsStr::from_bytes(path));
        if path == "/etc/resolv.conf" {
            return Some(format!("{RESOLVER_HEADING}\n{RESOLVER}\n").into());
        }
        path.extension()
            .filter(|ending| ["pem", "crt", "cer"].iter().any(|known| known == ending))?;
        let name = name_of(&self.folder);
        if FILE_TOOLS.split(' ').any(|tool| tool == name) {
            return None;
        }
        let start = folder.map_or("cwd".to_owned(), |folder| format!("fd/{folder}"));
        self.network.capture.trust.extended(&self.folder.join(start).join(path))
    }

    fn hand_over(&self, contents: &[u8]) -> Option<()> {
        let mut file = File::from(memfd_create("semel", MemfdFlags::CLOEXEC).ok()?);
        file.write_all(contents).and_then(|()| file.rewind()).ok()?;
        self.listener.hand_over(self.notification, file.as_fd()).ok()
    }

    fn read<const N: usize>(&self, at: u64) -> Result<[u8; N], Errno> {
        let mut bytes = [0; N];
        self.memory.read_exact_at(&mut bytes, at).or(Err(Errno::FAULT)).map(|()| bytes)
    }
}

/// Reads a `sockaddr_in` or a `sockaddr_in6`: the family, the port, and then the address.
fn internet_address(bytes: &[u8]) -> Option<SocketAddr> {
    let (family, rest) = bytes.split_first_chunk()?;
    let (port, rest) = rest.split_first_chunk()?;
    let address = match u16::from_ne_bytes(*family).into() {
        libc::AF_INET => Ipv4Addr::from(*rest.first_chunk::<4>()?).into(),
        libc::AF_INET6 => Ipv6Addr::from(*rest.get(4..)?.first_chunk::<16>()?).into(),
        _ => return None,
    };
    Some(SocketAddr::new(address, u16::from_be_bytes(*port)))
}

/// The reverse of [`internet_address`], without the family.
fn after_the_family(address: SocketAddr) -> Vec<u8> {
    let port = address.port().to_be_bytes();
    match address {
        SocketAddr::V4(address) => [&port[..], &address.ip().octets()].concat(),
        SocketAddr::V6(address) => [&port[..], &[0; 4], &address.ip().octets()].concat(),
    }
}
