//! What a run starts and stores is gone when it ends.

use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process, test_kill_process};

use super::{check, client};
use crate::support::*;

#[test]
fn no_child_outlives_the_check_however_that_ends() {
    let folder = Folder::new();
    let leave = if cfg!(target_os = "linux") { "setsid" } else { "" };
    let endings = [None, Some(Signal::INT), Some(Signal::QUIT), Some(Signal::KILL)];
    for (n, signal) in endings.into_iter().enumerate() {
        let file = folder.file(&n.to_string());
        let rest = if signal.is_some() { "wait" } else { "sleep 0.2" };
        let script = format!("{leave} sleep 600 & echo $! >$0; {rest}");
        let mut check = semel(&["check", "--", "sh", "-c", &script, &file]);
        check.env("TMPDIR", folder.file("")).stdout(Stdio::null()).stderr(Stdio::null());
        let mut check = check.spawn().unwrap();
        let child =
            eventually(|| Pid::from_raw(std::fs::read_to_string(&file).ok()?.trim().parse().ok()?));
        signal
            .into_iter()
            .for_each(|signal| kill_process(Pid::from_child(&check), signal).unwrap());
        assert!(!check.wait().unwrap().success());
        eventually(|| test_kill_process(child).err());
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_daemon_with_no_environment_is_gone_before_the_next_start_and_the_next_run() {
    let folder = Folder::new();
    let script = format!(
        r#"touch $0; for pid in $(cat $0); do kill -0 $pid && exit 1; done
           (env -i setsid sleep 600 & echo $! >>$0); {}"#,
        client::in_shell("bind")
    );
    let pids = folder.file("pids");
    run(&["check", "--only=unavailable,restart", "--", "sh", "-c", &script, &pids]).exits(0);
    assert_eq!(std::fs::read_to_string(pids).unwrap().lines().count(), 4);
}

#[test]
fn what_before_starts_lasts_through_a_restart() {
    let before = "while :; do touch $SEMEL_RUN_DIR/alive; sleep 0.05; done &";
    let verify = "cd $SEMEL_RUN_DIR; rm -f alive; until [ -e alive ]; do sleep 0.05; done";
    check("bind", &["--only=restart", "--before", before, "--verify", verify]).exits(0);
}

#[test]
fn the_rows_of_a_finished_run_are_deleted() {
    let folder = Folder::new();
    let mut command = super::command(
        "bind",
        &["--only=unavailable,restart", "--verify", &client::in_shell("count_rows")],
    );
    Ran::of(command.env("TMPDIR", folder.file(""))).exits(0);
}
