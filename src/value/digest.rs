//! Short labels by which long or secret values are compared.

use std::fmt;
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::LazyLock;

use super::{read_as, written_as_text};

/// Equal values get equal digests from one process. The key is random and is never shown, so a
/// digest that is saved does not let anyone guess at a card number behind it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Digest(pub u64);

pub fn digest(value: impl Hash) -> Digest {
    static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    Digest(KEY.hash_one(value))
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{:016x}", self.0))
    }
}

written_as_text!(Digest);
read_as!(Digest, "16 hexadecimal digits", |text| {
    u64::from_str_radix(text.as_str()?, 16).ok().map(Self)
});
