//! Stores a long text once, however many rows repeat it.
//!
//! A record can have an *excerpt*: a long part of its JSON that never changes. The view `excerpts`
//! lists them. In an event or a stored answer about that record, the character U+0001 stands for
//! the excerpt. JSON never contains that character as it is.

use std::borrow::Cow;

use super::Tx;
use crate::service::Result;

/// A shorter text is not worth a second lookup whenever it is read.
pub const MIN_EXCERPT_BYTES: usize = 1024;

const STAND_IN: &str = "\u{1}";

/// SQL for the whole of a text that [`Tx::shorten`] gave. It takes SQL for that text, and for
/// the id of its record.
macro_rules! in_full {
    ($text:literal, $record:literal) => {
        concat! {
            "iif(instr(", $text, ", char(1)), replace(", $text, ", char(1), ",
            "(SELECT excerpt FROM excerpts WHERE record_id = ", $record, ")), ", $text, ")"
        }
    };
}

pub(crate) use in_full;

impl Tx<'_> {
    /// What to store of a JSON text that is about `record`.
    pub fn shorten<'t>(&self, text: &'t str, record: Option<i64>) -> Result<Cow<'t, str>> {
        if text.len() < MIN_EXCERPT_BYTES {
            return Ok(text.into());
        }
        let sql = "SELECT excerpt FROM excerpts WHERE record_id = ?";
        let excerpt: Option<String> = self.first(sql, [record], |row| Ok(row.get(0)?))?;
        Ok(match excerpt.filter(|excerpt| excerpt.len() >= MIN_EXCERPT_BYTES) {
            Some(excerpt) => text.replace(&excerpt, STAND_IN).into(),
            None => text.into(),
        })
    }
}
