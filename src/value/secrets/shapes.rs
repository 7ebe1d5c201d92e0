//! The secrets that can be told by their shape alone.

use std::borrow::Cow;
use std::ops::Range;

use super::names::{is_ordinary, range_of};

/// Stands in each of semel's random API keys, so that one is recognized where it does not belong.
pub const API_KEY_MARK: &str = "_sk_";

/// The start of the sandbox's well-known keys.
pub const TEST_KEY_PREFIX: &str = "semel_test_";

/// How Stripe's keys and webhook secrets begin, and JSON Web Tokens.
const PREFIXES: [&str; 7] =
    ["sk_live_", "rk_live_", "sk_org", "sk_test_", "rk_test_", "whsec_", "eyJ"];

fn is_api_key(text: &str) -> bool {
    text.contains(API_KEY_MARK) || text.contains(TEST_KEY_PREFIX)
}

/// `text` without any of semel's own API keys.
pub fn without_api_keys(text: &str) -> Cow<'_, str> {
    if !is_api_key(text) {
        return text.into();
    }
    let pieces = text.split_inclusive(ends_word).map(|piece| {
        let (word, rest) = piece.split_at(piece.trim_end_matches(ends_word).len());
        if is_api_key(word) { format!("[redacted]{rest}") } else { piece.to_owned() }
    });
    pieces.collect()
}

fn ends_word(c: char) -> bool {
    !c.is_ascii_alphanumeric() && c != '_' && c != '-'
}

/// Where `text` has credentials and card numbers.
pub(super) fn find(text: &str) -> Vec<Range<usize>> {
    let words = text.split(ends_word).filter(|word| is_credential(word));
    let after_schemes = ["Bearer ", "Basic "].into_iter().flat_map(|s| text.split(s).skip(1));
    let tokens = after_schemes.filter_map(|rest| {
        let token = rest.split(|c| ends_word(c) && !".+/=".contains(c)).next()?;
        Some(token.trim_end_matches('.')).filter(|token| !is_ordinary(token))
    });
    words.chain(tokens).chain(card_numbers(text)).map(|secret| range_of(secret, text)).collect()
}

fn is_credential(word: &str) -> bool {
    let has_a_prefix = |prefix: &&str| {
        word.match_indices(prefix).any(|(at, _)| match &word[..at] {
            // The letter of an escape such as `\n` or `%0A`, and not the start of `task_live_1`.
            "n" | "r" | "t" | "0A" | "20" => true,
            before => !before.ends_with(|c: char| c.is_ascii_alphanumeric()),
        })
    };
    is_api_key(word)
        || (word.contains("_secret_") && !is_ordinary(word))
        || PREFIXES.iter().any(has_a_prefix)
}

fn card_numbers(text: &str) -> impl Iterator<Item = &str> {
    let mut end = 0;
    text.match_indices(|c| matches!(c, '2'..='6')).filter_map(move |(at, _)| {
        let can_start = at >= end && !text[..at].ends_with(|c: char| c.is_ascii_alphanumeric());
        let number = can_start.then(|| card_number_at(&text[at..]))??;
        end = at + number.len();
        Some(number)
    })
}

/// The card number that `text` starts with: 13 to 19 digits that pass Luhn's test, in one piece or
/// in short groups with a space or a dash between them.
fn card_number_at(text: &str) -> Option<&str> {
    let (mut digits, mut end, mut longest) = (String::new(), 0, None);
    loop {
        let group = text[end..].bytes().take_while(u8::is_ascii_digit).count();
        let next = text[end + group..].chars().next();
        let is_short = (1..=6).contains(&group);
        let runs_on = next.is_some_and(|c| c.is_ascii_alphabetic());
        if runs_on || digits.len() + group > 19 || (end > 0 && !is_short) {
            return longest;
        }
        digits += &text[end..end + group];
        end += group;
        if digits.len() >= 13 && passes_luhn(&digits) {
            longest = Some(&text[..end]);
        }
        if !is_short || !matches!(next, Some(' ' | '-')) {
            return longest;
        }
        end += 1;
    }
}

fn passes_luhn(digits: &str) -> bool {
    let digits = digits.bytes().rev().map(|digit| u32::from(digit - b'0'));
    let terms = digits.enumerate().map(|(at, d)| if at % 2 == 0 { d } else { d * 2 % 10 + d / 5 });
    terms.sum::<u32>() % 10 == 0
}
