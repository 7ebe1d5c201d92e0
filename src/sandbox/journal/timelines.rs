//! The journal as timelines. A timeline is the attempts under one key at one API, or the equal
//! requests that have no key. A page never parts one.

use std::cmp::Reverse;
use std::collections::HashMap;

use serde::Serialize;
use utoipa::ToSchema;

use super::ClockMove;
use super::shown::{Shown, show};
use crate::check::{Exchange, History};
use crate::service::{Page, Result, Window};
use crate::value::{RequestId, Timestamp, text};

/// A long timeline shows this many of its first attempts, of its last, and of those between them
/// that had an effect.
const ATTEMPTS_PER_PART: usize = 20;

#[derive(Serialize, ToSchema)]
struct Timeline<'a> {
    latest_request_id: RequestId,
    /// How many there were, shown or not.
    attempt_count: usize,
    /// Oldest first. Of a long timeline: the first 20, the last 20, and up to 20 between them that
    /// had an effect.
    attempts: Vec<Attempt<'a>>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = TimelineAttempt)]
struct Attempt<'a> {
    /// Its place in the timeline, from 1.
    number: usize,
    #[serde(flatten)]
    entry: Shown<'a>,
}

#[derive(ToSchema)]
#[schema(as = Timelines)]
#[expect(dead_code, reason = "describes a page, whose items are already JSON")]
pub struct Listing<'a> {
    /// The one with the latest attempt comes first.
    data: Vec<Timeline<'a>>,
    has_more: bool,
    /// How many of the oldest requests were dropped to keep the journal within its bound.
    dropped: u64,
    /// When the sandbox started again and lost the journal, if it has not been reset since.
    restarted_at: Option<Timestamp>,
    /// The latest 1,000, oldest first.
    clock_moves: Vec<ClockMove>,
}

pub fn list(history: &History, about: Option<&str>, window: Window) -> Result<Page> {
    let mut by_work = HashMap::<_, Vec<&Exchange>>::new();
    for exchange @ Exchange { request, .. } in &history.exchanges {
        let work = (&request.upstream, request.key_id().ok_or(request.request_digest));
        by_work.entry(work).or_default().push(exchange);
    }
    let about = about.map(text::fold);
    let mut listed = Vec::from_iter(by_work.into_values().filter(|attempts| {
        latest(attempts).0 < window.below
            && about.as_ref().is_none_or(|about| attempts.iter().any(|one| is_about(one, about)))
    }));
    listed.sort_by_cached_key(|attempts| Reverse(latest(attempts)));
    Page::of(listed.iter().map(|attempts| timeline(history, attempts)), window.limit)
}

fn latest(attempts: &[&Exchange]) -> RequestId {
    attempts.iter().map(|attempt| attempt.request.id).max().unwrap_or(RequestId(0))
}

fn is_about(exchange: &Exchange, folded: &str) -> bool {
    let request = &exchange.request;
    let names = [
        request.key_text(),
        exchange.subject(),
        request.refers_to.as_deref(),
        Some(&request.path),
        request.upstream.as_deref(),
    ];
    names.into_iter().flatten().any(|name| text::fold(name) == folded)
}

fn timeline<'a>(history: &History, attempts: &[&'a Exchange]) -> Timeline<'a> {
    let middle = ATTEMPTS_PER_PART..attempts.len().saturating_sub(ATTEMPTS_PER_PART);
    let has_effect = |place: &usize| attempts[*place].committed().is_effect();
    let effects = Vec::from_iter(middle.clone().filter(has_effect).take(ATTEMPTS_PER_PART));
    let shown = (0..attempts.len())
        .filter(|place| !middle.contains(place) || effects.contains(place))
        .map(|place| Attempt { number: place + 1, entry: show(history, attempts[place]) });
    Timeline {
        latest_request_id: latest(attempts),
        attempt_count: attempts.len(),
        attempts: shown.collect(),
    }
}
