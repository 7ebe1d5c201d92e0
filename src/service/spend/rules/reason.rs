//! Decisions, and the reasons that lead to them.

use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::value::{Object, choice};

choice! {
    /// Each beats those before it.
    Decision {
        Authorized = "AUTHORIZED",
        ApprovalRequired = "APPROVAL_REQUIRED",
        NeedsInformation = "NEEDS_INFORMATION",
        Denied = "DENIED",
    }
}

choice! {
    /// In the order in which reasons are listed.
    ReasonCode {
        AgentPaused = "agent_paused",
        CurrencyNotAllowed = "currency_not_allowed",
        AmountAboveMaximum = "amount_above_maximum",
        ApprovalThreshold = "approval_threshold",
        LimitExceeded = "limit_exceeded",
        MerchantNotAllowed = "merchant_not_allowed",
        MerchantBlocked = "merchant_blocked",
        TaskExceeded = "task_exceeded",
        CommitmentNeedsApproval = "commitment_needs_approval",
        DisclosureNeedsApproval = "disclosure_needs_approval",
        ActionBlocked = "action_blocked",
        CountryNotAllowed = "country_not_allowed",
        GrantInactive = "grant_inactive",
        GrantNotYours = "grant_not_yours",
        SplitAmount = "split_amount",
        TermsMissing = "terms_missing",
        RejectedByOwner = "rejected_by_owner",
    }
}

impl ReasonCode {
    pub fn decision(self) -> Decision {
        match self {
            Self::ApprovalThreshold
            | Self::CommitmentNeedsApproval
            | Self::DisclosureNeedsApproval
            | Self::SplitAmount => Decision::ApprovalRequired,
            _ => Decision::Denied,
        }
    }

    pub fn because(self, message: impl Into<String>) -> Reason {
        Reason { code: self, message: message.into(), figures: Object::new() }
    }
}

/// With the figures behind it, and in `budget` the id of the agent or grant whose rule it is.
#[derive(Clone, Deserialize, Serialize, ToSchema)]
pub struct Reason {
    pub code: ReasonCode,
    message: String,
    #[serde(flatten)]
    #[schema(ignore)]
    figures: Object,
}

impl Reason {
    pub fn with(mut self, figure: &str, value: impl Serialize) -> Self {
        self.figures.insert(figure.to_owned(), json!(value));
        self
    }
}
