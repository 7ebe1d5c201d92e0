//! Stands in for the module `seccomp` on systems other than Linux.

use std::io;
use std::os::fd::OwnedFd;

pub fn install(_with_steps: bool) -> io::Result<OwnedFd> {
    Err(io::Error::other("it needs Linux"))
}
