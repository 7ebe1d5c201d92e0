//! The journal as it is listed. No credential leaves it, even one that a client put in a body.

use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::{Entry, Journal, Request};
use crate::accounts::key::redact;
use crate::db::{Page, Window};
use crate::error::{Code, Result};
use crate::http::{Fate, Phase, Wrote};
use crate::sandbox::Deed;
use crate::spend::Decision;
use crate::value::id::{FaultId, RequestId};
use crate::value::{FreeForm, Timestamp, json};

#[derive(Serialize, ToSchema)]
#[schema(as = JournalEntry)]
struct Shown {
    request_id: RequestId,
    method: &'static str,
    /// With `/api/v1`, whichever spelling the client used.
    path: String,
    key: Option<String>,
    /// As text if it was not a JSON object, and `null` if there was none.
    body: Value,
    /// What the client was sent; `null` if no whole answer reached it.
    status: Option<u16>,
    /// `null` while it runs.
    result: Option<Fate>,
    /// The code of the server's own refusal.
    code: Option<&'static str>,
    decision: Option<Decision>,
    /// The authorization or the order in the answer.
    subject_id: Option<String>,
    fault: Option<Deed>,
    fault_when: Option<Phase>,
    fault_id: Option<FaultId>,
    /// Whether this very request wrote something.
    committed: bool,
    /// Whether the client cannot know what became of it.
    lost: bool,
    /// On the organization's clock.
    created_at: Timestamp,
    /// On the wall clock, since the journal's oldest entry.
    offset_ms: u64,
    duration_ms: Option<u64>,
    /// Where it differs from the request that has its key.
    #[serde(skip_serializing_if = "Option::is_none")]
    differing_fields: Option<Vec<String>>,
}

#[derive(ToSchema)]
#[schema(as = Journal)]
#[expect(dead_code, reason = "describes a page, whose items are already JSON")]
pub struct Listing {
    data: Vec<Shown>,
    has_more: bool,
    /// How many of the oldest entries were dropped to keep the journal within its bound.
    dropped: u64,
}

impl Journal {
    pub fn list(&self, key: Option<&str>, window: Window) -> Result<Page> {
        let mut entries = Vec::from_iter(self.entries().filter(|entry| {
            entry.request.id.0 < window.below && key.is_none_or(|key| entry.request.has_key(key))
        }));
        entries.sort_unstable_by_key(|entry| std::cmp::Reverse(entry.request.id));
        Page::of(entries.into_iter().map(|entry| self.show(entry)), window.limit)
    }

    fn show(&self, entry: &Entry) -> Shown {
        let Entry { request, firing, handling, ended, .. } = entry;
        let (arrived, result) = (request.arrived.wall, handling.map(|handling| handling.fate));
        let began = self.entries().next().map_or(arrived, |oldest| oldest.request.arrived.wall);
        Shown {
            request_id: request.id,
            method: request.route.method,
            path: request.shown_path(),
            key: request.shown_key(),
            body: body(request),
            status: entry.sent_status(),
            result,
            code: handling.and_then(|handling| handling.code).map(Code::name),
            decision: handling.and_then(|handling| handling.decision),
            subject_id: handling.and_then(|handling| handling.subject()),
            fault: firing.map(|firing| firing.deed),
            fault_when: firing.map(|firing| firing.phase),
            fault_id: firing.and_then(|firing| firing.fault),
            committed: entry.wrote() != Wrote::Nothing,
            lost: entry.is_lost(),
            created_at: request.arrived.clock,
            offset_ms: (arrived - began).as_millis() as u64,
            duration_ms: ended.map(|ended| (ended.wall - arrived).as_millis() as u64),
            differing_fields: (result == Some(Fate::Reused))
                .then(|| differing_fields(self, request).map(|(_, fields)| fields))
                .map(Option::unwrap_or_default),
        }
    }
}

fn body(request: &Request) -> Value {
    if request.body.is_empty() {
        return Value::Null;
    }
    let Some(object) = request.json() else {
        return redact(&String::from_utf8_lossy(&request.body)).into();
    };
    let text = Value::from(object).to_string();
    let text = redact(&text);
    serde_json::from_str(&text).map_or_else(|_| text.into(), |FreeForm(body)| body.into())
}

/// The request that has the key which `reuse` was refused, and where the two differ.
pub fn differing_fields(journal: &Journal, reuse: &Request) -> Option<(RequestId, Vec<String>)> {
    let has_the_key = |entry: &&Entry| {
        let fate = entry.handling.map_or(Fate::Fresh, |handling| handling.fate);
        entry.request.slot() == reuse.slot() && matches!(fate, Fate::Fresh | Fate::Replay)
    };
    let earlier = journal.entries().rev().skip_while(|entry| entry.request.id != reuse.id);
    let first = &earlier.chain(journal.entries()).find(has_the_key)?.request;
    let compared = |request: &Request| Some(request.route.compared(&request.json()?).into_owned());
    let outside_the_body = [
        ("(caller)", first.actor != reuse.actor),
        ("(method)", first.route.method != reuse.route.method),
        ("(path)", first.path != reuse.path),
    ];
    let outside =
        outside_the_body.into_iter().filter(|(_, differs)| *differs).map(|(name, _)| name);
    let inside = json::differences(&compared(first)?, &compared(reuse)?);
    let fields = outside.chain(inside.iter().map(String::as_str));
    Some((first.id, fields.map(|field| redact(field).into_owned()).collect()))
}
