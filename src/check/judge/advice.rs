//! The scenario in which a program fails says much about its mistake. This puts that into the fix.

use crate::check::scenario::Scenario::*;
use crate::check::{Case, Finding, FindingCode, History, Options, Scenario};

pub fn advise(finding: Finding, case: &Case, history: &History, options: &Options) -> Finding {
    let scenario = case.single().filter(|_| case.is_in_the_table()).map(|fault| fault.scenario);
    let mut finding = match (finding.code, scenario) {
        (FindingCode::DuplicateEffect, Some(scenario)) => {
            on_a_duplicate(finding, scenario, history)
        }
        (FindingCode::LostWork, Some(Restart | KilledEarly))
        | (FindingCode::NeverRetried, Some(Restart | RestartExpired | KilledEarly)) => finding
            .fixed_by(
                "Mark the work as done only after its answer has come. On a restart, send the \
             unfinished write again under the same key.",
            ),
        (FindingCode::LostWork, Some(InFlightFails)) => finding.fixed_by(
            "Neither a broken connection nor the in-flight 409 means that the write succeeded, \
             since the first attempt can still fail. Retry under the same key until there is an \
             answer.",
        ),
        _ => finding,
    };
    let may_come_later = matches!(finding.code, FindingCode::LostWork | FindingCode::NeverRetried);
    if may_come_later && !options.settle.is_zero() {
        finding = finding.or(format!(
            "The run ended after {} s of quiet. If the program tries again later than that, raise \
             --settle, or shorten its waits for the check.",
            options.settle.as_secs_f64()
        ));
    }
    finding
}

fn on_a_duplicate(mut finding: Finding, scenario: Scenario, history: &History) -> Finding {
    if matches!(scenario, Restart | LostAlways) && has_made_up_keys(&finding, history) {
        finding.message += " Each key is another UUID, as an SDK makes up for each call that is \
            given no key. A restart or a loop around the SDK makes a new call, so the API cannot \
            tell that the work is the same.";
    }
    let lesson = match scenario {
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

fn has_made_up_keys(finding: &Finding, history: &History) -> bool {
    let requests = history.exchanges.iter().map(|exchange| &exchange.request);
    let mut named = requests.filter(|request| finding.request_ids.contains(&request.id));
    finding.request_ids.len() > 1
        && named.all(|request| request.key_text().is_some_and(ends_in_a_uuid))
}

fn ends_in_a_uuid(key: &str) -> bool {
    let end = key.get(key.len().saturating_sub(uuid::fmt::Hyphenated::LENGTH)..);
    end.is_some_and(|end| end.parse::<uuid::Uuid>().is_ok())
}
