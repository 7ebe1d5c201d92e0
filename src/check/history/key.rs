//! A request's idempotency key, or what it has in the place of one.

use serde::{Deserialize, Serialize};

use crate::value::{Digest, KeyForm, Secrets, digest};

#[derive(Clone, Serialize, Deserialize)]
pub struct Key {
    /// As it may be shown.
    pub text: String,
    /// What the API asks of a key, which this one may not meet.
    pub form: KeyForm,
    /// Whether one of the API's SDKs made it up.
    pub is_sdk_default: bool,
    /// Keys meet only within one space, such as an API or an account there.
    space: Digest,
    /// Equal for the same key in the same space.
    id: Digest,
}

impl Key {
    /// `sdk_prefixes` are what the API's SDKs put before a random UUID when they make up a key.
    pub fn new(
        sent: &str,
        form: KeyForm,
        sdk_prefixes: &[impl AsRef<str>],
        space: Digest,
        secrets: &Secrets,
    ) -> Self {
        let key = form.read(sent).unwrap_or_else(|| sent.to_owned());
        let mut rests = sdk_prefixes.iter().filter_map(|prefix| key.strip_prefix(prefix.as_ref()));
        let is_sdk_default = rests.any(|rest| rest.parse::<uuid::Uuid>().is_ok());
        let text = format!("{:.300}", secrets.redact(&key));
        Self { text, form, is_sdk_default, space, id: digest((space, key)) }
    }

    pub fn id(&self) -> Digest {
        self.id
    }

    /// Whether it is `wanted`, in any spelling or as it is shown.
    pub fn is(&self, wanted: &str) -> bool {
        let spelling = self.form.read(wanted).unwrap_or_else(|| wanted.to_owned());
        digest((self.space, spelling)) == self.id || wanted == self.text
    }
}

/// Where in a request a key travels.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, derive_more::Display)]
#[serde(rename_all = "snake_case")]
pub enum KeyPlace {
    #[display("the header {_0}")]
    Header(String),
    /// A dotted path in the body, or `?name` in the query.
    #[display("the field {_0}")]
    Field(String),
}

impl Default for KeyPlace {
    fn default() -> Self {
        Self::Header("Idempotency-Key".to_owned())
    }
}

/// Why a write has no key that counts.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Keyless {
    /// The API takes no key on this route. The client may have sent one all the same.
    Ignored { sent: Option<String> },
    /// The client sent none where the API is thought to look. `lookalikes` are its other values
    /// whose names suggest a key, since the API may look there in truth.
    NotSent {
        place: KeyPlace,
        lookalikes: Vec<(KeyPlace, Digest)>,
        /// Whether a provider's file or the user says that the API has keys.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        has_keys: bool,
    },
}
