//! The values that every layer shares. Each is checked as it is read, and knows its own JSON
//! schema and its SQL form.

pub mod clock;
pub mod id;
pub mod json;
mod kinds;
pub mod money;
pub mod text;

pub use clock::Timestamp;
pub use json::{FreeForm, Object};
pub(crate) use kinds::{choice, read, schema, whole_number};
pub use money::{Amount, Currency, Figure};
pub use text::{Name, Prose};
