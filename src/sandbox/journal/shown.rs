//! The journal as it is listed.

use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use crate::check::history::{Action, Committed};
use crate::check::{Exchange, History};
use crate::service::spend::Decision;
use crate::service::{Page, Result, Window};
use crate::value::{FaultId, KeyResult, Phase, RequestId, Timestamp, choice};

choice! {
    /// What a request wrote. `key` is only its key, as a dry run does. `key_for_existing` is only
    /// its key, because what it asked for had already been made.
    Wrote {
        Nothing = "nothing",
        Key = "key",
        KeyForExisting = "key_for_existing",
        Effect = "effect",
    }
}

#[derive(Serialize, ToSchema)]
#[schema(as = JournalEntry)]
pub(super) struct Shown<'a> {
    request_id: RequestId,
    /// The upstream that it was for. Absent for semel's own APIs.
    #[serde(skip_serializing_if = "Option::is_none")]
    upstream: Option<&'a str>,
    method: &'a str,
    /// For semel's own APIs, with `/api/v1` whichever spelling the client used.
    path: &'a str,
    key: Option<&'a str>,
    /// A form is shown as an object. It is text if it was neither JSON nor a form, and `null` if
    /// there was none.
    body: Value,
    /// What the client was sent; `null` if no whole answer reached it.
    status: Option<u16>,
    /// `null` while it runs.
    result: Option<KeyResult>,
    /// The code of semel's own refusal.
    code: Option<&'a str>,
    decision: Option<Decision>,
    /// The id of what the answer tells of, such as an authorization, or an upstream's `id`.
    subject_id: Option<&'a str>,
    fault: Option<Action>,
    fault_when: Option<Phase>,
    fault_id: Option<FaultId>,
    /// Whether this very request wrote something.
    committed: bool,
    wrote: Wrote,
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
    /// That request, if the journal has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    differs_from: Option<RequestId>,
}

#[derive(ToSchema)]
#[schema(as = Journal)]
#[expect(dead_code, reason = "describes a page, whose items are already JSON")]
pub struct Listing<'a> {
    data: Vec<Shown<'a>>,
    has_more: bool,
    /// How many of the oldest entries were dropped to keep the journal within its bound.
    dropped: u64,
}

pub fn list(history: &History, key: Option<&str>, window: Window) -> Result<Page> {
    let mut listed =
        Vec::from_iter(history.exchanges.iter().filter(|Exchange { request, .. }| {
            request.id.0 < window.below && key.is_none_or(|key| request.has_key(key))
        }));
    listed.sort_unstable_by_key(|exchange| std::cmp::Reverse(exchange.request.id));
    Page::of(listed.into_iter().map(|exchange| show(history, exchange)), window.limit)
}

pub(super) fn show<'a>(history: &History, exchange: &'a Exchange) -> Shown<'a> {
    let Exchange { request, fault, handling, ended, .. } = exchange;
    let arrived = request.arrived.elapsed;
    let began = history.exchanges.first().map_or(arrived, |oldest| oldest.request.arrived.elapsed);
    let is_reuse = exchange.result() == Some(KeyResult::Reused);
    let (differs_from, fields) =
        is_reuse.then(|| history.differing_fields(request)).flatten().unzip();
    Shown {
        request_id: request.id,
        upstream: request.upstream.as_deref(),
        method: &request.method,
        path: &request.path,
        key: request.key_text(),
        body: request.body(),
        status: exchange.sent_status(),
        result: exchange.result(),
        code: exchange.refusal().and_then(|refusal| refusal.code.as_deref()),
        decision: handling
            .as_ref()
            .and_then(|handling| Decision::from_word(&handling.decision.as_ref()?.1)),
        subject_id: exchange.subject(),
        fault: fault.map(|fault| fault.action),
        fault_when: fault.map(|fault| fault.phase),
        fault_id: fault.and_then(|fault| fault.id),
        committed: exchange.committed() != Committed::Nothing,
        wrote: match exchange.committed() {
            Committed::Nothing => Wrote::Nothing,
            Committed::Key => Wrote::Key,
            Committed::Recognized => Wrote::KeyForExisting,
            Committed::Change | Committed::Creation => Wrote::Effect,
        },
        lost: exchange.is_lost(),
        created_at: request.arrived.clock,
        offset_ms: (arrived - began).as_millis() as u64,
        duration_ms: ended.map(|ended| (ended.elapsed - arrived).as_millis() as u64),
        differing_fields: is_reuse.then(|| fields.unwrap_or_default()),
        differs_from,
    }
}
