//! The secrets that can be told by their shape alone.

use std::borrow::Cow;

use super::placeholder;

/// Stands in each of semel's random API keys, so that one is recognized where it does not belong.
pub const API_KEY_MARK: &str = "_sk_";

/// The start of the sandbox's well-known keys.
pub const TEST_KEY_PREFIX: &str = "semel_test_";

/// How keys that move real money begin.
const LIVE_PREFIXES: [&str; 2] = ["sk_live_", "rk_live_"];

/// How other credentials begin: test keys, webhook secrets and JSON Web Tokens.
const OTHER_PREFIXES: [&str; 4] = ["sk_test_", "rk_test_", "whsec_", "eyJ"];

pub fn looks_live(text: &str) -> bool {
    has_word_starting(text, &LIVE_PREFIXES)
}

/// `task_live_1` has no word that starts with `sk_live_`.
fn has_word_starting(text: &str, prefixes: &[&str]) -> bool {
    let text = text.as_bytes();
    let mut starts = (0..text.len()).filter(|&at| at == 0 || !text[at - 1].is_ascii_alphanumeric());
    starts.any(|at| prefixes.iter().any(|prefix| text[at..].starts_with(prefix.as_bytes())))
}

/// `text` without any of semel's own API keys.
pub fn without_api_keys(text: &str) -> Cow<'_, str> {
    let is_key = |text: &str| text.contains(API_KEY_MARK) || text.contains(TEST_KEY_PREFIX);
    replace_words(text, is_key, |_| "[redacted]".to_owned())
}

pub(super) fn redact(text: &str) -> String {
    let is_credential = |text: &str| {
        looks_live(text) || has_word_starting(text, &OTHER_PREFIXES) || text.contains("_secret_")
    };
    without_card_numbers(&replace_words(&without_api_keys(text), is_credential, placeholder))
}

/// Replaces each word that `is_secret`. That test must also hold of any text around such a word.
fn replace_words(
    text: &str,
    is_secret: impl Fn(&str) -> bool,
    replacement: impl Fn(&str) -> String,
) -> Cow<'_, str> {
    if !is_secret(text) {
        return text.into();
    }
    let ends_word = |c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-';
    text.split_inclusive(ends_word)
        .map(|piece| {
            let (word, rest) = piece.split_at(piece.trim_end_matches(ends_word).len());
            if is_secret(word) { replacement(word) + rest } else { piece.to_owned() }
        })
        .collect()
}

fn without_card_numbers(text: &str) -> String {
    let (mut redacted, mut copied) = (String::new(), 0);
    for (at, _) in text.match_indices(|c| matches!(c, '2'..='6')) {
        if at >= copied
            && !text[..at].ends_with(|c: char| c.is_ascii_alphanumeric())
            && let Some(number) = card_number_at(&text[at..])
        {
            redacted += &text[copied..at];
            redacted += &placeholder(number);
            copied = at + number.len();
        }
    }
    redacted + &text[copied..]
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn card_numbers_and_credentials_go_and_what_only_resembles_them_stays() {
        for (before, secret, after) in [
            ("", "4242424242424242", ""),
            ("card ", "4242 4242 4242 4242", " 12 2030"),
            ("no. 25 ", "5555-5555-5555-4444", "."),
            ("é=", "378282246310005", "é"),
            ("Bearer ", "sk_test_4eC39HqLyjWD", ","),
            ("?k=", "pi_1_secret_abc", "&"),
        ] {
            let expected = format!("{before}{}{after}", placeholder(secret));
            assert_eq!(redact(&format!("{before}{secret}{after}")), expected);
        }
        for harmless in [
            "4242424242424241",
            "1766783400002",
            "42424242-4242-4242-4242-424242424242",
            "ref4242424242424242x",
            "task_live_1 task_test_2",
        ] {
            assert_eq!(redact(harmless), harmless);
        }
    }
}
