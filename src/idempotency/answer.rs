//! A successful write's answer, in the form in which it is stored and replayed.

use serde::Serialize;

use crate::error::Result;

pub struct Answer {
    pub status: u16,
    /// A JSON object.
    pub body: String,
    pub location: Option<String>,
    /// The id of what the request made or changed.
    pub subject: Option<i64>,
    /// A member that the first answer has and the stored one lacks.
    pub secret: Option<(&'static str, String)>,
}

impl Answer {
    pub fn ok(body: &impl Serialize) -> Result<Self> {
        Ok(Self::from_json(200, serde_json::to_string(body)?))
    }

    pub fn created(body: &impl Serialize) -> Result<Self> {
        Ok(Self { status: 201, ..Self::ok(body)? })
    }

    pub fn from_json(status: u16, body: String) -> Self {
        Self { status, body, location: None, subject: None, secret: None }
    }

    pub fn about(self, subject: i64) -> Self {
        Self { subject: Some(subject), ..self }
    }

    pub fn with_secret(self, name: &'static str, secret: String) -> Self {
        Self { secret: Some((name, secret)), ..self }
    }
}

/// Adds a last member to a JSON object's text, leaving every other byte as it was.
pub fn with_member(mut object: String, name: &str, value: &serde_json::Value) -> String {
    object.pop();
    let comma = if object == "{" { "" } else { "," };
    object + &format!("{comma}\"{name}\":{value}}}")
}
