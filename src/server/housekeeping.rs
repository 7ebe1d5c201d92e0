//! The work that no request asks for: writing down what time has done and when keys were used,
//! and watching the clock.
//!
//! No answer depends on a sweep. Each step of one is a small write, and others have the writer for
//! at least as long before the next, so a wave of expiries never has more than half of it.

use std::io;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::accounts::{Actor, Organization, Scope};
use crate::db::Tenant;
use crate::error::Result;
use crate::http::Context;
use crate::spend;
use crate::value::clock::DAY_SECONDS;

const SURVEY_EVERY: Duration = Duration::from_secs(1);
const STORE_USES_EVERY: Duration = Duration::from_secs(60);
const WARN_EVERY: Duration = Duration::from_secs(60);

/// A clock that is ahead of the machine's by less than this just waits for it, with no warning.
const TOLERATED_LEAD: Duration = Duration::from_secs(10);

const ROWS_PER_STEP: usize = 200;

/// Rows that are deleted once a time in them is so many seconds old.
struct Perishable {
    any: &'static str,
    delete: &'static str,
    after_seconds: i64,
}

macro_rules! perishable {
    ($table:literal, $key:literal, $column:literal, $after_seconds:expr) => {
        Perishable {
            any: concat!("SELECT EXISTS (", perishable!($table, $key, $column), ")"),
            delete: concat!(
                "DELETE FROM ",
                $table,
                " WHERE (",
                $key,
                ") IN (",
                perishable!($table, $key, $column),
                " LIMIT ?)"
            ),
            after_seconds: $after_seconds,
        }
    };
    ($table:literal, $key:literal, $column:literal) => {
        concat!(
            "SELECT ",
            $key,
            " FROM ",
            $table,
            " WHERE organization_id = ? AND ",
            $column,
            " <= ?"
        )
    };
}

const PERISHABLES: [Perishable; 5] = [
    perishable!("idempotency_keys", "rowid", "expires_at", 0),
    perishable!("quotes", "rowid", "discard_at", 0),
    perishable!("answers", "rowid", "expires_at", 0),
    perishable!("denials", "agent_id, merchant, amount_minor", "denied_at", DAY_SECONDS),
    perishable!("webhook_attempts", "rowid", "attempted_at", 30 * DAY_SECONDS),
];

pub fn start(context: Arc<Context>) -> io::Result<JoinHandle<()>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    std::thread::Builder::new().name("housekeeping".into()).spawn(move || {
        runtime.block_on(async {
            tokio::select! {
                () = context.stopped() => {}
                () = sweep(&context) => {}
                () = watch_clocks(&context) => {}
                () = keep_storing_uses(&context) => {}
            }
            store_uses(&context).await;
        });
    })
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
    for Perishable { any, after_seconds, .. } in PERISHABLES {
        if scope.value(any, (scope.org, scope.now.plus_seconds(-after_seconds)))? {
            return Ok(true);
        }
    }
    // A write that has no other work still has the writer finish what the organization left over.
    let is_behind = scope.organization.is_behind();
    Ok(is_behind || spend::has_due_expiries(scope)? || spend::has_old_parts(scope)?)
}

/// Says whether there may be more to do, and for how long it had the writer.
async fn step(context: &Context, organization: Arc<Organization>) -> Result<(bool, Duration)> {
    let step = organization.write(&context.db, |scope| {
        let started = Instant::now();
        let mut more = spend::expire_due(scope)?;
        more |= scope.unless_damaged(|| spend::sweep_parts(scope))? == Some(true);
        for Perishable { delete, after_seconds, .. } in PERISHABLES {
            let before = scope.now.plus_seconds(-after_seconds);
            more |= scope.run(delete, (scope.org, before, ROWS_PER_STEP as u32))? == ROWS_PER_STEP;
        }
        // The events that it made are stored now, so that their time counts.
        scope.flush()?;
        Ok((more, started.elapsed()))
    });
    step.await
}
