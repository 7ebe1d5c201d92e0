//! Delivers what is due. Each webhook with work gets a thread of its own for a turn, so a slow
//! receiver delays only itself.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::Reach;
use super::sender::Sender;
use super::store::{self, Target};
use crate::accounts::{Actor, Organization, Scope};
use crate::error::Result;
use crate::events::log::{self, Event};
use crate::http::Context;
use crate::value::id::WebhookId;

const MAX_COURIERS: usize = 256;

/// After this long a courier makes way, in case more webhooks wait than there are couriers.
const TURN: Duration = Duration::from_secs(5);

/// The wait after each failed attempt, on the organization's clock: the schedule that Standard
/// Webhooks suggests. The attempt after the last wait is the last.
const BACKOFF_SECONDS: [i64; 9] = [5, 300, 1800, 7200, 18_000, 36_000, 50_400, 72_000, 86_400];

pub struct Couriers {
    context: Arc<Context>,
    sender: Arc<Sender>,
    out: HashMap<WebhookId, JoinHandle<()>>,
}

impl Couriers {
    pub fn new(context: Arc<Context>, reach: Reach) -> Self {
        Self { context, sender: Arc::new(Sender::new(reach)), out: HashMap::new() }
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
            let due = work.behind || work.retry_at.is_some_and(|at| at <= organization.clock.now());
            if !due || self.out.contains_key(&work.webhook) || self.out.len() == MAX_COURIERS {
                continue;
            }
            let (context, sender) = (Arc::downgrade(&self.context), self.sender.clone());
            let courier = Courier { context, sender, organization, webhook: work.webhook };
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
    organization: Arc<Organization>,
    webhook: WebhookId,
}

/// The next stretch of one webhook's work.
struct Round {
    target: Target,
    /// Each event, with the number of attempts it has had.
    deliveries: Vec<(Event, i64)>,
    /// Where the webhook's cursor stands after this round.
    cursor: i64,
}

impl Courier {
    fn take_turn(self) {
        let started = Instant::now();
        while started.elapsed() < TURN {
            match self.deliver_round() {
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
    fn deliver_round(&self) -> Result<Option<()>> {
        let (organization, webhook) = (self.organization.clone(), self.webhook);
        let epoch = organization.epoch();
        let plan = |context: Arc<Context>| {
            context.db.read(|tx| plan(&organization.scope(tx, Actor::Owner), webhook))
        };
        let Some(round) = self.context.upgrade().map(plan).transpose()?.flatten() else {
            return Ok(None);
        };
        let results = Vec::from_iter(round.deliveries.iter().map(|(event, attempts)| {
            let attempted_at = organization.clock.now();
            (event.event_id, attempts + 1, attempted_at, self.sender.send(&round.target, event))
        }));
        let Some(context) = self.context.upgrade() else { return Ok(None) };
        let recorded = context.db.write(move |tx| {
            let scope = organization.scope(tx, Actor::Owner);
            if organization.epoch() != epoch || !store::advance(&scope, webhook, round.cursor)? {
                return Ok(None);
            }
            for (event, attempt, attempted_at, result) in results {
                let failed = !matches!(result, Ok(200..300));
                let wait = BACKOFF_SECONDS.get(attempt as usize - 1).filter(|_| failed);
                let next = wait.map(|seconds| attempted_at.plus_seconds(*seconds));
                let attempt = store::Attempt::new(event, attempt, result, attempted_at, next);
                store::record(&scope, webhook, &attempt)?;
            }
            Ok(Some(()))
        });
        recorded.wait()
    }
}

/// One retry and one new event, so that neither kind starves the other.
fn plan(scope: &Scope, webhook: WebhookId) -> Result<Option<Round>> {
    let Some(target) = store::target(scope, webhook)? else { return Ok(None) };
    let mut deliveries = Vec::from_iter(store::due_retry(scope, webhook)?);
    let mut cursor = target.cursor;
    log::follow(scope, &mut cursor, |event| {
        if target.types.as_ref().is_some_and(|types| !types.contains(&event.kind)) {
            return Ok(ControlFlow::Continue(()));
        }
        deliveries.push((event, 0));
        Ok(ControlFlow::Break(()))
    })?;
    let idle = deliveries.is_empty() && cursor == target.cursor;
    Ok((!idle).then_some(Round { target, deliveries, cursor }))
}
