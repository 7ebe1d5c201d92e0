//! The scenario in which a program fails, and the API that it uses, say much about how to mend it.
//! This puts that into the fix.

use std::sync::Arc;

use crate::check::checkers::causes;
use crate::check::scenario::Scenario::*;
use crate::check::{Case, Finding, FindingCode, Options, Request, Run, Scenario};

type Api<'a> = Option<&'a Option<Arc<str>>>;

/// `api` is that of the write which met the fault.
pub fn advise(finding: Finding, run: &Run, case: &Case, api: Api, options: &Options) -> Finding {
    let scenario = case.single().filter(|_| case.is_in_the_table()).map(|fault| fault.scenario);
    let finding = in_its_apis_words(finding, run, api);
    let mut finding = match (finding.code, scenario) {
        (FindingCode::DuplicateEffect, _) => on_a_duplicate(finding, run, scenario),
        (FindingCode::StateDiffers, Some(scenario)) => match on_the_state(scenario) {
            Some(lesson) => {
                let other_ways = finding.fix.split_once('\n').unwrap_or_default().1.to_owned();
                finding.fixed_by(lesson).or(other_ways)
            }
            None => finding,
        },
        (FindingCode::FaultNeverFired, _) if case.has_a_step() => {
            finding.fixed_by(FindingCode::RunsDiffer.because("").fix)
        }
        (FindingCode::LostWork, _) if run.was_run_again => Finding {
            message: format!("{} It had given up, and was run again.", finding.message),
            ..finding.fixed_by(
                "Let a later run finish what an earlier one gave up on, by sending the unfinished \
                 write again under the same key.",
            )
        },
        (FindingCode::LostWork, Some(Restart | KilledEarly)) => finding.fixed_by(UNFINISHED),
        (FindingCode::NeverRetried, Some(Restart | RestartExpired)) => match run.is_still_running {
            true => finding.or(UNFINISHED),
            false => finding.fixed_by(UNFINISHED),
        },
        (FindingCode::LostWork, Some(InFlightFails)) => finding.fixed_by(
            "Neither a broken connection nor the in-flight 409 means that the write succeeded, \
             since the first attempt can still fail. Retry under the same key until there is an \
             answer.",
        ),
        _ => finding,
    };
    if finding.code == FindingCode::LostWork && run.is_still_running {
        finding = finding.or(format!(
            "The run ended after {} s of quiet. If the program tries again later than that, raise \
             --settle, or shorten its waits for the check.",
            options.settle.as_secs_f64()
        ));
    }
    finding
}

const UNFINISHED: &str = "Mark the work as done only after its answer has come. On a restart, send \
    the unfinished write again under the same key.";

/// The API is that of the finding's requests, or else `otherwise`.
pub fn in_its_apis_words(finding: Finding, run: &Run, otherwise: Api) -> Finding {
    let requests = run.history.requests_named(&finding.request_ids);
    let api = requests.first().map(|request| &request.upstream).or(otherwise);
    api.and_then(|api| run.advice.get(api)).into_iter().fold(finding, Finding::advised)
}

fn on_a_duplicate(mut finding: Finding, run: &Run, scenario: Option<Scenario>) -> Finding {
    let attempts = run.history.requests_named(&finding.request_ids);
    let has_keys = attempts.iter().all(|request| request.key.is_some());
    let Some(scenario) =
        scenario.filter(|_| has_keys && !causes::came_from_two_accounts(&attempts))
    else {
        return finding;
    };
    let is_a_new_call = run.was_run_again || matches!(scenario, Restart | LostAlways);
    if is_a_new_call && has_made_up_keys(&attempts) {
        finding.message += " Each key is another UUID, as an SDK makes up for each call that is \
            given no key. A restart or a loop around the SDK makes a new call, so the API cannot \
            tell that the work is the same.";
    }
    let lesson = match scenario {
        _ if run.was_run_again => {
            "A program that has given up is run again, as when a customer clicks again. So its key \
             must outlast a failure."
        }
        Stored500 => {
            "A write that got a 500 may have taken effect, however often that 500 is replayed. \
             Look it up, or give up."
        }
        ReadFails => "A read that fails says nothing of the write. Try the read again, or give up.",
        GatewayError | Committed500 | Committed503 | Committed504 => {
            "A 5xx can come after the write has taken effect, so keep the key after every status."
        }
        Timeout | Stall => "A write that times out may have taken effect, so keep its key.",
        InFlight => "The first attempt can still commit after its connection has closed.",
        RestartExpired => {
            "A new authorization has a new id, so do not make the payment's key from that id."
        }
        TwoCopies => {
            "Looking first is not enough, since two copies can both find nothing. They must send \
             the same key, or take a lock."
        }
        RunAgain => {
            "A job can be delivered again after it has succeeded, so do not forget its key once \
             it is answered."
        }
        WebhookTwice | WebhookRace | WebhookKilled => {
            "An event can arrive twice, also at once or after a crash, so its handler must send \
             the same key each time."
        }
        KilledAfter | StepFails => {
            "The record of a write can fail or come too late, so its key must outlast that record."
        }
        _ => return finding,
    };
    Finding { fix: format!("{lesson} {}", finding.fix), ..finding }
}

fn on_the_state(scenario: Scenario) -> Option<&'static str> {
    Some(match scenario {
        WebhookTwice => {
            "An event can arrive twice. Insert its id, or that of its payment, under a unique \
             index, in the transaction that books it."
        }
        WebhookRace | TwoCopies => {
            "Looking first is not enough, since two copies can both find nothing. Let a unique \
             index or a lock in the database decide which of them books the work."
        }
        WebhookEarly => {
            "An event can overtake the answer that has its object's id. Send your own id with the \
             write, as metadata, and find the work by that. Or refuse an event that you cannot \
             place yet, so that it is sent again."
        }
        WebhookReversed => {
            "Events come in any order. Never let one take a paid order back to an earlier status, \
             or read the object's present status from the provider."
        }
        WebhookKilled | KilledAfter | StepFails => {
            "Mark the work as done in the same transaction that does it, and report success only \
             once that has committed."
        }
        WebhookLost => {
            "An event may never come. Before --recover decides what became of a payment, let it \
             ask the provider."
        }
        _ => return None,
    })
}

fn has_made_up_keys(attempts: &[&Request]) -> bool {
    attempts.len() > 1 && attempts.iter().all(|one| one.key_text().is_some_and(ends_in_a_uuid))
}

fn ends_in_a_uuid(key: &str) -> bool {
    let end = key.get(key.len().saturating_sub(uuid::fmt::Hyphenated::LENGTH)..);
    end.is_some_and(|end| end.parse::<uuid::Uuid>().is_ok())
}
