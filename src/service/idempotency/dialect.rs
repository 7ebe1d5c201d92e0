//! All that differs between Quattrino's idempotency keys and Delivr's.

use crate::service::{Actor, Code};
use crate::value::{DAY_SECONDS, KeyForm};

pub struct Dialect {
    pub name: &'static str,
    /// Its mark in the file. Keys with different tags never meet.
    pub tag: &'static str,
    pub form: KeyForm,
    /// `None`: for ever.
    pub retention_seconds: Option<i64>,
    pub replay_mark: ReplayMark,
    pub required: Code,
    pub reused: Code,
    pub in_flight: Code,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReplayMark {
    /// `"idempotent_replay": true`
    Member,
    /// `Idempotent-Replayed: true`
    Header,
}

pub static QUATTRINO: Dialect = Dialect {
    name: "quattrino",
    tag: "q",
    form: KeyForm::Text { least: 8, most: 255 },
    retention_seconds: None,
    replay_mark: ReplayMark::Member,
    required: Code::QuattrinoKeyRequired,
    reused: Code::QuattrinoKeyReuse,
    in_flight: Code::QuattrinoInFlight,
};

/// Quattrino's, with keys of its own, so that no agent can take a key before the owner uses it.
pub(super) static OWNER: Dialect = Dialect { tag: "o", ..QUATTRINO };

pub static DELIVR: Dialect = Dialect {
    name: "delivr",
    tag: "d",
    form: KeyForm::Uuid,
    retention_seconds: Some(DAY_SECONDS),
    replay_mark: ReplayMark::Header,
    required: Code::DelivrKeyRequired,
    reused: Code::DelivrKeyReused,
    in_flight: Code::DelivrInFlight,
};

impl Dialect {
    pub fn spoken_by(&'static self, actor: Actor) -> &'static Self {
        if actor.is_staff() && self.tag == QUATTRINO.tag { &OWNER } else { self }
    }
}
