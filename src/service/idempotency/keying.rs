//! What a route declares about its keys.

use std::borrow::Cow;

use super::{Dialect, QUATTRINO, Stored};
use crate::service::{Result, Scope};
use crate::value::Object;

/// How a route treats `Idempotency-Key`.
pub struct Keying {
    pub dialect: &'static Dialect,
    /// The message for a request that needs a key and has none.
    pub demand: fn(&Object) -> Option<&'static str>,
    /// The part of the body that makes a retry the same request.
    pub compared: fn(&Object) -> Cow<Object>,
    pub present: Option<Present>,
    /// Whether the same request is another request when a key with another name sends it.
    pub is_personal: bool,
    /// Whether what the route does can never be undone. A request that finds it done already is
    /// then harmless to repeat for ever, so its key and its answer are not stored.
    pub is_final: bool,
}

/// A replay's body is the first answer, so headers say how its subject stands now.
#[derive(Clone, Copy)]
pub struct Present {
    /// Those that it may send.
    pub headers: &'static [&'static str],
    /// Takes the subject's id.
    pub look_up: fn(&Scope, i64) -> Result<Headers>,
}

type Headers = Vec<(&'static str, &'static str)>;

impl Keying {
    pub fn with_present(&self, scope: &Scope, mut stored: Stored) -> Result<Stored> {
        if let Some((present, subject)) = self.present.zip(stored.answer.subject) {
            stored.present = (present.look_up)(scope, subject)?;
        }
        Ok(stored)
    }
}

/// For writes that neither Quattrino nor Delivr describes.
pub static OPTIONAL_KEY: Keying = Keying {
    dialect: &QUATTRINO,
    demand: |_| None,
    compared: |body| Cow::Borrowed(body),
    present: None,
    is_personal: false,
    is_final: false,
};

pub static REVOCATION: Keying = Keying { is_final: true, ..OPTIONAL_KEY };
