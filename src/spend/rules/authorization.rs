//! An authorization, and the states that it passes through.

use serde::Serialize;
use utoipa::ToSchema;

use super::{Day, Decision, Execution, Reason, Terms};
use crate::error::{Code, Error, Result};
use crate::value::id::{AgentId, AuthorizationId};
use crate::value::{Timestamp, choice};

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
}

/// Money that an active authorization holds in each of its budgets.
#[derive(Clone, Copy)]
pub struct Reservation {
    pub amount_minor: i64,
    pub expires_at: Timestamp,
    pub bound_day: Day,
    pub charged: bool,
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
    /// Whether money that is left unreported counts as spent.
    pub charged: bool,
    pub other_budgets: Vec<i64>,
    pub spent_minor: i64,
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

    /// Whether it can end now in this way, having paid this much.
    pub fn ensure_consumable(&self, way: Execution, paid_minor: i64) -> Result<()> {
        let authorized = self.terms.amount();
        match (self.status, self.terms.execution) {
            (Status::Expired, _) => Err(self.refusal(Code::AuthorizationExpired)),
            (status, _) if status != Status::Active => {
                Err(self.refusal(Code::AuthorizationNotActive))
            }
            (_, Some(Execution::External)) if way != Execution::External => {
                Err(Code::ExecutionMismatch
                    .because("This authorization is for external execution: report its outcome."))
            }
            (_, Some(Execution::Adapter)) if way != Execution::Adapter => {
                Err(Code::ExecutionMismatch
                    .because("This authorization is for an adapter: use an execution route."))
            }
            _ if paid_minor > authorized => Err(Error::from(Code::AmountExceedsAuthorization)
                .with("field", "amount_minor")
                .with("authorized_minor", authorized)),
            _ => Ok(()),
        }
    }

    pub fn refusal(&self, code: Code) -> Error {
        Error::from(code).with("authorization_id", self.id).with("status", self.status)
    }
}
