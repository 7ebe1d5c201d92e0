//! The work that no request asks for: writing down what time has done and when keys were used,
//! and watching the clock.
//!
//! No answer depends on a sweep. Each step of one is a small write, and others have the writer for
//! at least as long before the next, so a wave of expiries never has more than half of it.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::service::db::Tenant;
use crate::service::{Actor, Context, Organization, Result, Scope, indexing, spend};
use crate::value::{DAY_SECONDS, OrganizationId, Thread, Timestamp};

const SURVEY_EVERY: Duration = Duration::from_secs(1);
const STORE_USES_EVERY: Duration = Duration::from_secs(60);
const WARN_EVERY: Duration = Duration::from_secs(60);

/// A clock that is ahead of the machine's by less than this just waits for it, with no warning.
const TOLERATED_LEAD: Duration = Duration::from_secs(10);

const ROWS_PER_STEP: u32 = 200;

/// Rows that are deleted once a time in them is so many seconds old.
struct Perishable {
    table: &'static str,
    /// The columns that name one row.
    key: &'static str,
    time: &'static str,
    after_seconds: i64,
}

impl Perishable {
    const fn new(table: &'static str, time: &'static str, after_seconds: i64) -> Self {
        Self { table, key: "rowid", time, after_seconds }
    }

    /// Selects some of the old rows, and gives that query's parameters.
    fn old(&self, scope: &Scope, most: u32) -> (String, (OrganizationId, Timestamp, u32)) {
        let Self { table, key, time, after_seconds } = self;
        let sql = format!(
            "SELECT {key} FROM {table} WHERE organization_id = ? AND {time} <= ?
             ORDER BY {time}, {key} LIMIT ?"
        );
        (sql, (scope.org, scope.now.plus_seconds(-after_seconds), most))
    }

    fn has_old(&self, scope: &Scope) -> Result<bool> {
        let (old, params) = self.old(scope, 1);
        Ok(scope.first(&old, params, |_| Ok(()))?.is_some())
    }

    /// Says whether more may be left.
    fn delete_some(&self, scope: &Scope) -> Result<bool> {
        let (old, params) = self.old(scope, ROWS_PER_STEP);
        let sql = format!("DELETE FROM {} WHERE ({}) IN ({old})", self.table, self.key);
        Ok(scope.run(&sql, params)? == ROWS_PER_STEP as usize)
    }
}

const PERISHABLES: [Perishable; 5] = [
    Perishable::new("idempotency_keys", "expires_at", 0),
    Perishable::new("quotes", "discard_at", 0),
    Perishable::new("answers", "expires_at", 0),
    Perishable::new("webhook_attempts", "attempted_at", 30 * DAY_SECONDS),
    Perishable {
        key: "agent_id, merchant, amount_minor",
        ..Perishable::new("denials", "denied_at", DAY_SECONDS)
    },
];

pub fn start(context: Arc<Context>) -> io::Result<Thread> {
    let work = async move {
        tokio::select! {
            () = context.drain.stopped() => {}
            () = sweep(&context) => {}
            () = watch_clocks(&context) => {}
            () = keep_storing_uses(&context) => {}
        }
        store_uses(&context).await;
    };
    Thread::spawn_async("housekeeping", || Ok(work))
}

async fn keep_storing_uses(context: &Context) {
    loop {
        tokio::time::sleep(STORE_USES_EVERY).await;
        store_uses(context).await;
    }
}

async fn store_uses(context: &Context) {
    for _ in 0..context.directory.last_uses.steps() {
        let uses = context.directory.last_uses.clone();
        if let Err(error) = context.db.write(move |tx| uses.store_some(tx)).await {
            return log::warn!("cannot store when keys were last used: {error}");
        }
    }
}

async fn watch_clocks(context: &Context) {
    loop {
        let organizations = context.directory.organizations().into_iter();
        let real = organizations.filter(|organization| !organization.in_sandbox);
        let lead = real.map(|organization| organization.clock.lead()).max().unwrap_or_default();
        if lead > TOLERATED_LEAD {
            log::warn!(
                "the machine's clock is {} s behind the time that the books have reached, so \
                 nothing expires and no period ends. If the machine's clock is wrong, correct it. \
                 If it is right, stop the server and run `semel reset-clock`",
                lead.as_secs()
            );
        }
        tokio::time::sleep(if lead > TOLERATED_LEAD { WARN_EVERY } else { SURVEY_EVERY }).await;
    }
}

async fn sweep(context: &Context) {
    let (mut untidy, mut next_survey) = (Vec::new(), Instant::now());
    loop {
        if Instant::now() >= next_survey {
            let started = Instant::now();
            untidy = context.directory.organizations();
            untidy.retain(|organization| {
                let look = context.db.read(|tx| is_untidy(&organization.scope(tx, Actor::Owner)));
                look.unwrap_or(false)
            });
            // However many organizations there are, looking takes a small share of one core.
            next_survey = Instant::now() + SURVEY_EVERY.max(started.elapsed() * 20);
        }
        for organization in std::mem::take(&mut untidy) {
            let started = Instant::now();
            match step(context, organization.clone()).await {
                Ok((has_more, took)) => {
                    untidy.extend(has_more.then_some(organization));
                    tokio::time::sleep_until((started + took * 2).into()).await;
                }
                Err(error) => log::error!("cannot sweep: {error}"),
            }
        }
        if untidy.is_empty() {
            tokio::time::sleep_until(next_survey.into()).await;
        }
    }
}

fn is_untidy(scope: &Scope) -> Result<bool> {
    for perishable in PERISHABLES {
        if perishable.has_old(scope)? {
            return Ok(true);
        }
    }
    // A write that has no other work still has the writer finish what the organization left over.
    let is_behind = scope.organization.is_behind();
    Ok(is_behind
        || indexing::has_old_tail(scope)?
        || spend::has_due_expiries(scope)?
        || spend::has_old_parts(scope)?)
}

/// Says whether there may be more to do, and for how long it had the writer.
async fn step(context: &Context, organization: Arc<Organization>) -> Result<(bool, Duration)> {
    let step = organization.write(&context.db, |scope| {
        let started = Instant::now();
        let mut more = spend::expire_due(scope)?;
        more |= scope.unless_damaged(|| spend::sweep_parts(scope))? == Some(true);
        for perishable in PERISHABLES {
            more |= perishable.delete_some(scope)?;
        }
        if indexing::has_old_tail(scope)? {
            indexing::index_tail(scope)?;
        }
        // The events that it made are stored now, so that their time counts.
        scope.flush()?;
        Ok((more, started.elapsed()))
    });
    step.await
}
