//! Who did something, as events and rulings name them.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Role;
use crate::value::{CredentialId, text};

/// The key with which something was done.
#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[schema(as = Actor)]
pub struct Caller {
    /// `null` for the admin's key.
    pub credential_id: Option<CredentialId>,
    pub role: Role,
    pub name: Option<String>,
}

impl Caller {
    pub const ADMIN: Self = Self { credential_id: None, role: Role::Admin, name: None };

    /// Equal for keys whose names read alike, and for all keys with no name.
    pub fn person(&self) -> String {
        text::fold(self.name.as_deref().unwrap_or_default())
    }
}

/// Such as `the approver "Finance"`.
impl fmt::Display for Caller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the {}", self.role)?;
        self.name.iter().try_for_each(|name| write!(f, " {}", text::quoted(name)))
    }
}
