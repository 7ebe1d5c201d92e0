//! The first requests, each under a fresh key. They show that the request works, how long it takes,
//! and how its effects can be told apart.

use std::time::Duration;

use super::Stop;
use super::session::Session;
use crate::check::Elapsed;
use crate::check::checkers::FindingCode::{CountFailed, EffectsUnknown};
use crate::check::checkers::server::{Checker, Identifier};
use crate::check::history::trial::Attempt;
use crate::value::fresh_key;

const IN_TURN: usize = 3;

/// Requests at once expose an id that is made from the clock, since they would share it.
const AT_ONCE: usize = 4;

pub fn learn(session: &mut Session) -> Result<Checker, Stop> {
    let options = session.options;
    session.commands.start_app()?;
    session.peek_at_count()?;
    let mut latencies = Vec::new();
    for turn in 0..IN_TURN {
        let send = |session: &mut Session| session.send_working(&options.request, &fresh_key());
        let sent_at = match send(session) {
            Err(_) if turn == 0 && may_want_quotes(session) => {
                session.quote_keys(true);
                send(session)?.at
            }
            sent => sent?.at,
        };
        latencies.push(Elapsed::now() - sent_at);
        if let Some(rise) = session.count_rise(session.pace.step.max(1))? {
            session.pace.step = steady_step(session.pace.step, rise)?;
        }
    }
    latencies.sort();
    session.pace.latency = latencies[IN_TURN / 2];

    session.send_together(&[(); AT_ONCE].map(|()| fresh_key()), Duration::ZERO)?;
    let succeeded = session.trial.successes().count() - IN_TURN;
    session.count_rise(succeeded as u64 * session.pace.step)?;
    session.let_it_finish()?;
    options.interrupt.sleep(options.settle)?;
    session.ensure_all_was_seen()?;
    session.providers.learn(IN_TURN + succeeded);
    session.pace.step = session.pace.step.max(1);
    let fresh =
        Vec::from_iter(session.trial.attempts.iter().filter(|fresh| fresh.success().is_some()));
    let identifiers = Identifier::all_among(&fresh);
    if identifiers.is_empty() && !session.is_counting() {
        let message = "Fresh keys got the same answer, apart from any time, request id or echo of \
                       the key. So the answers cannot show a second effect.";
        return Err(EffectsUnknown.because(message).into());
    }
    Ok(Checker { statuses: options.statuses, identifiers })
}

/// Whether the request that was just refused may have been refused for the form of its key.
fn may_want_quotes(session: &Session) -> bool {
    let status = session.trial.attempts.last().and_then(Attempt::status);
    session.may_quote_keys() && matches!(status, Some(400 | 422 | 428))
}

/// `step` is what each earlier request added to the count, or zero before the first.
fn steady_step(step: u64, rise: u64) -> Result<u64, Stop> {
    let finding = match rise {
        0 => CountFailed.because("A request under a fresh key did not raise the count.").fixed_by(
            "Count what this request makes. Leave out of the request any value that must be \
             unique, such as an order's number, since each fresh key must have an effect.",
        ),
        _ if step == 0 || rise == step => return Ok(rise),
        _ => CountFailed
            .because(format!("One request raised the count by {step}, and another by {rise}."))
            .fixed_by("Count only what this request makes, on a server that has no other traffic."),
    };
    Err(finding.into())
}
