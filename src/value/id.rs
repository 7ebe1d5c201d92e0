//! Ids: integers that grow with time, shown in hexadecimal behind a prefix.
//!
//! An id is its row's key, so new rows append and need no second index, and "newest first" is the
//! order of ids. Ids are not secrets; every lookup is scoped to an organization.

use std::fmt;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use super::{Timestamp, read_as, schema, written_as_text};

static LATEST: AtomicI64 = AtomicI64::new(0);

/// The wall clock's milliseconds, then 20 random bits; always above the previous one.
pub fn next() -> i64 {
    LATEST.fetch_max((Timestamp::wall().0 << 20) | fastrand::i64(0..1 << 19), Relaxed);
    let step = fastrand::i64(1..256);
    LATEST.fetch_add(step, Relaxed) + step
}

/// Keeps new ids above a stored one, should the machine's clock have been set back.
pub fn resume_after(stored: i64) {
    LATEST.fetch_max(stored, Relaxed);
}

/// Keeps new ids above those that were made before this time on another machine.
pub fn resume_from(time: Timestamp) {
    resume_after((time.0 + 1) << 20);
}

pub fn parse(prefix: &str, text: &str) -> Option<i64> {
    let digits = text.strip_prefix(prefix)?.strip_prefix('_')?;
    let canonical =
        digits.len() == 16 && digits.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'));
    canonical.then(|| i64::from_str_radix(digits, 16).ok())?
}

/// The number in an id of any kind.
pub fn parse_any(text: &str) -> Option<i64> {
    parse(text.split_once('_')?.0, text)
}

pub trait Id: Copy {
    /// What the id names, for a message.
    const NOUN: &str;

    fn parse(text: &str) -> Option<Self>;
}

macro_rules! ids {
    ($($name:ident $prefix:literal $noun:literal,)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub i64);

        impl Id for $name {
            const NOUN: &str = $noun;

            fn parse(text: &str) -> Option<Self> {
                parse($prefix, text).map(Self)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, concat!($prefix, "_{:016x}"), self.0)
            }
        }

        written_as_text!($name);
        read_as!($name, concat!("an id that starts with ", $prefix, "_"), |value| {
            Self::parse(value.as_str()?)
        });
        schema!(
            $name,
            String,
            pattern(Some(concat!("^", $prefix, "_[0-9a-f]{16}$"))),
            description(Some(concat!("An id that starts with `", $prefix, "_`."))),
            examples([concat!($prefix, "_1a2f7c90e4b35d18")])
        );
    )*};
}

ids! {
    AgentId "agt" "agent",
    AttemptId "att" "attempt",
    AuthorizationId "auth" "authorization",
    CredentialId "cred" "credential",
    EntryId "ent" "entry",
    EventId "evt" "event",
    FaultId "flt" "fault",
    HoldId "hold" "hold",
    OrderId "ord" "order",
    OrganizationId "org" "organization",
    QuoteId "quo" "quote",
    RequestId "req" "request",
    SignalId "sig" "signal",
    TransactionId "txn" "transaction",
    UpstreamId "ups" "upstream",
    WebhookId "wh" "webhook",
}
