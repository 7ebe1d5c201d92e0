//! A thread that has stopped at a system call, as Linux shows it in `/proc`.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustix::fs::getxattr;
use rustix::io::Errno;

use super::network::Transport;
use crate::check::runner::seccomp::{Listener, Notification};

const MAX_PATH_BYTES: usize = 4096;

pub struct Caller<'a> {
    listener: &'a Listener,
    notification: &'a Notification,
    memory: File,
}

impl<'a> Caller<'a> {
    pub fn of(listener: &'a Listener, notification: &'a Notification) -> io::Result<Self> {
        let memory =
            File::options().read(true).write(true).open(in_proc(notification.thread, "mem"))?;
        Ok(Self { listener, notification, memory })
    }

    pub fn name_of(thread: u32) -> String {
        std::fs::read_to_string(in_proc(thread, "comm")).unwrap_or_default().trim().to_owned()
    }

    pub fn thread(&self) -> u32 {
        self.notification.thread
    }

    pub fn read(&self, at: u64, length: usize) -> Result<Vec<u8>, Errno> {
        let mut bytes = vec![0; length];
        self.memory.read_exact_at(&mut bytes, at).or(Err(Errno::FAULT)).map(|()| bytes)
    }

    pub fn read_array<const N: usize>(&self, at: u64) -> Result<[u8; N], Errno> {
        self.read(at, N)?.try_into().or(Err(Errno::FAULT))
    }

    pub fn path_at(&self, at: u64) -> Option<PathBuf> {
        let mut bytes = [0; MAX_PATH_BYTES];
        let length = self.memory.read_at(&mut bytes, at).ok()?;
        Some(OsStr::from_bytes(bytes[..length].split(|byte| *byte == 0).next()?).into())
    }

    /// A thread that no longer waits may be using that memory for something else.
    pub fn write(&self, at: u64, bytes: &[u8]) -> Result<(), Errno> {
        if !self.listener.is_waiting(self.notification) {
            return Err(Errno::INTR);
        }
        self.memory.write_all_at(bytes, at).or(Err(Errno::FAULT))
    }

    /// A relative path starts at `folder`, or else at the caller's current folder.
    pub fn resolved(&self, folder: Option<RawFd>, path: &Path) -> PathBuf {
        folder
            .map_or_else(|| in_proc(self.thread(), "cwd"), |folder| self.descriptor(folder))
            .join(path)
    }

    /// Equal for all descriptors of one socket.
    pub fn identity_of(&self, socket: RawFd) -> Option<PathBuf> {
        self.descriptor(socket).read_link().ok()
    }

    pub fn transport_of(&self, socket: RawFd) -> Transport {
        let mut name = [0; 32];
        let length = getxattr(self.descriptor(socket), "system.sockprotoname", &mut name[..]);
        let is_a_stream = name[..length.unwrap_or_default()].windows(3).any(|part| part == b"TCP");
        if is_a_stream { Transport::Stream } else { Transport::Datagram }
    }

    fn descriptor(&self, number: RawFd) -> PathBuf {
        in_proc(self.thread(), &format!("fd/{number}"))
    }
}

fn in_proc(thread: u32, name: &str) -> PathBuf {
    format!("/proc/{thread}/{name}").into()
}

/// Reads a `sockaddr_in` or a `sockaddr_in6`: the family, the port, and then the address.
pub fn internet_address(bytes: &[u8]) -> Option<SocketAddr> {
    let (family, rest) = bytes.split_first_chunk()?;
    let (port, rest) = rest.split_first_chunk()?;
    let address = match u16::from_ne_bytes(*family).into() {
        libc::AF_INET => Ipv4Addr::from(*rest.first_chunk::<4>()?).into(),
        libc::AF_INET6 => Ipv6Addr::from(*rest.get(4..)?.first_chunk::<16>()?).into(),
        _ => return None,
    };
    Some(SocketAddr::new(address, u16::from_be_bytes(*port)))
}

/// Those bytes, with another address of the same family.
pub fn with_address(bytes: &[u8], address: SocketAddr) -> Vec<u8> {
    let port = address.port().to_be_bytes();
    let start = match address {
        SocketAddr::V4(address) => [&bytes[..2], &port, &address.ip().octets()].concat(),
        SocketAddr::V6(address) => [&bytes[..2], &port, &[0; 4], &address.ip().octets()].concat(),
    };
    [&start, &bytes[start.len()..]].concat()
}
