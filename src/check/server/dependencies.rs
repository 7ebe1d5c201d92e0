//! The scenarios in which an API behind the server fails, or takes long.

use std::time::Duration;

use super::providers::Trouble;
use super::session::{Findings, Session};
use crate::check::checkers::FindingCode::{DuplicateEffect, NotTested};
use crate::check::checkers::server::Checker;
use crate::check::history::trial::Attempt;
use crate::check::{Elapsed, Finding};

/// When the copies of a slow request are sent, as fractions of the time that it is held.
const RETRIES: [f64; 9] = [0.0, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.95];

pub fn fails(session: &mut Session, checker: &Checker) -> Findings {
    let (request, key) = (&session.options.request, session.begin_trial());
    let outage = session.providers.begin(Trouble::Fails);
    let first = session.attempt(request, Some(&key), None);
    if !session.providers.end(&outage) {
        return Ok(vec![never_called()]);
    }
    first?;
    let what = "The provider answered 503 during a request, and then worked again";
    session.trial.events.push((Elapsed::now(), format!("{what}.")));
    session.retry(request, Some(&key), has_not_succeeded)?;
    session.let_it_finish()?;
    Ok(checker.after_a_failure(session.end_trial()?, what))
}

pub fn is_slow(session: &mut Session, checker: &Checker) -> Findings {
    let (options, key) = (session.options, session.begin_trial());
    let (began, outage) =
        (Elapsed::now(), session.providers.begin(Trouble::Takes(options.patience)));
    let sent = session.send_at(&key, &RETRIES.map(|fraction| options.patience.mul_f64(fraction)));
    if !session.providers.end(&outage) {
        return Ok(vec![never_called()]);
    }
    sent?;
    // The server may have stopped waiting for the call, which goes on all the same.
    let ends = began + (options.patience + session.pace.latency + Duration::from_millis(100));
    options.interrupt.sleep(ends - Elapsed::now())?;
    let what = format!("The provider took {} s over a call", options.patience.as_secs_f64());
    session.trial.events.push((began + options.patience, format!("{what}.")));
    session.retry(&options.request, Some(&key), has_not_succeeded)?;
    session.let_it_finish()?;
    let findings = checker.interrupted(session.end_trial()?, &what).into_iter();
    let advised = findings.map(|finding| match finding.code {
        DuplicateEffect => finding.fixed_by(
            "Hold the key for as long as its handler runs: in the handler's transaction, or with \
             a lock that is renewed. Pass a key on to the provider too.",
        ),
        _ => finding,
    });
    Ok(advised.collect())
}

fn has_not_succeeded(retry: &Attempt) -> bool {
    retry.success().is_none()
}

fn never_called() -> Finding {
    let finding = NotTested.because("This time the server called no provider during the request.");
    finding.fixed_by(
        "If it calls the provider only after it has answered, leave this out with --skip.",
    )
}
