//! The ways in which a write can go wrong, as data.

use clap::builder::PossibleValue;

use self::Injection::*;
use super::Write;
use crate::value::Phase::{self, AfterCommit, Before, InFlight};
use crate::value::choice;

choice! {
    Scenario, story_and_injection: (&'static str, Option<(Phase, Injection)>) {
        Unavailable = "unavailable" => ("503 before it starts", Some((Before, Error(503)))),
        RateLimited = "rate_limited" => ("429 before it starts", Some((Before, Error(429)))),
        GatewayError = "gateway_error" => ("commits, then 502", Some((AfterCommit, Error(502)))),
        LostResponse = "lost_response" =>
            ("commits, then the connection closes", Some((AfterCommit, Close))),
        /// curl, Go and Java resend once by themselves, which hides a bad retry loop.
        LostTwice = "lost_twice" => ("the same, twice running", Some((AfterCommit, Close))),
        /// An SDK's own retries hide a bad loop around them.
        LostAlways = "lost_always" =>
            ("every answer under its key is lost", Some((AfterCommit, Close))),
        CutResponse = "cut_response" =>
            ("commits, and half the body arrives", Some((AfterCommit, Cut))),
        Timeout = "timeout" => ("commits, and no answer comes", Some((AfterCommit, Silence))),
        InFlight = "in_flight" =>
            ("the connection closes while it runs", Some((InFlight, Detach { commits: true }))),
        Restart = "restart" => ("commits, then the program is killed", Some((AfterCommit, Kill))),
        // `--webhook` adds these.
        WebhookTwice = "webhook_twice" => ("(whole run) each event arrives twice", None),
        WebhookRace = "webhook_race" =>
            ("(whole run) each event arrives at two copies at once", None),
        WebhookEarly = "webhook_early" =>
            ("(whole run) each event overtakes its write's answer", None),
        WebhookReversed = "webhook_reversed" =>
            ("(whole run) the events arrive in reverse order", None),
        WebhookKilled = "webhook_killed" =>
            ("(whole run) the handler is killed at each step", None),
        WebhookLost = "webhook_lost" => ("(whole run) no event arrives", None),
        // `--thorough` adds those from here on.
        Committed500 = "committed_500" => ("commits, then 500", Some((AfterCommit, Error(500)))),
        Committed503 = "committed_503" => ("commits, then 503", Some((AfterCommit, Error(503)))),
        Committed504 = "committed_504" => ("commits, then 504", Some((AfterCommit, Error(504)))),
        Stored500 = "stored_500" =>
            ("commits, and its key gets 500 from then on", Some((AfterCommit, StoredError))),
        Stall = "stall" => ("commits, and the body stalls halfway", Some((AfterCommit, Stall))),
        InFlightFails = "in_flight_fails" =>
            ("its retry gets the 409, and then it fails",
             Some((InFlight, Detach { commits: false }))),
        KilledEarly = "killed_early" =>
            ("the program is killed before it commits", Some((Before, Kill))),
        RestartExpired = "restart_expired" =>
            ("as restart, after the authorization has expired", Some((AfterCommit, Kill))),
        TwoCopies = "two_copies" =>
            ("two copies of the program send it at once", Some((Before, Meet))),
        KilledAfter = "killed_after" =>
            ("is answered, and the program is killed at each step", None),
        StepFails = "step_fails" => ("is answered, and each step after it fails", None),
        ReadFails = "read_fails" => ("(whole run) each read after a write gets one 503", None),
        RunAgain = "run_again" => ("(whole run) the program succeeds, and is run again", None),
    }
}

/// What a scenario does to a request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Injection {
    /// An answer with this status.
    Error(u16),
    /// A 500 that the API keeps as the key's answer.
    StoredError,
    Close,
    Cut,
    /// No answer comes until the client has stopped waiting.
    Silence,
    /// Half an answer comes, and no more until the client has stopped waiting.
    Stall,
    /// The connection closes, and the request waits for its retry. Then it commits, or it fails.
    Detach {
        commits: bool,
    },
    /// The program is killed while it waits, and started again.
    Kill,
    /// The request waits for the other copy's.
    Meet,
}

/// What a scenario does to one of the program's steps.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StepFault {
    Kill,
    Fail,
    /// The step waits while a second copy of the program runs.
    Hold,
}

impl Scenario {
    pub fn story(self) -> &'static str {
        self.story_and_injection().0
    }

    pub fn story_with_no_write(self) -> &'static str {
        match self {
            Self::TwoCopies => "a second copy of the program runs at each step",
            Self::KilledAfter => "the program is killed at each step",
            Self::StepFails => "each step fails",
            _ => self.story(),
        }
    }

    pub fn is_thorough(self) -> bool {
        self > Self::WebhookLost
    }

    pub fn is_about_webhooks(self) -> bool {
        (Self::WebhookTwice..=Self::WebhookLost).contains(&self)
    }

    pub fn at_a_step(self) -> Option<StepFault> {
        match self {
            Self::KilledAfter | Self::WebhookKilled => Some(StepFault::Kill),
            Self::StepFails => Some(StepFault::Fail),
            Self::TwoCopies | Self::WebhookRace => Some(StepFault::Hold),
            _ => None,
        }
    }

    /// Whether it can be aimed at the whole run, and not only at a write or at a step.
    pub fn can_meet_the_whole_run(self) -> bool {
        self == Self::WebhookRace || (self.on_a_write().is_none() && self.at_a_step().is_none())
    }

    /// When it meets a write, and what it does.
    pub fn on_a_write(self) -> Option<(Phase, Injection)> {
        self.story_and_injection().1
    }

    /// How many attempts at a write it meets, at most.
    pub fn attempts(self) -> usize {
        match self {
            Self::LostTwice | Self::TwoCopies => 2,
            Self::LostAlways => 8,
            Self::Stored500 => usize::MAX,
            _ => 1,
        }
    }

    /// Why it cannot be tried on this write. The text follows the scenario's name.
    pub fn unmet_need(self, write: &Write) -> Option<&'static str> {
        match self {
            Self::InFlight | Self::InFlightFails if write.request.key.is_none() => {
                Some("needs a write that has a key")
            }
            Self::Stored500 if write.request.key.is_none() || write.request.upstream.is_none() => {
                Some("needs a write to an upstream that has a key")
            }
            Self::RestartExpired if !write.has_open_authorization => {
                Some("needs an authorization that is still open after the write")
            }
            _ => None,
        }
    }
}

impl clap::ValueEnum for Scenario {
    fn value_variants<'a>() -> &'a [Self] {
        Self::ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.word()).help(self.story()))
    }
}
