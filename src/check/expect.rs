//! `--expect`: how many effects the user says that a route must have in every run.

use std::str::FromStr;

use super::checkers::MAX_NAMED;
use super::checkers::effects::times;
use super::provider::WriteRoute;
use super::{Finding, FindingCode, History, Request};

/// Written as `POST /v1/charges=1`.
#[derive(Clone, derive_more::Display)]
#[display("{route}={count}")]
pub struct Expectation {
    route: WriteRoute,
    count: usize,
}

impl Expectation {
    pub fn covers(&self, request: &Request) -> bool {
        self.route.covers(request)
    }

    /// A run that need not be complete may have fewer. Writes that were undone may count or not.
    pub fn unmet(&self, history: &History, must_be_complete: bool) -> Option<Finding> {
        let Self { route, count } = self;
        let writes = history.effective_writes();
        let requests = writes.map(|write| &write.request).filter(|request| route.covers(request));
        let made = Vec::from_iter(requests.map(|request| request.id));
        let undone = history.undone();
        let live = made.iter().filter(|id| !undone.contains(id)).count();
        (live > *count || (must_be_complete && made.len() < *count)).then(|| {
            let message =
                format!("{route} took effect {}, and --expect says {count}.", times(made.len()));
            FindingCode::UnexpectedCount.because(message).seen_in(made.into_iter().take(MAX_NAMED))
        })
    }
}

impl FromStr for Expectation {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let read = || {
            let (route, count) = text.rsplit_once('=')?;
            Some(Self { route: route.parse().ok()?, count: count.trim().parse().ok()? })
        };
        read().ok_or("must be a write's method, its path and a count, such as POST /v1/charges=1")
    }
}
