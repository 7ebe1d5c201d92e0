//! An authorization, and the states that it passes through.

use serde::Serialize;
use utoipa::ToSchema;

use super::{Decision, Execution, Reason, Review, Terms};
use crate::error::{Code, Error, Result, invariant};
use crate::value::clock::DAY_SECONDS;
use crate::value::id::{AgentId, AuthorizationId};
use crate::value::{Currency, Day, Timestamp, choice};

choice! {
    Status {
        Active = "active",
        PendingApproval = "pending_approval",
        NeedsInformation = "needs_information",
        Denied = "denied",
        Answered = "answered",
        Cancelled = "cancelled",
        Consumed = "consumed",
        Expired = "expired",
    }
}

impl Status {
    pub fn after(decision: Decision) -> Self {
        match decision {
            Decision::Authorized => Self::Active,
            Decision::ApprovalRequired => Self::PendingApproval,
            Decision::NeedsInformation => Self::NeedsInformation,
            Decision::Denied => Self::Denied,
        }
    }

    /// Whether the owner has the next word.
    pub fn is_waiting(self) -> bool {
        matches!(self, Self::PendingApproval | Self::NeedsInformation)
    }

    pub fn is_open(self) -> bool {
        self == Self::Active || self.is_waiting()
    }

    /// Expiry is a comparison with the time. A sweep only writes it down.
    pub fn at(self, now: Timestamp, expires_at: Option<Timestamp>) -> Self {
        let lapsed = self.is_open() && expires_at.is_some_and(|end| end <= now);
        if lapsed { Self::Expired } else { self }
    }
}

choice! {
    OutcomeStatus {
        Succeeded = "succeeded",
        Failed = "failed",
    }
}

#[derive(Serialize, ToSchema)]
pub struct Outcome {
    pub status: OutcomeStatus,
    /// What was paid: 0 for a failure.
    pub amount_minor: i64,
    pub reference: Option<String>,
    pub recorded_at: Timestamp,
    /// Present, and true, if it was reported after the authorization had expired.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    pub late: bool,
}

/// Money that an active authorization holds in each of its budgets.
#[derive(Clone, Copy, PartialEq)]
pub struct Reservation {
    pub amount_minor: i64,
    pub expires_at: Timestamp,
    pub bound_day: Day,
    pub charged: bool,
}

/// What a purchase adds to its agent's last 24 hours at its merchant.
#[derive(Clone, Copy)]
pub struct Part {
    pub amount_minor: i64,
    pub counts_until: Timestamp,
}

pub struct Authorization {
    pub id: AuthorizationId,
    pub agent: AgentId,
    pub policy_version: i64,
    pub decision: Decision,
    /// As it was last written. [`Self::lapse`] brings it up to date.
    pub status: Status,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    pub ruled_at: Option<Timestamp>,
    pub reconciled_at: Option<Timestamp>,
    /// The day on which it became active, if it ever did.
    pub bound_day: Option<Day>,
    /// Whether all of it counts as spent unless the owner says otherwise.
    pub charged: bool,
    pub other_budgets: Vec<i64>,
    /// After refunds.
    pub spent_minor: i64,
    pub refunded_minor: i64,
    pub idempotency_key: Option<String>,
    pub review: Review,
    /// While a term is missing: a hash of the request as the agent sent it.
    pub question: Option<[u8; 32]>,
    pub proof: Option<String>,
    pub terms: Terms,
    pub reasons: Vec<Reason>,
    pub missing: Vec<String>,
    pub outcome: Option<Outcome>,
}

impl Authorization {
    pub fn budgets(&self) -> impl Iterator<Item = i64> {
        [self.agent.0].into_iter().chain(self.other_budgets.iter().copied())
    }

    /// Every stored authorization has one.
    pub fn currency(&self) -> Currency {
        self.terms.currency().unwrap_or_default()
    }

    /// Money that is freed on expiry stops counting then, with no sweep needed.
    pub fn part(&self, active_since: Timestamp) -> Part {
        let held = self.reservation();
        let amount_minor = held.map_or(self.spent_minor, |held| held.amount_minor);
        let counts_until = match held {
            Some(held) if !held.charged => held.expires_at,
            _ if amount_minor == 0 => active_since,
            _ => active_since.plus_seconds(DAY_SECONDS),
        };
        Part { amount_minor, counts_until }
    }

    /// Whether it expired while it was active, and so may have been paid without a report.
    pub fn expired_in_use(&self) -> bool {
        self.status == Status::Expired && self.bound_day.is_some()
    }

    /// What it holds while it is active.
    pub fn reservation(&self) -> Option<Reservation> {
        (self.status == Status::Active).then_some(Reservation {
            amount_minor: self.terms.amount(),
            expires_at: self.expires_at?,
            bound_day: self.bound_day?,
            charged: self.charged,
        })
    }

    /// What counts as spent if it ends now on the agent's word alone, or on no word at all.
    pub fn unreported_minor(&self) -> i64 {
        self.reservation().filter(|held| held.charged).map_or(0, |held| held.amount_minor)
    }

    /// Expires it if its time has passed, and says whether it did.
    pub fn lapse(&mut self, now: Timestamp) -> bool {
        let lapsed = self.status.at(now, self.expires_at) != self.status;
        if lapsed {
            (self.spent_minor, self.status) = (self.unreported_minor(), Status::Expired);
        }
        lapsed
    }

    pub fn ensure_active(&self) -> Result<()> {
        match self.status {
            Status::Active => Ok(()),
            Status::Expired if self.expired_in_use() => {
                Err(self.refusal(Code::AuthorizationExpired))
            }
            Status::Expired => Err(Error {
                message: "This authorization expired while it waited for the owner.".to_owned(),
                ..self.refusal(Code::AuthorizationExpired)
            }),
            _ => Err(self.refusal(Code::AuthorizationNotActive)),
        }
    }

    /// The day on which it was bound, if it was active and has ended.
    pub fn settled_day(&self) -> Result<Day> {
        let day = self.bound_day.filter(|_| !self.status.is_open());
        day.ok_or_else(|| self.refusal(Code::AuthorizationNotSettled))
    }

    /// Whether its terms let it end in this way, having paid this much.
    pub fn ensure_terms_allow(&self, way: Execution, paid_minor: i64) -> Result<()> {
        let authorized = self.terms.amount();
        match self.terms.execution() {
            Some(Execution::External) if way != Execution::External => Err(Code::ExecutionMismatch
                .because("This authorization is for external execution: report its outcome.")),
            Some(Execution::Adapter) if way != Execution::Adapter => Err(Code::ExecutionMismatch
                .because("This authorization is for an adapter: use an execution route.")),
            _ if paid_minor > authorized => Err(Error::from(Code::AmountExceedsAuthorization)
                .with("field", "amount_minor")
                .with("authorized_minor", authorized)),
            _ => Ok(()),
        }
    }

    pub fn check_invariants(&self) -> Result<()> {
        let Self { id, status, spent_minor, outcome, .. } = self;
        let was_active = self.bound_day.is_some();
        let paid_minor = outcome.as_ref().map_or(0, |outcome| outcome.amount_minor);
        let fits_its_status = match status {
            Status::Active => was_active && outcome.is_none() && *spent_minor == 0,
            Status::Consumed => was_active && outcome.is_some(),
            Status::Expired => was_active || outcome.is_none(),
            Status::Cancelled => outcome.is_none(),
            _ => !was_active && outcome.is_none(),
        };
        let gross_minor = spent_minor + self.refunded_minor;
        let spending_is_explained = gross_minor == paid_minor
            || (was_active && self.charged && gross_minor == self.terms.amount())
            || (was_active && self.reconciled_at.is_some());
        let is_sound =
            fits_its_status && spending_is_explained && paid_minor <= self.terms.amount();
        invariant(is_sound, || {
            let outcome = outcome.as_ref().map_or("missing".to_owned(), |outcome| {
                format!("{} with {}", outcome.status, outcome.amount_minor)
            });
            format!("{id} is {status} with {spent_minor} spent, but its outcome is {outcome}")
        })
    }

    pub fn refusal(&self, code: Code) -> Error {
        Error::from(code).with("authorization_id", self.id).with("status", self.status)
    }
}
