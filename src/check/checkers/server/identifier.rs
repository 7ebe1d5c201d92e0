//! Finds the part of a server's answers that tells one effect from another, such as an order's id.

use std::collections::HashSet;

use serde_json::Value;

use crate::check::history::trial::{Answer, Attempt};
use crate::value::json;

/// The words in the names of values that can change with each answer, whatever it is about.
const FLEETING_WORDS: &str = "request req trace correlation span time timestamp ts date at now \
    created updated expires elapsed duration latency took ms pid worker host nonce";

const ID_WORDS: &str = "id uuid guid sid ref reference number";

#[derive(Clone, derive_more::Display)]
pub enum Identifier {
    /// A member of a JSON body, by its dotted path. The empty path is the whole body.
    #[display("{}", if _0.is_empty() { "the body".to_owned() } else { format!("`{_0:.80}`") })]
    Member(String),
    #[display("the Location header")]
    Location,
}

impl Identifier {
    /// `fresh` had a key each. `None` unless something differs between every two of their answers.
    /// A time, a request's id and an echo of the key do not count: they can differ for one effect,
    /// or be equal for two.
    pub fn among(fresh: &[&Attempt]) -> Option<Self> {
        let mut paths = Vec::new();
        // The items of an array share a path, and each candidate costs a walk through every answer.
        let mut seen = HashSet::new();
        json::leaves(&fresh.first()?.success()?.body, |path, value| {
            if !has_one_of(FLEETING_WORDS, path)
                && !holds_a_time(value)
                && seen.insert(path.to_owned())
            {
                paths.push(path.to_owned());
            }
        });
        let (ids, others) = paths.into_iter().partition::<Vec<_>, _>(|p| has_one_of(ID_WORDS, p));
        let mut candidates = (ids.into_iter().map(Self::Member))
            .chain([Self::Location])
            .chain(others.into_iter().map(Self::Member));
        candidates.find(|candidate| {
            let values = fresh.iter().filter_map(|attempt| {
                let value = candidate.value_in(attempt.success()?)?;
                Some(value.replace(attempt.key.as_deref()?, ""))
            });
            HashSet::<String>::from_iter(values).len() == fresh.len()
        })
    }

    pub fn value_in(&self, answer: &Answer) -> Option<String> {
        let Self::Member(wanted) = self else { return answer.location.clone() };
        let mut values = Vec::new();
        json::leaves(&answer.body, |path, value| {
            if path == wanted && !value.is_null() {
                values.push(value.as_str().map_or_else(|| value.to_string(), str::to_owned));
            }
        });
        Some(values.join(", ")).filter(|value| !value.is_empty())
    }
}

/// Whether the last name of a dotted path has one of these words, as `created_at` and `createdAt`
/// have `at`.
fn has_one_of(words: &str, path: &str) -> bool {
    let mut spaced = String::new();
    let mut follows_lower_case = false;
    for letter in path.rsplit('.').next().unwrap_or_default().chars() {
        if letter.is_uppercase() && follows_lower_case {
            spaced.push(' ');
        }
        follows_lower_case = letter.is_lowercase();
        spaced.push(letter.to_ascii_lowercase());
    }
    let mut own = spaced.split(|c: char| !c.is_alphanumeric());
    own.any(|own| words.split(' ').any(|word| word == own))
}

/// As a text with `12:30:59` in it does.
fn holds_a_time(value: &Value) -> bool {
    let fits =
        |(byte, wanted): (&u8, u8)| *byte == wanted || wanted == b'#' && byte.is_ascii_digit();
    let text = value.as_str().unwrap_or_default().as_bytes();
    text.windows(8).any(|window| window.iter().zip(*b"##:##:##").all(fits))
}
