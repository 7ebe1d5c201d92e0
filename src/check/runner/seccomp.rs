//! Linux's seccomp notifications: a process stops at certain system calls, and another process
//! says how each one goes on. All of semel's unsafe code is here. See `seccomp_unotify(2)`.
//!
//! Each unsafe block is one call into the kernel, with a pointer to the structure that the call is
//! documented to take. That structure is borrowed for as long as the call lasts.

#![allow(unsafe_code)]

use std::io;
use std::mem::offset_of;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};

use libc::{c_long, c_ulong, seccomp_data, sock_filter};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, retry_on_intr};

/// The kernel's name for this machine's system calls, from `linux/audit.h`.
const ARCHITECTURE: Option<u32> = if cfg!(target_arch = "x86_64") {
    Some(0xC000_003E)
} else if cfg!(target_arch = "aarch64") {
    Some(0xC000_00B7)
} else {
    None
};

/// Newer architectures have only `openat`.
#[cfg(target_arch = "x86_64")]
const OPEN: c_long = libc::SYS_open;
#[cfg(not(target_arch = "x86_64"))]
const OPEN: c_long = libc::SYS_openat;

/// On x86-64, the calls from this number on belong to a second set, x32.
const X32: u32 = 0x4000_0000;

/// Lets the two processes take turns on one processor, which is quicker. Linux 6.6 has it.
const SYNC_WAKE_UP: c_ulong = 1;

/// What a stopped thread has asked for. The addresses are in its own memory.
#[derive(Clone, Copy)]
pub enum SystemCall {
    /// A file is opened for reading. A relative path starts at `folder`, if there is one.
    Open { folder: Option<RawFd>, path: u64, closes_on_exec: bool },
    /// A socket is connected.
    Connect { socket: RawFd, address: u64, length: u32 },
    /// Data is sent to an address.
    SendTo { socket: RawFd, address: u64, length: u32 },
    /// There are `count` headers of messages, each of which may hold an address.
    SendMessages { socket: RawFd, headers: u64, count: u64 },
    /// Data is received, with its sender's address.
    ReceiveFrom { socket: RawFd, address: u64, length_at: u64 },
}

pub struct Notification {
    id: u64,
    pub thread: u32,
    pub call: SystemCall,
}

/// Stops those calls in this thread and in all that it starts, for good. Gives the descriptor of
/// their [`Listener`]. Once that is closed, they fail.
pub fn install() -> io::Result<OwnedFd> {
    let mut filter = filter(ARCHITECTURE.ok_or(io::ErrorKind::Unsupported)?);
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    let attempt = |more: c_ulong| {
        let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
        let mode = libc::SECCOMP_SET_MODE_FILTER;
        // SAFETY: `program` points at `filter`, which outlives the call and has that length.
        match unsafe { libc::syscall(libc::SYS_seccomp, mode, flags | more, &raw const program) } {
            ..0 => Err(io::Error::last_os_error()),
            // SAFETY: The call has made this descriptor, and nothing else owns it.
            listener => Ok(unsafe { OwnedFd::from_raw_fd(listener as RawFd) }),
        }
    };
    // With this flag of Linux 5.19, no signal interrupts a call that is being looked at.
    let attempt = || attempt(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV).or_else(|_| attempt(0));
    // Any user but root must first give up what `sudo` and its like could grant.
    attempt().or_else(|_| {
        rustix::thread::set_no_new_privs(true)?;
        attempt()
    })
}

/// A program in classic BPF. It is a row of blocks, each of which either decides or is skipped.
fn filter(architecture: u32) -> Vec<sock_filter> {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, BPF_W};
    let step = |code: u32, k: u32, jt: u8, jf: u8| sock_filter { code: code as u16, jt, jf, k };
    let load = |offset: usize| step(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0, 0);
    // Skips `yes` steps if the loaded value passes the test, and otherwise `no` steps.
    let skip = |test: u32, k: u32, yes, no| step(BPF_JMP | test, k, yes, no);
    let [allow, stop, refuse] = [
        libc::SECCOMP_RET_ALLOW,
        libc::SECCOMP_RET_USER_NOTIF,
        libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32,
    ]
    .map(|action| step(BPF_RET, action, 0, 0));
    let on = |call: c_long, block: &[sock_filter]| {
        [&[skip(BPF_JEQ, call as u32, 0, block.len() as u8)], block].concat()
    };
    // Both architectures put the low half of an argument first.
    let argument = |index: usize| offset_of!(seccomp_data, args) + index * size_of::<u64>();
    let not_for_reading = (libc::O_WRONLY | libc::O_RDWR | libc::O_DIRECTORY | libc::O_PATH) as u32;
    let if_for_reading =
        |flags| [load(argument(flags)), skip(BPF_JSET, not_for_reading, 0, 1), allow, stop];
    let if_it_has_an_address = [
        load(argument(4)),
        skip(BPF_JEQ, 0, 0, 3),
        load(argument(4) + size_of::<u32>()),
        skip(BPF_JEQ, 0, 0, 1),
        allow,
        stop,
    ];
    // Another set of calls and io_uring could each connect unseen, so they seem not to exist.
    let blocks = [
        vec![load(offset_of!(seccomp_data, arch)), skip(BPF_JEQ, architecture, 1, 0), refuse],
        vec![load(offset_of!(seccomp_data, nr)), skip(BPF_JGE, X32, 0, 1), refuse],
        on(libc::SYS_io_uring_setup, &[refuse]),
        on(libc::SYS_openat, &if_for_reading(2)),
        on(OPEN, &if_for_reading(1)),
        on(libc::SYS_connect, &[stop]),
        on(libc::SYS_sendto, &if_it_has_an_address),
        on(libc::SYS_recvfrom, &if_it_has_an_address),
        on(libc::SYS_sendmsg, &[stop]),
        on(libc::SYS_sendmmsg, &[stop]),
        vec![allow],
    ];
    blocks.concat()
}

pub struct Listener(OwnedFd);

/// An answer fails only where its thread has been killed or interrupted, so that none is needed.
impl Listener {
    pub fn new(descriptor: OwnedFd) -> Self {
        let request = libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS;
        // SAFETY: This request takes its flags by value.
        unsafe { libc::ioctl(descriptor.as_raw_fd(), request, SYNC_WAKE_UP) };
        Self(descriptor)
    }

    /// Waits for the next call. Gives `None` once all the processes have ended.
    pub fn next(&self) -> Option<Notification> {
        loop {
            let mut waiting = [PollFd::new(&self.0, PollFlags::IN)];
            retry_on_intr(|| poll(&mut waiting, None)).ok()?;
            if !waiting[0].revents().contains(PollFlags::IN) {
                return None;
            }
            let data = seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
            let mut received = libc::seccomp_notif { id: 0, pid: 0, flags: 0, data };
            // SAFETY: This request fills in a `seccomp_notif`.
            if unsafe { self.ask(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut received) }.is_ok() {
                let call = SystemCall::of(&received.data);
                return Some(Notification { id: received.id, thread: received.pid, call });
            }
        }
    }

    /// Whether the thread still waits, so that its number has not passed to another.
    pub fn is_waiting(&self, notification: &Notification) -> bool {
        // SAFETY: This request reads a `u64`.
        unsafe { self.ask(libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut { notification.id }) }.is_ok()
    }

    /// Lets the call go on as if it had never stopped, or makes it fail.
    pub fn answer(&self, &Notification { id, .. }: &Notification, answer: Result<(), Errno>) {
        let (error, flags) = match answer {
            Ok(()) => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Err(error) => (-error.raw_os_error(), 0),
        };
        let mut answer = libc::seccomp_notif_resp { id, val: 0, error, flags };
        // SAFETY: This request reads a `seccomp_notif_resp`.
        let _ = unsafe { self.ask(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut answer) };
    }

    /// Answers an `Open` with this file, in place of the one that was asked for. If that fails, the
    /// call still needs an answer.
    pub fn hand_over(&self, notification: &Notification, file: BorrowedFd) -> io::Result<()> {
        let closes = matches!(notification.call, SystemCall::Open { closes_on_exec: true, .. });
        let mut answer = libc::seccomp_notif_addfd {
            id: notification.id,
            flags: libc::SECCOMP_ADDFD_FLAG_SEND as u32,
            srcfd: file.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: if closes { libc::O_CLOEXEC as u32 } else { 0 },
        };
        // SAFETY: This request reads a `seccomp_notif_addfd`.
        unsafe { self.ask(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut answer) }
    }

    /// # Safety
    ///
    /// `T` must be the type that `request` takes.
    unsafe fn ask<T>(&self, request: libc::Ioctl, argument: &mut T) -> io::Result<()> {
        // SAFETY: The caller vouches for the type, and the borrow keeps the pointer valid.
        match unsafe { libc::ioctl(self.0.as_raw_fd(), request, std::ptr::from_mut(argument)) } {
            ..0 => Err(io::Error::last_os_error()),
            _ => Ok(()),
        }
    }
}

impl SystemCall {
    fn of(&seccomp_data { nr, args, .. }: &seccomp_data) -> Self {
        let first = args[0] as RawFd;
        let open = |folder, path, flags: u64| Self::Open {
            folder,
            path,
            closes_on_exec: flags as i32 & libc::O_CLOEXEC != 0,
        };
        match c_long::from(nr) {
            libc::SYS_connect => {
                Self::Connect { socket: first, address: args[1], length: args[2] as u32 }
            }
            libc::SYS_sendto => {
                Self::SendTo { socket: first, address: args[4], length: args[5] as u32 }
            }
            libc::SYS_recvfrom => {
                Self::ReceiveFrom { socket: first, address: args[4], length_at: args[5] }
            }
            libc::SYS_sendmsg => Self::SendMessages { socket: first, headers: args[1], count: 1 },
            libc::SYS_sendmmsg => {
                Self::SendMessages { socket: first, headers: args[1], count: args[2] }
            }
            libc::SYS_openat => open((first != libc::AT_FDCWD).then_some(first), args[1], args[2]),
            _ => open(None, args[0], args[1]),
        }
    }
}
