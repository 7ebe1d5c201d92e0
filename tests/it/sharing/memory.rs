//! Large bodies, and large answers that nobody reads.

use std::fs;
use std::io::{Read, Write};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::*;

const PAGE: &str = "/api/v1/authorizations";

/// A debug build starts out larger than a release build, so this counts from the start.
fn assert_grows_less_than(mib: u64, org: &Org, load: impl FnOnce()) {
    let before = org.server.peak_mib();
    load();
    let after = org.server.peak_mib();
    assert!(after - before < mib, "from {before} to {after} MiB");
}

#[test]
fn unread_pages_take_only_their_organizations_share_and_their_readers_are_dropped() {
    let folder = Folder::new();
    let (_, org) = unlimited(&folder, &[]);
    let other = org.another(json!({}));
    for _ in 0..18 {
        org.bind_with(1, bulky(250_000)).authorized();
        other.bind_with(1, bulky(250_000)).authorized();
    }
    let mut stalled = Vec::new();
    let mut stall = |readers: usize| {
        let opened =
            Vec::from_iter((0..readers).map(|_| org.owner.open(&format!("GET {PAGE}"), "")));
        stalled.extend(
            opened.into_iter().filter(|reader| head_of(reader).starts_with("HTTP/1.1 200")),
        );
        stalled.len()
    };
    assert_grows_less_than(80, &org, || {
        // Few are counted, since on a slow machine the first are dropped before all are answered.
        assert_eq!(stall(7), 5);
        assert_eq!(org.server.log().matches("too many large answers are unread").count(), 2);
        stall(33);
    });
    assert_eq!(other.owner.get(PAGE).is(200).count(), 17);
    org.bind(5).authorized();

    let is_open = |mut reader: &std::net::TcpStream| reader.write_all(b"\r\n").is_ok();
    eventually(|| (!stalled.iter().any(is_open)).then_some(()));
    for mut reader in stalled {
        let mut received = Vec::new();
        let _ = reader.read_to_end(&mut received);
        assert!(received.len() < 4 << 20);
    }
    org.owner.get(PAGE).is(200);
}

#[test]
fn hundreds_of_large_bodies_at_once_are_each_bound_or_refused_in_bounded_memory() {
    let folder = Folder::new();
    let (_, org) = unlimited(&folder, &[]);
    let body = with(purchase(1), bulky(250_000));
    let mut statuses = Vec::new();
    assert_grows_less_than(96, &org, || {
        statuses = at_once(300, |_| org.agent.fresh().try_post(AUTHORIZE, &body).unwrap().status);
    });
    let bound = statuses.iter().filter(|status| **status == 200).count();
    assert!(bound > 0 && statuses.iter().all(|status| [200, 503].contains(status)));
    assert_eq!(org.usage(), (bound as i64, 0));
}

#[test]
fn bodies_that_stall_take_only_their_organizations_share() {
    let folder = Folder::new();
    let (_, org) = unlimited(&folder, &[]);
    let other = org.another(json!({}));
    let _stalled = Vec::from_iter((0..60).map(|_| org.agent.begin("content-length: 250000", "{")));
    let refusals = || org.server.log().matches("too many large bodies").count();
    eventually(|| (refusals() == 60 - 25).then_some(()));
    org.bind_with(1, bulky(250_000)).refused(503, "unavailable");
    org.bind(1).authorized();
    other.bind_with(1, bulky(250_000)).authorized();
}

#[test]
fn the_log_stays_bounded_while_lists_overlap_without_a_gap() {
    let folder = Folder::new();
    let (db, org) = unlimited(&folder, &[]);
    let listers = [(); 3].map(|()| org.another(json!({})));
    for lister in &listers {
        (0..4).for_each(|_| drop(lister.bind_with(1, bulky(200_000))));
    }
    let written = AtomicUsize::new(0);
    let largest_mib = at_once(12, |n| {
        let mut largest_mib = 0;
        while written.load(SeqCst) < 400 {
            if let Some(lister) = listers.get(n / 2) {
                lister.owner.raw(&format!("GET {PAGE}"), "").unwrap();
            } else {
                org.bind_with(1, bulky(200_000)).authorized();
                written.fetch_add(1, SeqCst);
            }
            largest_mib = largest_mib.max(fs::metadata(format!("{db}-wal")).unwrap().len() >> 20);
        }
        largest_mib
    });
    assert!(largest_mib.iter().all(|mib| *mib <= 64), "{largest_mib:?}");
}
