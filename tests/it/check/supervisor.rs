//! The process that stands between the check and each command.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Stdio;
use std::thread::sleep;
use std::time::Duration;

use crate::support::*;

#[test]
fn a_shell_with_job_control_does_not_notice_a_pause() {
    // Such a shell goes on to its next command if it finds its child stopped. That is a race, so
    // there are many pauses.
    let script = "set -m; sh -c 'echo started; exec sleep 600'; exit 9";
    let (mut check, stdin) = UnixStream::pair().unwrap();
    let mut supervisor = semel(&["supervise", "--", "bash", "-c", script])
        .stdin(OwnedFd::from(stdin))
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut output = BufReader::new(supervisor.stdout.take().unwrap()).lines();
    assert_eq!(output.next().unwrap().unwrap(), "started");
    for order in b"pg".repeat(20) {
        check.write_all(&[order]).unwrap();
        sleep(Duration::from_millis(30));
    }
    check.set_nonblocking(true).unwrap();
    let has_ended = check.read(&mut [0]).is_ok();
    drop(check);
    supervisor.wait().unwrap();
    assert!(!has_ended, "the shell took its child for finished");
}
