//! Requests that a fault has parked until a test releases them.

use serde::Serialize;
use tokio::sync::oneshot;
use utoipa::ToSchema;

use crate::check::Request;
use crate::service::{Error, Result};
use crate::value::{HoldId, Phase, RequestId, choice, id};

choice! {
    /// What a held request does once it is released.
    Then {
        Continue = "continue",
        Error = "error",
        Close = "close",
    }
}

#[derive(Clone, Serialize, ToSchema)]
pub struct Hold {
    pub hold_id: HoldId,
    request_id: RequestId,
    method: String,
    path: String,
    key: Option<String>,
    when: Phase,
}

pub struct Release {
    pub then: Then,
    /// Dropped once the request has gone as far as it will, which the releaser waits for.
    pub settled: oneshot::Sender<()>,
}

/// One organization's, oldest first. Each has a seat among the server's waiters, which bounds them.
#[derive(Default)]
pub struct Holds(Vec<(Hold, oneshot::Sender<Release>)>);

impl Holds {
    pub fn park(&mut self, request: &Request, when: Phase) -> oneshot::Receiver<Release> {
        let hold = Hold {
            hold_id: HoldId(id::next()),
            request_id: request.id,
            method: request.method.clone(),
            path: request.path.clone(),
            key: request.key_text().map(str::to_owned),
            when,
        };
        let (release, released) = oneshot::channel();
        self.prune();
        self.0.push((hold, release));
        released
    }

    pub fn list(&mut self) -> Vec<Hold> {
        self.prune();
        self.0.iter().map(|(hold, _)| hold.clone()).collect()
    }

    pub fn release(&mut self, id: HoldId, release: Release) -> Result<Hold> {
        let at = self.0.iter().position(|(hold, _)| hold.hold_id == id);
        let released = at.map(|at| self.0.remove(at));
        let released = released.and_then(|(hold, to)| to.send(release).is_ok().then_some(hold));
        released.ok_or_else(|| Error::not_found("hold"))
    }

    /// Forgets those whose time ran out.
    fn prune(&mut self) {
        self.0.retain(|(_, release)| !release.is_closed());
    }
}
