//! Delivers what is due. Each webhook with work gets a thread of its own for a turn, so a slow
//! receiver delays only itself.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::sender::{Response, Sender};
use super::store::{self, Delivery, Target, WebhookFormat};
use super::{Reach, Slack, WebhookFault, WebhookFaults, faults};
use crate::accounts::{Actor, Organization, Scope};
use crate::db::skip_damaged;
use crate::error::Result;
use crate::events::log;
use crate::http::Context;
use crate::value::Timestamp;
use crate::value::id::WebhookId;

const MAX_COURIERS: usize = 256;

/// After this long a courier makes way, in case more webhooks wait than there are couriers.
const TURN: Duration = Duration::from_secs(5);

/// The wait after each failed attempt, on the organization's clock: the schedule that Standard
/// Webhooks suggests. The attempt after the last wait is the last.
const BACKOFF_SECONDS: [i64; 9] = [5, 300, 1800, 7200, 18_000, 36_000, 50_400, 72_000, 86_400];

/// A receiver that asks for a longer wait than this gets this one.
const MAX_RETRY_AFTER: Duration = Duration::from_hours(24);

/// The status by which a receiver asks for no more deliveries.
const GONE: u16 = 410;

pub struct Couriers {
    context: Arc<Context>,
    sender: Arc<Sender>,
    slack: Arc<Slack>,
    faults: Option<Arc<dyn WebhookFaults>>,
    out: HashMap<WebhookId, JoinHandle<()>>,
}

impl Couriers {
    pub fn new(
        context: Arc<Context>,
        reach: Reach,
        slack: Slack,
        faults: Option<Arc<dyn WebhookFaults>>,
    ) -> Self {
        Self {
            context,
            sender: Arc::new(Sender::new(reach)),
            slack: Arc::new(slack),
            faults,
            out: HashMap::new(),
        }
    }

    /// Sends a courier to each webhook that has work and none yet.
    pub fn dispatch(&mut self) -> Result<()> {
        self.out.retain(|_, courier| !courier.is_finished());
        let mut pending = self.context.db.read(store::pending)?;
        fastrand::shuffle(&mut pending);
        for work in pending {
            let Some(organization) = self.context.directory.organization(work.organization) else {
                continue;
            };
            let now = organization.clock.now();
            let due = (work.behind || work.retry_at.is_some_and(|at| at <= now))
                && work.paused_until.is_none_or(|until| until <= now);
            if !due || self.out.contains_key(&work.webhook) || self.out.len() == MAX_COURIERS {
                continue;
            }
            let courier = Courier {
                context: Arc::downgrade(&self.context),
                sender: self.sender.clone(),
                slack: self.slack.clone(),
                faults: self.faults.clone(),
                organization,
                webhook: work.webhook,
            };
            let thread = std::thread::Builder::new().name("courier".into());
            match thread.spawn(move || courier.take_turn()) {
                Ok(courier) => drop(self.out.insert(work.webhook, courier)),
                Err(error) => ::log::error!("cannot start a webhook courier: {error}"),
            }
        }
        Ok(())
    }
}

struct Courier {
    /// Weak, so that a receiver that does not answer cannot keep a stopped server's file open.
    context: std::sync::Weak<Context>,
    sender: Arc<Sender>,
    slack: Arc<Slack>,
    faults: Option<Arc<dyn WebhookFaults>>,
    organization: Arc<Organization>,
    webhook: WebhookId,
}

/// The next stretch of one webhook's work.
struct Round {
    target: Target,
    delivery: Option<Delivery>,
    /// What to post for the delivery, unless its event is damaged.
    body: Option<String>,
    /// Whether the delivery is an event's first, and neither a retry nor a resend.
    is_first: bool,
    /// Where the webhook's cursor stands after this round.
    cursor: i64,
}

impl Courier {
    fn take_turn(self) {
        let started = Instant::now();
        let mut retry_first = false;
        while started.elapsed() < TURN {
            // Retries and new events take turns, so that neither kind starves the other.
            retry_first = !retry_first;
            match self.deliver_round(retry_first) {
                Ok(Some(())) => {}
                Ok(None) => return,
                Err(error) => {
                    ::log::error!(webhook_id:% = self.webhook; "{error}");
                    // What could not be recorded will be sent again; not in a tight loop.
                    return std::thread::sleep(TURN);
                }
            }
        }
    }

    /// An attempt is recorded only after it is made, so a crash repeats it and never skips it.
    fn deliver_round(&self, retry_first: bool) -> Result<Option<()>> {
        let (organization, webhook) = (self.organization.clone(), self.webhook);
        let epoch = organization.epoch();
        let plan = |context: Arc<Context>| {
            context.db.read(|tx| {
                plan(&organization.scope(tx, Actor::Owner), &self.slack, webhook, retry_first)
            })
        };
        let Some(round) = self.context.upgrade().map(plan).transpose()?.flatten() else {
            return Ok(None);
        };
        let attempted_at = organization.clock.now();
        let faults = self.faults.as_ref().filter(|_| round.is_first);
        let fault = faults.and_then(|faults| faults.next(organization.id));
        let faultable_event = faults.and(round.delivery.as_ref()).map(|first| first.event_id);
        let delivery = round.delivery.filter(|_| fault != Some(WebhookFault::Reorder));
        let attempted = delivery.map(|delivery| {
            let body = round.body.ok_or_else(|| "the event is damaged".to_owned());
            let result =
                body.and_then(|body| self.sender.send(&round.target, delivery.event_id, &body));
            (delivery, result)
        });
        let Some(context) = self.context.upgrade() else { return Ok(None) };
        let recorded = context.db.write(move |tx| {
            let scope = organization.scope(tx, Actor::Owner);
            if organization.epoch() != epoch || !store::advance(&scope, webhook, round.cursor)? {
                return Ok(None);
            }
            if let Some((delivery, result)) = attempted {
                record(&scope, webhook, &delivery, attempted_at, result)?;
            }
            if let Some(event) = faultable_event {
                faults::apply(&scope, webhook, event, fault)?;
            }
            Ok(Some(()))
        });
        recorded.wait()
    }
}

fn plan(
    scope: &Scope,
    slack: &Slack,
    webhook: WebhookId,
    retry_first: bool,
) -> Result<Option<Round>> {
    let Some(target) = store::target(scope, webhook)? else { return Ok(None) };
    let mut delivery = store::due_retry(scope, webhook)?;
    let mut cursor = target.cursor;
    let mut is_first = false;
    if delivery.is_none() || !retry_first {
        log::follow(scope, &mut cursor, |event| {
            if target.types.as_ref().is_some_and(|types| !types.contains(&event.kind)) {
                return Ok(ControlFlow::Continue(()));
            }
            delivery = Some(Delivery { event_id: event.event_id, event: Some(event), attempts: 0 });
            is_first = true;
            Ok(ControlFlow::Break(()))
        })?;
    }
    let idle = delivery.is_none() && cursor == target.cursor;
    let event = delivery.as_ref().and_then(|delivery| delivery.event.as_ref());
    let body = match (event, target.format) {
        (None, _) => None,
        (Some(event), WebhookFormat::Json) => Some(serde_json::to_string(event)?),
        (Some(event), WebhookFormat::Slack) => {
            skip_damaged(slack.message(scope, event))?.map(|message| message.to_string())
        }
    };
    Ok((!idle).then_some(Round { target, delivery, body, is_first, cursor }))
}

/// Stores an attempt, and does what the receiver's answer asks for.
fn record(
    scope: &Scope,
    webhook: WebhookId,
    delivery: &Delivery,
    attempted_at: Timestamp,
    result: Result<Response, String>,
) -> Result<()> {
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
    let attempt =
        store::Attempt::new(delivery.event_id, delivery.attempts + 1, status, attempted_at, next);
    store::record(scope, webhook, &attempt)
}
