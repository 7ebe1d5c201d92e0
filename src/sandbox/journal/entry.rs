//! One request in the journal: what was sent, how it was handled, and what reached the client.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Instant;

use actix_web::web::Bytes;
use serde::Deserialize;

use crate::accounts::key::redact;
use crate::accounts::{Actor, Credential};
use crate::error::Code;
use crate::http::{Body, Call, Fate, Phase, Reply, Route, Subject, Wrote};
use crate::sandbox::{Deed, Line};
use crate::spend::{Decision, Status};
use crate::value::id::{AuthorizationId, FaultId, OrderId, RequestId};
use crate::value::{Object, Timestamp, json};

/// A moment on both clocks, since a client may wait on either.
#[derive(Clone, Copy)]
pub struct Moment {
    pub wall: Instant,
    pub clock: Timestamp,
}

impl Moment {
    pub fn now(credential: &Credential) -> Self {
        Self { wall: Instant::now(), clock: credential.organization.clock.now() }
    }
}

pub struct Request {
    pub id: RequestId,
    pub route: Arc<Route>,
    pub actor: Actor,
    /// In its one spelling.
    pub path: Cow<'static, str>,
    pub query: String,
    /// In its one spelling if it is well formed. Absent where the route ignores keys.
    pub key: Option<String>,
    pub body: Bytes,
    pub is_dry_run: bool,
    pub arrived: Moment,
}

impl Request {
    pub fn of(call: &Call, credential: &Credential) -> Self {
        let key =
            call.key().map(|key| key.map(|key| key.as_str().to_owned())).unwrap_or_else(|_| {
                let malformed = call.request.headers().get("idempotency-key");
                malformed.map(|key| format!("{:.300}", String::from_utf8_lossy(key.as_bytes())))
            });
        let mode = || call.json().ok()?.get("mode")?.as_str();
        Self {
            id: call.id,
            route: call.route.clone(),
            actor: credential.actor,
            path: call.path(),
            query: call.request.query_string().to_owned(),
            key,
            body: call.bytes(),
            is_dry_run: call.route.subject == Subject::Authorize && mode() == Some("dry_run"),
            arrived: Moment::now(credential),
        }
    }

    pub fn has_key(&self, key: &str) -> bool {
        let spelled = self.route.keying.and_then(|keying| keying.dialect.key(key));
        self.key.as_deref() == Some(spelled.as_ref().map_or(key, |key| key.as_str()))
    }

    /// The key with its dialect, which together name one record.
    pub fn slot(&self) -> Option<(&'static str, &str)> {
        Some((self.route.keying?.dialect.tag, self.key.as_deref()?))
    }

    pub fn json(&self) -> Option<Object> {
        json::parse(&self.body).ok()
    }

    pub fn shown_path(&self) -> String {
        redact(&self.path).into_owned()
    }

    pub fn shown_key(&self) -> Option<String> {
        self.key.as_deref().map(|key| redact(key).into_owned())
    }
}

/// The answer that the server had ready, whatever a fault then did to it.
#[derive(Clone, Copy)]
pub struct Handling {
    pub status: u16,
    pub fate: Fate,
    pub code: Option<Code>,
    pub wrote: Wrote,
    pub decision: Option<Decision>,
    pub authorization: Option<AuthorizationId>,
    /// The authorization's status at the time, also on a replay.
    pub standing: Option<Status>,
    pub order: Option<OrderId>,
    /// Whether it was denied for want of money alone, which the agent itself can free.
    pub is_over_limit: bool,
}

/// The part of an answer that the verdict reads.
#[derive(Default, Deserialize)]
struct Gist<'a> {
    decision: Option<Decision>,
    authorization_id: Option<AuthorizationId>,
    status: Option<&'a str>,
    #[serde(default)]
    reasons: Vec<GistReason<'a>>,
}

#[derive(Deserialize)]
struct GistReason<'a> {
    code: &'a str,
}

impl Handling {
    pub fn of(call: &Call, reply: &Reply) -> Self {
        // A delivery echoes whatever members it was sent, so its body says nothing for certain.
        let gist: Gist = match &reply.body {
            Body::Json(bytes) if call.route.path.starts_with("/api/") && reply.error.is_none() => {
                serde_json::from_slice(bytes).unwrap_or_default()
            }
            _ => Gist::default(),
        };
        let order = reply.header("location").and_then(|path| path.rsplit('/').next());
        let standing = reply.header("authorization-status").or(gist.status);
        Self {
            status: reply.status,
            fate: reply.fate,
            code: reply.error,
            wrote: call.wrote(),
            decision: gist.decision,
            authorization: gist.authorization_id,
            standing: standing.and_then(Status::from_word).filter(|_| gist.decision.is_some()),
            order: order.and_then(crate::value::id::Id::parse),
            is_over_limit: gist.reasons.iter().any(|reason| reason.code == "limit_exceeded"),
        }
    }

    /// The id of the authorization or the order that it tells of.
    pub fn subject(&self) -> Option<String> {
        self.authorization.map(|id| id.to_string()).or(self.order.map(|id| id.to_string()))
    }
}

#[derive(Clone, Copy)]
pub struct Firing {
    pub fault: Option<FaultId>,
    pub phase: Phase,
    pub deed: Deed,
}

#[derive(Clone)]
pub enum Delivery {
    Pending(Line),
    /// The client got this status: the handler's own, or a fault's.
    Sent {
        status: u16,
        retry_after_seconds: Option<i64>,
    },
    /// The server closed, reset or cut the connection.
    Broken,
    HungUp,
    /// The client was killed, and is taken to have read nothing.
    Unread,
}

#[derive(Clone)]
pub struct Entry {
    pub request: Arc<Request>,
    /// The journal's count of the owner's changes as it arrived.
    pub owner_changes: u64,
    pub firing: Option<Firing>,
    pub handling: Option<Handling>,
    pub delivery: Delivery,
    pub ended: Option<Moment>,
}

impl Entry {
    pub fn wrote(&self) -> Wrote {
        self.handling.map_or(Wrote::Nothing, |handling| handling.wrote)
    }

    pub fn sent_status(&self) -> Option<u16> {
        match self.delivery {
            Delivery::Sent { status, .. } => Some(status),
            _ => None,
        }
    }

    /// The server's own answer, if the client got it.
    pub fn heard(&self) -> Option<Handling> {
        self.handling.filter(|handling| self.sent_status() == Some(handling.status))
    }

    /// Whether the client cannot know what became of it.
    pub fn is_lost(&self) -> bool {
        match self.delivery {
            Delivery::Pending(_) => false,
            Delivery::Sent { .. } => self.heard().is_none(),
            Delivery::Broken | Delivery::HungUp | Delivery::Unread => true,
        }
    }

    pub(in crate::sandbox) fn notice_hang_up(&mut self) {
        if matches!(&self.delivery, Delivery::Pending(line) if line.is_dead()) {
            self.delivery = Delivery::HungUp;
        }
    }

    pub(super) fn weight(&self) -> usize {
        let Request { path, query, key, body, .. } = &*self.request;
        let texts = path.len() + query.len() + key.as_ref().map_or(0, String::len) + body.len();
        size_of::<Self>() + size_of::<Request>() + texts
    }
}
