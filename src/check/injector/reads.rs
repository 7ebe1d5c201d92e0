//! `read_fails`: which reads have yet to fail.

use std::collections::HashSet;

use crate::check::RequestKind;
use crate::check::recorder::Interception;
use crate::value::{Digest, Phase, digest};

/// Each route fails once after each write. So polling, or a loop over many objects, meets one
/// failure, and a second look after a second write meets another.
#[derive(Default)]
pub struct FailingReads {
    /// The routes that have failed since the last write, or `None` before the first write. It grows
    /// with the number of requests, which `--timeout` bounds.
    failed: Option<HashSet<Digest>>,
}

impl FailingReads {
    pub fn is_due(&mut self, interception: &Interception, phase: Phase) -> bool {
        let request = &interception.request;
        if phase == Phase::AfterCommit && interception.had_effect.get() {
            // A token is fetched anew by each run, which would never get past its first read.
            let is_first = self.failed.is_none();
            if is_first || request.kind != RequestKind::Repeatable {
                self.failed = Some(HashSet::new());
            }
        }
        let route = digest((&request.upstream, &request.route));
        phase == Phase::Before
            && !request.is_write()
            && self.failed.as_mut().is_some_and(|failed| failed.insert(route))
    }
}
