//! What the check and the service both need. A value here is checked as it is read, and knows its
//! own JSON schema.

mod calendar;
pub mod client;
pub mod clock;
mod digest;
pub mod id;
pub mod idempotency;
pub mod json;
mod kinds;
pub mod money;
pub mod secrets;
pub mod text;

pub use calendar::{Day, Zone};
pub use clock::Timestamp;
pub use digest::{Digest, digest};
pub use json::{FreeForm, Object};
pub(crate) use kinds::{choice, read, schema, whole_number};
pub use money::{Amount, Currency, Figure};
pub use text::{Name, Names, Prose};
