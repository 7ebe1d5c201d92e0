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
        WebhookTwice => {
            "A webhook can arrive twice, so its handler must send the same key both times, or \
             drop repeats by webhook-id."
        }
        _ => return finding,
    };
    Finding { fix: format!("{lesson} {}", finding.fix), ..finding }
}

fn has_made_up_keys(attempts: &[&Request]) -> bool {
    attempts.len() > 1 && attempts.iter().all(|one| one.key_text().is_some_and(ends_in_a_uuid))
}

fn ends_in_a_uuid(key: &str) -> bool {
    let end = key.get(key.len().saturating_sub(uuid::fmt::Hyphenated::LENGTH)..);
    end.is_some_and(|end| end.parse::<uuid::Uuid>().is_ok())
}
