//! What the check and the service both need. A value here is checked as it is read, and knows its
//! own JSON schema.

mod calendar;
pub mod client;
pub mod clock;
mod digest;
pub mod files;
pub mod id;
mod idempotency;
pub mod json;
mod kinds;
pub mod money;
pub mod secrets;
pub mod text;
mod thread;

pub use calendar::{Day, Zone};
pub use clock::{DAY_SECONDS, Timestamp};
pub use digest::{Digest, digest};
pub use id::{
    AgentId, AttemptId, AuthorizationId, CredentialId, EntryId, EventId, FaultId, HoldId, Id,
    OrderId, OrganizationId, QuoteId, RequestId, SignalId, TransactionId, UpstreamId, WebhookId,
};
pub use idempotency::{KeyForm, KeyResult, Phase, fresh_key};
pub use json::{FreeForm, MAX_INTEGER, Object};
pub(crate) use kinds::{
    choice, one_or_more, read, read_as, read_from_text, schema, whole_number, written_as_text,
};
pub use money::{Amount, Currency, Figure};
pub use secrets::Secrets;
pub use text::{Name, Names, Prose};
pub use thread::{Thread, runtime};
