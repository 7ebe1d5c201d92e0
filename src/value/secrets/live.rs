//! Recognizes the keys that move real money, however a request spells them.

use std::sync::LazyLock;

use percent_encoding::percent_decode;
use regex_lite::{Captures, Regex};

use super::credentials_in;

/// Whether a request has such a key, in a header or in one of its other `parts`.
pub fn has_live_credential<'a>(
    mut headers: impl Iterator<Item = (&'a str, &'a [u8])>,
    parts: &[&[u8]],
) -> bool {
    let in_headers = headers.any(|(name, value)| {
        let credentials = credentials_in(name, &String::from_utf8_lossy(value));
        holds_one(value) || credentials.iter().any(|text| holds_one(text.as_bytes()))
    });
    in_headers || parts.iter().any(|part| holds_one(part))
}

fn holds_one(sent: &[u8]) -> bool {
    // A URL inside a form is encoded twice, and UTF-16 has a zero byte beside each letter.
    let once = Vec::from_iter(percent_decode(sent));
    let twice = Vec::from_iter(percent_decode(&once).filter(|byte| *byte != 0));
    let decoded = String::from_utf8_lossy(&twice);
    [&*String::from_utf8_lossy(sent), &decoded, &unescaped(&decoded)].into_iter().any(looks_live)
}

/// Reads JSON's escapes, also those of JSON that stands inside a string.
fn unescaped(text: &str) -> String {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\\+(?:u([0-9a-fA-F]{4})|[bfnrt])").expect("the pattern is valid")
    });
    let Some(first) = text.find('\\') else { return String::new() };
    let read = |escape: &Captures| {
        let code = escape.get(1).and_then(|code| u32::from_str_radix(code.as_str(), 16).ok());
        code.and_then(char::from_u32).unwrap_or(' ').to_string()
    };
    [&text[..first], &ESCAPE.replace_all(&text[first..], read)].concat()
}

/// The key of a Stripe organization can be live, so it counts unless it says that it is for tests.
fn looks_live(text: &str) -> bool {
    const KEY_LENGTH: usize = 24;
    ["sk_live_", "rk_live_", "sk_org"].into_iter().any(|prefix| {
        text.match_indices(prefix).any(|(at, _)| {
            let rest = text[at + prefix.len()..].bytes().take(KEY_LENGTH);
            // `task_live_1` is no key, but a whole key counts wherever it stands.
            let is_a_key = !text[..at].ends_with(|c: char| c.is_ascii_alphanumeric())
                || rest.take_while(u8::is_ascii_alphanumeric).count() == KEY_LENGTH;
            is_a_key && !text[at..].starts_with("sk_org_test_")
        })
    })
}
