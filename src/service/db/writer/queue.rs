//! The writes that wait. Each tenant's run in the order in which they came. Among tenants, the
//! next turn goes to the one that has had the least of the writer's time while it had writes here.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use prometheus_client::metrics::gauge::Gauge;

use super::MAX_BATCH;
use super::job::{Job, job};
use crate::service::Result;
use crate::service::db::tenant::{Tenant, TenantId, id_of};

/// A tenant may have no more writes waiting than there are places free, so one alone gets half.
const PLACES: usize = 2 * MAX_BATCH;

pub(super) struct Queue {
    state: Mutex<State>,
    has_work: Condvar,
}

#[derive(Default)]
struct State {
    /// The tenants that have a write waiting or running.
    lines: HashMap<TenantId, Line>,
    /// Those that wait for a turn, by the time that they have had, and then by their arrival.
    turns: BTreeMap<(Duration, u64), TenantId>,
    arrivals: u64,
    /// The time that the tenant of the latest turn had had. A newcomer starts from there.
    now: Duration,
    depth: Gauge,
    is_closed: bool,
}

struct Line {
    tenant: Option<Arc<dyn Tenant>>,
    jobs: VecDeque<Box<dyn Job>>,
}

pub(super) struct Turn {
    pub tenant: Option<Arc<dyn Tenant>>,
    pub job: Box<dyn Job>,
}

impl State {
    fn schedule(&mut self, id: TenantId, after: Duration) {
        self.arrivals += 1;
        self.turns.insert((self.now + after, self.arrivals), id);
    }
}

impl Queue {
    /// `depth` is kept at the number of writes that wait.
    pub fn new(depth: Gauge) -> Self {
        Self { state: Mutex::new(State { depth, ..State::default() }), has_work: Condvar::new() }
    }

    /// A job that does not fit, or comes too late, is dropped, which its receipt reports.
    pub fn push(&self, tenant: Option<Arc<dyn Tenant>>, job: Box<dyn Job>) {
        let id = id_of(tenant.as_ref());
        let mut state = self.state.lock();
        let free = if state.is_closed { 0 } else { PLACES - state.depth.get() as usize };
        match state.lines.get_mut(&id) {
            Some(line) if line.jobs.len() < free => line.jobs.push_back(job),
            None if free > 0 => {
                state.lines.insert(id, Line { tenant, jobs: [job].into() });
                state.schedule(id, Duration::ZERO);
                self.has_work.notify_one();
            }
            _ => return,
        }
        state.depth.inc();
    }

    /// Waits for work, unless the queue is closed or `has_ended` says that the wait is over. Says
    /// whether there is work. Whatever changes the answer of `has_ended` must then call
    /// [`Self::wake_writer`].
    pub fn wait_unless(&self, has_ended: impl Fn() -> bool) -> bool {
        let mut state = self.state.lock();
        let must_wait =
            |state: &mut State| state.turns.is_empty() && !state.is_closed && !has_ended();
        self.has_work.wait_while(&mut state, must_wait);
        !state.turns.is_empty()
    }

    /// Whether it stays open and empty for so long.
    pub fn stays_idle_for(&self, time: Duration) -> bool {
        let is_idle = |state: &mut State| state.turns.is_empty() && !state.is_closed;
        self.has_work.wait_while_for(&mut self.state.lock(), is_idle, time).timed_out()
    }

    /// Waits, whether or not there is work. `has_ended` is as for [`Self::wait_unless`].
    pub fn wait_until(&self, has_ended: impl Fn() -> bool) {
        self.has_work.wait_while(&mut self.state.lock(), |_| !has_ended());
    }

    pub fn wake_writer(&self) {
        let _state = self.state.lock();
        self.has_work.notify_one();
    }

    pub fn len(&self) -> usize {
        self.state.lock().depth.get() as usize
    }

    pub fn close(&self) {
        self.state.lock().is_closed = true;
        self.has_work.notify_one();
    }

    /// Its tenant gets no other turn until [`Self::end_turn`].
    pub fn next_turn(self: &Arc<Self>) -> Option<Turn> {
        let mut state = self.state.lock();
        let ((had, _), id) = state.turns.pop_first()?;
        state.now = had;
        let line = state.lines.get_mut(&id)?;
        let tenant = line.tenant.clone();
        if let Some(behind) = tenant.clone().filter(|tenant| tenant.is_behind()) {
            let queue = self.clone();
            let step = job(|tx| behind.catch_up(tx), move |step| queue.fail_unless(id, &step));
            return Some(Turn { tenant, job: step });
        }
        let job = line.jobs.pop_front()?;
        state.depth.dec();
        Some(Turn { tenant, job })
    }

    pub fn end_turn(&self, id: TenantId, took: Duration) {
        let mut state = self.state.lock();
        match state.lines.get(&id) {
            Some(line) if !line.jobs.is_empty() => state.schedule(id, took),
            _ => drop(state.lines.remove(&id)),
        }
    }

    /// Takes out every write that waits.
    pub fn take_all(&self) -> Vec<Box<dyn Job>> {
        let mut state = self.state.lock();
        state.turns.clear();
        state.depth.set(0);
        state.lines.drain().flat_map(|(_, line)| line.jobs).collect()
    }

    /// If a tenant cannot catch up, the writes that wait for that fail too.
    fn fail_unless(&self, id: TenantId, step: &Result<()>) {
        if step.is_ok() {
            return;
        }
        let mut state = self.state.lock();
        let jobs = state.lines.remove(&id).map(|line| line.jobs).unwrap_or_default();
        state.turns.retain(|_, waiting| *waiting != id);
        state.depth.dec_by(jobs.len() as i64);
        drop(state);
        jobs.into_iter().for_each(|job| job.finish(step));
    }
}
