//! A thread that has stopped at a system call, as Linux shows it in `/proc`.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::mem::offset_of;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustix::fs::{OFlags, getxattr};
use rustix::io::Errno;

use super::network::Transport;
use crate::check::runner::seccomp::{Listener, Notification};
use crate::check::runner::system_call::{Data, Place};

pub const MAX_ADDRESS_BYTES: u32 = 128;
const MAX_PATH_BYTES: usize = 4096;

/// How many parts of one write are looked at.
const MAX_PARTS: u64 = 32;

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

    /// A thread that no longer waits may be using that memory for something else.
    pub fn write(&self, at: u64, bytes: &[u8]) -> Result<(), Errno> {
        if !self.listener.is_waiting(self.notification) {
            return Err(Errno::INTR);
        }
        self.memory.write_all_at(bytes, at).or(Err(Errno::FAULT))
    }

    /// The path that the caller means, in a form that leads there from any folder.
    pub fn path_of(&self, Place { folder, path }: Place) -> Option<PathBuf> {
        let mut bytes = [0; MAX_PATH_BYTES];
        let length = self.memory.read_at(&mut bytes, path).ok()?;
        let path = Path::new(OsStr::from_bytes(bytes[..length].split(|byte| *byte == 0).next()?));
        let start = match folder {
            _ if path.is_absolute() => return Some(path.into()),
            Some(folder) => self.descriptor(folder),
            None => in_proc(self.thread(), "cwd"),
        };
        Some(start.read_link().ok()?.join(path))
    }

    /// The start of what the caller is writing, up to `most` bytes.
    pub fn start_of(&self, data: Data, most: usize) -> Result<Vec<u8>, Errno> {
        let word = |at: u64, offset: usize| {
            self.read_array(at.wrapping_add(offset as u64)).map(u64::from_ne_bytes)
        };
        match data {
            Data::Bytes { at, length } => self.read(at, length.min(most as u64) as usize),
            Data::Message { header } => {
                let at = word(header, offset_of!(libc::msghdr, msg_iov))?;
                let count = word(header, offset_of!(libc::msghdr, msg_iovlen))?;
                self.start_of(Data::Parts { at, count }, most)
            }
            Data::Parts { at, count } => {
                let mut start = Vec::new();
                for nth in 0..count.min(MAX_PARTS) {
                    let part = at.wrapping_add(nth * size_of::<libc::iovec>() as u64);
                    let at = word(part, offset_of!(libc::iovec, iov_base))?;
                    let length = word(part, offset_of!(libc::iovec, iov_len))?;
                    start.extend(self.start_of(Data::Bytes { at, length }, most - start.len())?);
                }
                Ok(start)
            }
        }
    }

    /// A file's path, or a name that is equal for all descriptors of one socket.
    pub fn identity_of(&self, descriptor: RawFd) -> Option<PathBuf> {
        self.descriptor(descriptor).read_link().ok()
    }

    /// Whether each write to this file goes to its end.
    pub fn appends_to(&self, file: RawFd) -> bool {
        let about = std::fs::read_to_string(in_proc(self.thread(), &format!("fdinfo/{file}")));
        let flags = about
            .iter()
            .flat_map(|text| text.lines())
            .find_map(|line| u32::from_str_radix(line.strip_prefix("flags:")?.trim(), 8).ok());
        flags.is_some_and(|flags| OFlags::from_bits_retain(flags).contains(OFlags::APPEND))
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
