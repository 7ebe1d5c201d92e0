//! The routes that list and stream events.

use std::ops::ControlFlow;
use std::time::Duration;

use actix_web::body::BodyStream;
use actix_web::http::Method;
use actix_web::http::header::HeaderValue;
use actix_web::web::Bytes;
use futures_util::stream;
use tokio::time::Instant;

use super::log::{Event, EventType};
use super::query::Filter;
use super::{Listener, log, query};
use crate::service::accounts::Role::{Agent, Merchant, Owner};
use crate::service::http::Share;
use crate::service::{Call, Code, Error, Reply, Result, Route, Scope};
use crate::value::{CredentialId, Id, MAX_INTEGER, Name, Timestamp, choice, id, whole_number};

/// A comment this often keeps proxies from closing a quiet stream.
const HEARTBEAT: Duration = Duration::from_secs(15);
const ALIVE: &str = ": alive\n\n";

/// How long a stream waits if its organization has too much that is unread.
const WAIT_FOR_ROOM: Duration = Duration::from_secs(1);

const CHUNK_BYTES: usize = 32 << 10;

whole_number!(Sequence, 0, MAX_INTEGER);

choice! {
    EventOrder {
        OldestFirst = "oldest_first",
        NewestFirst = "newest_first",
    }
}

pub fn routes() -> [Route; 2] {
    [
        Route::new("GET /api/v1/events", &[Owner, Agent, Merchant], list)
            .named("list_events", "List events")
            .explained("An agent or a merchant sees its own; the owner sees all.")
            .query::<EventOrder>("order", "`oldest_first`, by default.")
            .query::<Sequence>("after", "Go on from this sequence, in that order.")
            .query::<Name>("subject", "Only the events of this authorization, order or other id, or the event with this id.")
            .query::<EventType>("type", "Only the events of this type.")
            .query::<Name>(
                "actor",
                "Only those that this key caused: a credential's id, or `admin`.",
            )
            .query::<Timestamp>("since", "Only those from this time on.")
            .query::<Timestamp>("until", "Only those before this time.")
            .limited()
            .answers_list::<Event>(),
        Route::new("GET /api/v1/events/stream", &[Owner, Agent, Merchant], stream)
            .named("stream_events", "Stream events")
            .explained(
                "Server-Sent Events, from the start of the log. The header `Last-Event-ID` resumes \
             with no gap.",
            )
            .query::<Sequence>("after", "Start after this sequence, if there is no Last-Event-ID.")
            .answers_media("text/event-stream")
            .refuses(&[Code::EventNotInLog]),
    ]
}

fn after(call: &Call) -> Result<Option<i64>> {
    Ok(call.query::<Sequence>("after")?.map(|sequence| sequence.0))
}

fn actor(call: &Call) -> Result<Option<CredentialId>> {
    let Some(named) = call.query::<Name>("actor")? else { return Ok(None) };
    let id = if &*named == "admin" { Some(log::ADMIN) } else { CredentialId::parse(&named) };
    id.map(Some).ok_or_else(|| Error::invalid("actor", "must be a credential's id, or admin"))
}

async fn list(call: &Call) -> Result<Reply> {
    let subject = call.query::<Name>("subject")?.map(|subject| {
        id::parse_any(&subject).ok_or_else(|| Error::invalid("subject", "must be an id"))
    });
    let filter = Filter {
        after: after(call)?,
        is_newest_first: call.query("order")? == Some(EventOrder::NewestFirst),
        subject: subject.transpose()?,
        kind: call.query("type")?,
        actor: actor(call)?,
        since: call.query("since")?,
        until: call.query("until")?,
    };
    let limit = call.limit()?;
    call.scan(move |scope| query::list(scope, &filter, limit)).await.map(Reply::from)
}

/// A listener that heard of an event which the log lacks would skip the new events up to it.
fn resumed_after(call: &Call, last_event_id: &HeaderValue) -> Result<i64> {
    let heard = (last_event_id.to_str().ok().and_then(|id| id.parse().ok()))
        .ok_or_else(|| Error::invalid("Last-Event-ID", "must be the sequence of an event"))?;
    let latest = call.read(log::latest)?;
    if heard > latest {
        return Err(Error::from(Code::EventNotInLog).with("latest_sequence", latest));
    }
    Ok(heard)
}

async fn stream(call: &Call) -> Result<Reply> {
    let cursor = match call.request.headers().get("last-event-id").filter(|id| !id.is_empty()) {
        None => after(call)?.unwrap_or(0),
        Some(id) => resumed_after(call, id)?,
    };
    if call.request.method() == Method::HEAD {
        return Ok(Reply::media("text/event-stream", ""));
    }
    let listener = Listener::start(call, &log::topics_for(call.credential()?.actor))?;
    let follower = Follower { listener, cursor, opened: false, unread: None };
    let chunks = stream::unfold(follower, |mut follower| async move {
        let chunk = follower.next_chunk().await.transpose()?;
        Some((chunk.map(Bytes::from), follower))
    });
    Ok(Reply::media("text/event-stream", BodyStream::new(chunks))
        .with_header("cache-control", "no-store")
        .with_header("x-accel-buffering", "no"))
}

struct Follower {
    listener: Listener,
    cursor: i64,
    opened: bool,
    /// For the last chunk. The next is asked for only when the client has taken that one.
    unread: Option<Share>,
}

impl Follower {
    async fn next_chunk(&mut self) -> Result<Option<String>> {
        if !std::mem::replace(&mut self.opened, true) {
            return Ok(Some(": open\n\n".to_owned()));
        }
        self.unread = None;
        let heartbeat = Instant::now() + HEARTBEAT;
        while !self.listener.is_over() {
            // A long backlog must not keep this worker from its other connections.
            tokio::task::yield_now().await;
            let Listener { context, credential, .. } = &self.listener;
            let mut cursor = self.cursor;
            let read = || context.db.read(|tx| frames(&credential.scope(tx), &mut cursor));
            let frames = credential.organization.news.in_turn(read).await?;
            // The wait for a turn may have outlasted the key.
            if self.listener.is_over() {
                break;
            }
            let Ok(unread) = context.room_for_answer(credential.organization.id, frames.len())
            else {
                drop(frames);
                tokio::time::sleep(WAIT_FOR_ROOM).await;
                return Ok(Some(ALIVE.to_owned()));
            };
            self.unread = unread;
            let has_moved = std::mem::replace(&mut self.cursor, cursor) != cursor;
            if !frames.is_empty() {
                return Ok(Some(frames));
            }
            if !has_moved && !self.listener.hears(heartbeat).await {
                return Ok(Some(ALIVE.to_owned()));
            }
        }
        Ok(None)
    }
}

fn frames(scope: &Scope, cursor: &mut i64) -> Result<String> {
    let mut frames = String::new();
    query::follow(scope, cursor, None, |event| {
        let (sequence, kind, data) = (event.sequence, event.kind, serde_json::to_string(&event)?);
        frames += &format!("id: {sequence}\nevent: {kind}\ndata: {data}\n\n");
        Ok(if frames.len() < CHUNK_BYTES {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        })
    })?;
    Ok(frames)
}
