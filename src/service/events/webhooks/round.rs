//! One round of a webhook's deliveries: planning them, sending them, and recording what came of it.
//!
//! A round usually has one delivery, so events arrive in order. A receiver that answers well and
//! has fallen behind gets several at once. Events about the same record still go one by one.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};

use super::sender::{Response, Sender};
use super::store::{Target, WebhookFormat};
use super::{Slack, faults, store};
use crate::service::db::skip_damaged;
use crate::service::events::log::{self, Event};
use crate::service::events::query;
use crate::service::http::{Hook, WebhookFault};
use crate::service::{Actor, Context, Organization, Result, Scope};
use crate::value::{EventId, Timestamp, WebhookId};

/// A webhook has fallen behind when so many new events, or so many retries, wait for it.
const BEHIND: usize = 32;

const MAX_DELIVERIES: usize = 128;
const MAX_BYTES: usize = 256 << 10;
const MAX_CONNECTIONS: usize = 16;

/// The wait after each failed attempt, on the organization's clock: the schedule that Standard
/// Webhooks suggests. The attempt after the last wait is the last.
const BACKOFF_SECONDS: [i64; 9] = [5, 300, 1800, 7200, 18_000, 36_000, 50_400, 72_000, 86_400];

/// A receiver that asks for a longer wait than this gets this one.
const MAX_RETRY_AFTER: Duration = Duration::from_hours(24);

/// The status by which a receiver asks for no more deliveries.
const GONE: u16 = 410;

/// How many deliveries a round may have.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Width {
    One,
    /// The receiver took all of the last round.
    Several,
}

/// What every webhook is delivered with.
pub(super) struct Outlet {
    pub context: Arc<Context>,
    pub sender: Sender,
    pub slack: Slack,
    pub hook: Option<Arc<dyn Hook>>,
}

struct Round {
    target: Target,
    deliveries: Vec<Delivery>,
    /// Where the webhook's cursor stands after this round.
    cursor: i64,
}

struct Delivery {
    event: EventId,
    subject: i64,
    /// What to post, unless the event is damaged.
    body: Option<String>,
    /// How many it has had before.
    attempts: i64,
    /// Whether it is the event's first, and neither a retry nor a resend.
    is_first: bool,
    fault: Option<WebhookFault>,
    /// When it was sent, and what came of it.
    attempt: Option<(Timestamp, Result<Response, String>)>,
}

impl Outlet {
    /// Gives the width of the next round, or `None` if there is no more to do. An attempt is
    /// recorded only after it is made, so a crash repeats it and never skips it.
    pub async fn round(
        &self,
        organization: &Arc<Organization>,
        webhook: WebhookId,
        width: Width,
        retries_first: bool,
    ) -> Result<Option<Width>> {
        let epoch = organization.epoch();
        let planned = self.context.db.read(|tx| {
            self.plan(&organization.scope(tx, Actor::Owner), webhook, width, retries_first)
        });
        let Some(mut round) = planned? else { return Ok(None) };
        self.context.db.gate().pass().await?;
        if let Some(hook) = &self.hook {
            let first = round.deliveries.iter_mut().filter(|delivery| delivery.is_first);
            first.for_each(|delivery| delivery.fault = hook.webhook_fault(organization.id));
        }
        let next = match self.send(organization, &mut round).await {
            _ if round.deliveries.is_empty() => width,
            true => Width::Several,
            false => Width::One,
        };
        let has_faults = self.hook.is_some();
        let recorded = organization.write(&self.context.db, move |scope| {
            if scope.organization.epoch() != epoch || !store::advance(scope, webhook, round.cursor)?
            {
                return Ok(None);
            }
            for delivery in round.deliveries {
                let Delivery { event, is_first, fault, .. } = delivery;
                record(scope, webhook, delivery)?;
                if is_first && has_faults {
                    faults::apply(scope, webhook, event, fault)?;
                }
            }
            Ok(Some(next))
        });
        recorded.await
    }

    fn plan(
        &self,
        scope: &Scope,
        webhook: WebhookId,
        width: Width,
        retries_first: bool,
    ) -> Result<Option<Round>> {
        let target = store::target(scope, webhook)?.filter(|_| !scope.organization.is_suspended());
        let Some(target) = target else { return Ok(None) };
        let retries = store::due_retries(scope, webhook, MAX_DELIVERIES)?;
        let (mut deliveries, mut cursor, mut bytes) = (Vec::new(), target.cursor, 0);
        let mut add = |delivery: Delivery, waiting: usize| {
            bytes += delivery.body.as_ref().map_or(0, String::len);
            deliveries.push(delivery);
            let has_room = deliveries.len() < MAX_DELIVERIES && bytes < MAX_BYTES;
            match has_room && width == Width::Several && waiting >= BEHIND {
                true => ControlFlow::Continue(()),
                false => ControlFlow::Break(()),
            }
        };
        let mut has_new = false;
        if retries.is_empty() || !retries_first {
            let waiting = (log::latest(scope)? - cursor) as usize;
            query::follow(scope, &mut cursor, target.types.as_deref(), |event| {
                has_new = true;
                let delivery = self.delivery(scope, &target, event.event_id, Some(event))?;
                Ok(add(Delivery { is_first: true, ..delivery }, waiting))
            })?;
        }
        for &(id, attempts) in retries.iter().filter(|_| !has_new) {
            let event = skip_damaged(log::find(scope, id))?.flatten();
            let delivery = self.delivery(scope, &target, id, event)?;
            if add(Delivery { attempts, ..delivery }, retries.len()).is_break() {
                break;
            }
        }
        let is_idle = deliveries.is_empty() && cursor == target.cursor;
        Ok((!is_idle).then_some(Round { target, deliveries, cursor }))
    }

    /// `event` is `None` if its row is damaged.
    fn delivery(
        &self,
        scope: &Scope,
        target: &Target,
        id: EventId,
        event: Option<Event>,
    ) -> Result<Delivery> {
        let body = match (&event, target.format) {
            (None, _) => None,
            (Some(event), WebhookFormat::Json) => Some(serde_json::to_string(event)?),
            (Some(event), WebhookFormat::Slack) => {
                skip_damaged(self.slack.message(scope, event))?.map(|message| message.to_string())
            }
        };
        Ok(Delivery {
            event: id,
            subject: event.map_or(0, |event| event.subject),
            body,
            attempts: 0,
            is_first: false,
            fault: None,
            attempt: None,
        })
    }

    /// Says whether the receiver took them all. After a failure, no more of them are begun.
    async fn send(&self, organization: &Organization, round: &mut Round) -> bool {
        let mut by_subject: BTreeMap<i64, Vec<&mut Delivery>> = BTreeMap::new();
        for delivery in round.deliveries.iter_mut().filter(|delivery| !delivery.is_held_back()) {
            by_subject.entry(delivery.subject).or_default().push(delivery);
        }
        let has_failed = Cell::new(false);
        let one_by_one = async |deliveries: Vec<&mut Delivery>| {
            let goes_on = || !has_failed.get() && !organization.is_suspended();
            for delivery in deliveries.into_iter().take_while(|_| goes_on()) {
                let sent_at = organization.clock.now();
                let result = match delivery.body.take() {
                    Some(body) => self.sender.send(&round.target, delivery.event, body).await,
                    None => Err("the event is damaged".to_owned()),
                };
                let was_taken = matches!(result, Ok(Response { status: 200..300, .. }));
                has_failed.set(has_failed.get() || !was_taken);
                delivery.attempt = Some((sent_at, result));
            }
        };
        stream::iter(by_subject.into_values())
            .for_each_concurrent(MAX_CONNECTIONS, one_by_one)
            .await;
        !has_failed.get()
    }
}

impl Delivery {
    fn is_held_back(&self) -> bool {
        self.fault == Some(WebhookFault::Reorder)
    }
}

/// Stores an attempt, and does what the receiver's answer asks for.
fn record(scope: &Scope, webhook: WebhookId, delivery: Delivery) -> Result<()> {
    let Some((attempted_at, result)) = delivery.attempt else {
        // The cursor has passed its event, so it waits among the retries.
        return store::schedule(scope, webhook, delivery.event, delivery.attempts, scope.now);
    };
    let backoff = BACKOFF_SECONDS.get(delivery.attempts as usize);
    let mut next = backoff.map(|seconds| attempted_at.plus_seconds(*seconds));
    match result {
        Ok(Response { status: 200..300, .. }) => next = None,
        Ok(Response { status: GONE, .. }) => {
            next = None;
            store::disable(scope, webhook)?;
        }
        Ok(Response { retry_after: Some(wait), .. }) => {
            let until = Timestamp(scope.now.0 + wait.min(MAX_RETRY_AFTER).as_millis() as i64);
            next = next.map(|next| next.max(until));
            store::pause(scope, webhook, until)?;
        }
        _ => {}
    }
    let status = result.map(|response| response.status);
    store::record(scope, webhook, delivery.event, delivery.attempts + 1, attempted_at, status, next)
}
