//! An authorization, and the states that it passes through.

use serde::Serialize;
use utoipa::ToSchema;

use super::{Decision, Execution, Reason, Review, Terms};
use crate::service::{Code, Error, Result, invariant};
use crate::value::{AgentId, AuthorizationId, Currency, DAY_SECONDS, Day, Timestamp, choice};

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
    /// Present, and true, if it was reported after the authorization had expired or been cancelled.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    pub late: bool,
}

/// Money that an authorization has reserved in each of its budgets.
#[derive(Clone, Copy, PartialEq)]
pub struct Reservation {
    pub amount_minor: i64,
    pub expires_at: Timestamp,
    pub bound_day: Day,
    /// Whether the money counts as spent once it expires. Otherwise it is free then.
    pub charged: bool,
}

/// What a purchase adds to its agent's last 24 hours at one merchant.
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
    pub redacted_at: Option<Timestamp>,
    /// The day on which it became active, if it ever did.
    pub bound_day: Option<Day>,
    /// Whether all of it counts as spent unless the owner says otherwise.
    pub charged: bool,
    /// Whether its money stays reserved if it ends with no word on whether it was paid.
    pub holds: bool,
    /// Until then, the part of its amount that was not spent is reserved. That can outlast its
    /// being active: until [`Timestamp::NEVER`] if it `holds`, and until its proof expires.
    pub reserved_until: Option<Timestamp>,
    /// Whether it ended in use, and nobody has said since whether it was paid. A report says so,
    /// and so do a reconciliation and its agent's own cancel.
    pub unreported: bool,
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

    /// What it adds at a merchant that gets `share_minor` of its amount. Money that is freed on
    /// expiry stops counting then, with no sweep needed.
    pub fn part(&self, share_minor: i64, active_since: Timestamp) -> Part {
        let a_day_later = active_since.plus_seconds(DAY_SECONDS);
        let (whole_minor, counts_until) = match self.reservation() {
            _ if self.spent_minor > 0 => (self.spent_minor, a_day_later),
            Some(held) if held.charged => (held.amount_minor, a_day_later),
            Some(held) => (held.amount_minor, held.expires_at.min(a_day_later)),
            None => (0, active_since),
        };
        // Nobody says which merchant got less, or more, than was planned, so each may have.
        let excess_minor = (whole_minor - self.terms.amount()).max(0);
        Part { amount_minor: whole_minor.min(share_minor + excess_minor), counts_until }
    }

    /// Whether it expired or was cancelled while it was active, and so may have been paid.
    pub fn ended_in_use(&self) -> bool {
        matches!(self.status, Status::Expired | Status::Cancelled) && self.bound_day.is_some()
    }

    pub fn reservation(&self) -> Option<Reservation> {
        let amount_minor = self.terms.amount() - self.spent_minor - self.refunded_minor;
        (amount_minor > 0).then_some(Reservation {
            amount_minor,
            expires_at: self.reserved_until?,
            bound_day: self.bound_day?,
            charged: self.charged && self.status == Status::Active,
        })
    }

    /// What counts as spent if it ends now on the agent's word alone, or on no word at all.
    pub fn charge_minor(&self) -> i64 {
        self.reservation().filter(|held| held.charged).map_or(0, |held| held.amount_minor)
    }

    /// How much more was reported as paid than was authorized.
    pub fn overspent_minor(&self) -> i64 {
        let paid_minor = self.outcome.as_ref().map_or(0, |outcome| outcome.amount_minor);
        (paid_minor - self.terms.amount()).max(0)
    }

    /// Frees what it has reserved. A merchant takes a proof until the proof expires, whatever has
    /// become of the authorization, so the money behind one is freed only then.
    pub fn release(&mut self, now: Timestamp) {
        let proof_ends_at = self.expires_at.filter(|end| self.proof.is_some() && *end > now);
        self.reserved_until = self.reserved_until.min(proof_ends_at);
    }

    /// Brings it up to the time, and says whether that made it expire.
    pub fn lapse(&mut self, now: Timestamp) -> bool {
        let lapsed = self.status.at(now, self.expires_at) != self.status;
        if lapsed {
            (self.spent_minor, self.status) = (self.charge_minor(), Status::Expired);
            self.unreported = self.ended_in_use();
        }
        self.reserved_until = self.reserved_until.filter(|end| *end > now);
        lapsed
    }

    pub fn ensure_active(&self) -> Result<()> {
        match self.status {
            Status::Active => Ok(()),
            Status::Expired if self.ended_in_use() => Err(self.refusal(Code::AuthorizationExpired)),
            Status::Expired => Err(self
                .refusal(Code::AuthorizationExpired)
                .saying("This authorization expired while it waited for the owner.")),
            Status::Cancelled if self.ended_in_use() => {
                Err(self.refusal(Code::AuthorizationNotActive).saying(
                    "This authorization was cancelled. If you paid, report it with \"late\": true.",
                ))
            }
            _ => Err(self.not_active()),
        }
    }

    /// Says what has become of it.
    pub fn not_active(&self) -> Error {
        let state = match self.status {
            Status::PendingApproval => "is still waiting for approval",
            Status::NeedsInformation => "is still waiting for missing terms",
            Status::Denied => "was denied",
            Status::Answered => "was a question, which has been answered",
            Status::Cancelled => "was cancelled",
            Status::Expired if self.outcome.is_none() => "has expired",
            Status::Active | Status::Consumed | Status::Expired => "already has its outcome",
        };
        self.refusal(Code::AuthorizationNotActive).saying(format!("This authorization {state}."))
    }

    /// Whether it was active and has ended, so that what was spent on it can be corrected.
    pub fn ensure_settled(&self) -> Result<()> {
        let is_settled = self.bound_day.is_some() && !self.status.is_open();
        if is_settled { Ok(()) } else { Err(self.refusal(Code::AuthorizationNotSettled)) }
    }

    pub fn ensure_ended(&self) -> Result<()> {
        if self.status.is_open() { Err(self.refusal(Code::NotEnded)) } else { Ok(()) }
    }

    /// Whether its terms let it end in this way.
    pub fn ensure_terms_allow(&self, way: Execution) -> Result<()> {
        match self.terms.execution() {
            Some(Execution::External) if way != Execution::External => Err(Code::ExecutionMismatch
                .because("This authorization is for external execution: report its outcome.")),
            Some(Execution::Adapter) if way != Execution::Adapter => Err(Code::ExecutionMismatch
                .because("This authorization is for an adapter: use an execution route.")),
            _ => Ok(()),
        }
    }

    pub fn check_invariants(&self) -> Result<()> {
        let Self { id, status, spent_minor, outcome, .. } = self;
        let was_active = self.bound_day.is_some();
        let paid_minor = outcome.as_ref().map_or(0, |outcome| outcome.amount_minor);
        let fits_its_status = match status {
            Status::Active => {
                self.reservation().is_some() && outcome.is_none() && *spent_minor == 0
            }
            Status::Consumed => was_active && outcome.is_some(),
            Status::Expired | Status::Cancelled => was_active || outcome.is_none(),
            _ => !was_active && outcome.is_none(),
        };
        let gross_minor = spent_minor + self.refunded_minor;
        let spending_is_explained = gross_minor == paid_minor
            || (was_active && self.charged && gross_minor == self.terms.amount())
            || (was_active && self.reconciled_at.is_some());
        invariant(fits_its_status && spending_is_explained, || {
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

/// What a replay tells of its authorization.
pub struct Standing {
    pub status: Status,
    pub is_unreported: bool,
    pub outcome: Option<OutcomeStatus>,
}
