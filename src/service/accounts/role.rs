//! The roles of keys, and who acts when a key is used.

use crate::value::{AgentId, choice};

choice! {
    Role {
        Admin = "admin",
        Owner = "owner",
        /// Reads all that the owner can, and approves, rejects and answers.
        Approver = "approver",
        /// Reads all that the owner can.
        Viewer = "viewer",
        Agent = "agent",
        Merchant = "merchant",
        /// Reads the server's metrics, and nothing else.
        Metrics = "metrics",
    }
}

impl Role {
    /// Whether its keys belong to an organization, and not to the whole server.
    pub fn is_member(self) -> bool {
        !matches!(self, Self::Admin | Self::Metrics)
    }
}

/// Who acts, whichever of their keys they hold. Rotating a key changes no actor, and so no
/// fingerprint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Actor {
    Owner,
    Approver,
    Viewer,
    Agent(AgentId),
    Merchant,
}

impl Actor {
    /// `None` for the roles that belong to no organization, and unless just an agent has an id.
    pub fn of(role: Role, agent: Option<AgentId>) -> Option<Self> {
        match (role, agent) {
            (Role::Owner, None) => Some(Self::Owner),
            (Role::Approver, None) => Some(Self::Approver),
            (Role::Viewer, None) => Some(Self::Viewer),
            (Role::Agent, Some(agent)) => Some(Self::Agent(agent)),
            (Role::Merchant, None) => Some(Self::Merchant),
            _ => None,
        }
    }

    pub fn role(self) -> Role {
        match self {
            Self::Owner => Role::Owner,
            Self::Approver => Role::Approver,
            Self::Viewer => Role::Viewer,
            Self::Agent(_) => Role::Agent,
            Self::Merchant => Role::Merchant,
        }
    }

    pub fn agent(self) -> Option<AgentId> {
        match self {
            Self::Agent(agent) => Some(agent),
            _ => None,
        }
    }

    /// Whether it is one of the people who run the organization. They see all of it, and meet no
    /// rate limit and no fault.
    pub fn is_staff(self) -> bool {
        matches!(self, Self::Owner | Self::Approver | Self::Viewer)
    }

    /// Whether it is shown what would let its holder act: a proof, or the whole URL of a webhook.
    pub fn sees_secrets(self) -> bool {
        !matches!(self, Self::Approver | Self::Viewer)
    }
}
