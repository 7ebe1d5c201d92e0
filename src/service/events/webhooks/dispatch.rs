//! Finds the webhooks that have something to deliver, and gives each a task of its own, so that a
//! slow receiver delays only itself.

use std::collections::HashMap;
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::task::{self};
use tokio::time::sleep;

use super::round::{Outlet, Width};
use super::sender::Sender;
use super::{Reach, Slack, store};
use crate::service::http::Hook;
use crate::service::{Context, Organization, Result};
use crate::value::{Thread, WebhookId};

const LOOK_EVERY: Duration = Duration::from_millis(100);

/// How many webhooks are served at once.
const MAX_TASKS: usize = 4096;

/// After this long a task makes way, in case more webhooks wait than there are tasks.
const TURN: Duration = Duration::from_secs(5);

/// After a failure of the database. What could not be recorded will be sent again.
const REST: Duration = Duration::from_secs(5);

type Tasks = HashMap<WebhookId, task::JoinHandle<()>>;

/// Delivers on a thread of its own until the server stops.
pub fn start(
    context: Arc<Context>,
    reach: Reach,
    slack: Slack,
    hook: Option<Arc<dyn Hook>>,
) -> io::Result<Thread> {
    Thread::spawn_async("webhooks", move || {
        let outlet = Rc::new(Outlet { context, sender: Sender::new(reach), slack, hook });
        Ok(async move {
            tokio::select! {
                () = outlet.context.drain.stopped() => {}
                () = keep_dispatching(&outlet) => {}
            }
        })
    })
}

async fn keep_dispatching(outlet: &Rc<Outlet>) {
    let mut tasks = Tasks::new();
    loop {
        let started = Instant::now();
        match dispatch(outlet, &mut tasks) {
            Ok(()) => sleep(LOOK_EVERY.max(started.elapsed() * 10)).await,
            Err(error) => {
                log::error!("cannot look for webhooks to send: {error}");
                sleep(REST).await;
            }
        }
    }
}

/// Starts a task for each webhook that has work and no task yet.
fn dispatch(outlet: &Rc<Outlet>, tasks: &mut Tasks) -> Result<()> {
    tasks.retain(|_, task| !task.is_finished());
    let mut pending = outlet.context.db.read(store::pending)?;
    fastrand::shuffle(&mut pending);
    for work in pending {
        let Some(organization) = outlet.context.directory.organization(work.organization) else {
            continue;
        };
        let now = organization.clock.now();
        let due = (work.behind || work.retry_at.is_some_and(|at| at <= now))
            && work.paused_until.is_none_or(|until| until <= now)
            && !organization.is_suspended();
        if due && tasks.len() < MAX_TASKS {
            let turn = || task::spawn_local(take_turn(outlet.clone(), organization, work.webhook));
            tasks.entry(work.webhook).or_insert_with(turn);
        }
    }
    Ok(())
}

async fn take_turn(outlet: Rc<Outlet>, organization: Arc<Organization>, webhook: WebhookId) {
    let started = Instant::now();
    let mut width = Width::One;
    // Retries and new events take turns, so that neither kind starves the other.
    for retries_first in [true, false].into_iter().cycle().take_while(|_| started.elapsed() < TURN)
    {
        match outlet.round(&organization, webhook, width, retries_first).await {
            Ok(Some(next)) => width = next,
            Ok(None) => return,
            Err(error) => {
                log::error!(webhook_id:% = webhook; "{error}");
                return sleep(REST).await;
            }
        }
    }
}
