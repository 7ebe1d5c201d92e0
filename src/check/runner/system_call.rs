//! The system calls at which a watched command stops, with their arguments by name. The addresses
//! in them are in the caller's own memory.

use std::os::fd::RawFd;

use libc::*;
use rustix::fs::OFlags;

/// Newer architectures have only `openat`.
#[cfg(target_arch = "x86_64")]
pub(super) const OPEN: c_long = SYS_open;
#[cfg(not(target_arch = "x86_64"))]
pub(super) const OPEN: c_long = SYS_openat;

/// `libc` has no name for it on Arm.
const RENAME_AT: c_long = if cfg!(target_arch = "x86_64") { 264 } else { 38 };

pub const NOT_FOR_READING: OFlags =
    OFlags::WRONLY.union(OFlags::RDWR).union(OFlags::DIRECTORY).union(OFlags::PATH);

/// The calls that can change a file or send a message.
#[rustfmt::skip]
pub(super) const CHANGING: &[c_long] = &[
    SYS_write, SYS_writev, SYS_pwrite64, SYS_pwritev, SYS_pwritev2, SYS_ftruncate, SYS_sendto,
    SYS_fsync, SYS_fdatasync, OPEN, SYS_openat, SYS_mkdirat, SYS_linkat, SYS_symlinkat,
    SYS_unlinkat, RENAME_AT, SYS_renameat2,
    #[cfg(target_arch = "x86_64")] SYS_creat,
    #[cfg(target_arch = "x86_64")] SYS_mkdir,
    #[cfg(target_arch = "x86_64")] SYS_link,
    #[cfg(target_arch = "x86_64")] SYS_symlink,
    #[cfg(target_arch = "x86_64")] SYS_unlink,
    #[cfg(target_arch = "x86_64")] SYS_rmdir,
    #[cfg(target_arch = "x86_64")] SYS_rename,
];

#[derive(Clone, Copy)]
pub enum SystemCall {
    Open {
        place: Place,
        flags: OFlags,
    },
    /// A folder or a link is made.
    Make(Place),
    Remove(Place),
    Rename {
        from: Place,
        to: Place,
    },
    /// A file or a socket is written to, at `offset` if the call names one.
    Write {
        descriptor: RawFd,
        data: Data,
        offset: Option<u64>,
    },
    Truncate(RawFd),
    Sync(RawFd),
    Connect {
        socket: RawFd,
        address: u64,
        length: u32,
    },
    /// Data is sent to an address.
    SendTo {
        socket: RawFd,
        address: u64,
        length: u32,
    },
    /// There are `count` headers of messages, each of which may hold an address.
    SendMessages {
        socket: RawFd,
        headers: u64,
        count: u64,
    },
    /// Data is received, with its sender's address.
    ReceiveFrom {
        socket: RawFd,
        address: u64,
        length_at: u64,
    },
}

/// A relative path starts at `folder`, or else at the caller's current folder.
#[derive(Clone, Copy)]
pub struct Place {
    pub folder: Option<RawFd>,
    pub path: u64,
}

/// Where the bytes are that a call writes.
#[derive(Clone, Copy)]
pub enum Data {
    Bytes {
        at: u64,
        length: u64,
    },
    /// In a list of `iovec`.
    Parts {
        at: u64,
        count: u64,
    },
    /// In the list that a `msghdr` points to.
    Message {
        header: u64,
    },
}

impl SystemCall {
    #[allow(non_upper_case_globals)]
    pub(super) fn of(number: c_long, arguments: [u64; 6]) -> Self {
        let [a, b, c, d, e, f] = arguments;
        let (descriptor, socket) = (a as RawFd, a as RawFd);
        let here = |path| Place { folder: None, path };
        let at = |folder: u64, path| Place {
            folder: Some(folder as RawFd).filter(|folder| *folder != AT_FDCWD),
            path,
        };
        let open = |place, flags| Self::Open { place, flags: OFlags::from_bits_retain(flags) };
        let write = |data, offset| Self::Write { descriptor, data, offset };
        let (bytes, parts) = (Data::Bytes { at: b, length: c }, Data::Parts { at: b, count: c });
        match number {
            SYS_connect => Self::Connect { socket, address: b, length: c as u32 },
            SYS_sendto if e != 0 => Self::SendTo { socket, address: e, length: f as u32 },
            SYS_recvfrom => Self::ReceiveFrom { socket, address: e, length_at: f },
            SYS_sendmsg => Self::SendMessages { socket, headers: b, count: 1 },
            SYS_sendmmsg => Self::SendMessages { socket, headers: b, count: c },
            SYS_write | SYS_sendto => write(bytes, None),
            SYS_pwrite64 => write(bytes, Some(d)),
            SYS_writev | SYS_pwritev | SYS_pwritev2 => write(parts, None),
            SYS_ftruncate => Self::Truncate(descriptor),
            SYS_fsync | SYS_fdatasync => Self::Sync(descriptor),
            SYS_openat => open(at(a, b), c as u32),
            SYS_mkdirat => Self::Make(at(a, b)),
            SYS_linkat => Self::Make(at(c, d)),
            SYS_symlinkat => Self::Make(at(b, c)),
            SYS_unlinkat => Self::Remove(at(a, b)),
            RENAME_AT | SYS_renameat2 => Self::Rename { from: at(a, b), to: at(c, d) },
            #[cfg(target_arch = "x86_64")]
            SYS_creat => open(here(a), (O_WRONLY | O_CREAT | O_TRUNC) as u32),
            #[cfg(target_arch = "x86_64")]
            SYS_mkdir => Self::Make(here(a)),
            #[cfg(target_arch = "x86_64")]
            SYS_link | SYS_symlink => Self::Make(here(b)),
            #[cfg(target_arch = "x86_64")]
            SYS_unlink | SYS_rmdir => Self::Remove(here(a)),
            #[cfg(target_arch = "x86_64")]
            SYS_rename => Self::Rename { from: here(a), to: here(b) },
            _ => open(here(a), b as u32),
        }
    }
}
