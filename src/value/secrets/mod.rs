//! Keeps credentials, cookies and card numbers out of the journal and the reports.
//!
//! A secret is known by the name that it stands under, by its shape, or because it was seen before
//! under such a name. It is replaced by a [`placeholder`].

mod shapes;

use std::collections::VecDeque;
use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use parking_lot::Mutex;
use percent_encoding::percent_decode;
use regex_lite::{Captures, Regex};
use serde_json::Value;

pub use shapes::{API_KEY_MARK, TEST_KEY_PREFIX, without_api_keys};

use super::digest;

/// How many secrets are remembered. The one that was seen longest ago makes way.
const MAX_REMEMBERED: usize = 256;

/// A shorter value, such as a card's three digits, would be found in harmless text.
const REMEMBERED_BYTES: std::ops::RangeInclusive<usize> = 6..=4096;

/// The endings of the names under which secrets stand, in lower case and without punctuation.
const SECRET_NAMES: &str = "key token secret password passwd passphrase pass pwd credential \
    credentials authorization auth assertion cookie session sessionid signature sig cvc cvv cvc2 \
    cvv2 securitycode pin pan cardnumber accountnumber iban ssn";

/// Equal secrets get equal placeholders, so that requests can still be compared. The digest is
/// keyed anew in each process, so it tells nothing of the secret.
pub fn placeholder(secret: &str) -> String {
    format!("[redacted-{:.8}]", digest(secret))
}

pub fn is_secret_name(name: &str) -> bool {
    static ENDINGS: LazyLock<Vec<&str>> = LazyLock::new(|| SECRET_NAMES.split(' ').collect());
    let mut name = name.to_ascii_lowercase();
    name.retain(|c| c.is_ascii_alphanumeric());
    !name.contains("idempoten") && ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// Whether a request has a key that moves real money, in a header or in one of its other `parts`.
pub fn has_live_credential<'a>(
    mut headers: impl Iterator<Item = (&'a str, &'a [u8])>,
    parts: &[&[u8]],
) -> bool {
    let is_live = |text: &[u8]| shapes::looks_live(&percent_decode(text).decode_utf8_lossy());
    let in_headers = headers.any(|(name, value)| {
        let credentials = credentials_in(name, &String::from_utf8_lossy(value));
        is_live(value) || credentials.iter().any(|text| is_live(text.as_bytes()))
    });
    in_headers || parts.iter().any(|part| is_live(part))
}

/// The credentials in a header's value: each cookie, or what follows the scheme, also decoded.
fn credentials_in(name: &str, value: &str) -> Vec<String> {
    let cookie = |pair: &str| Some(pair.split_once('=')?.1.trim().trim_matches('"').to_owned());
    match name {
        "cookie" => value.split(';').filter_map(cookie).collect(),
        "set-cookie" => value.split(';').take(1).filter_map(cookie).collect(),
        _ => {
            let (scheme, token) = value.split_once(' ').unwrap_or(("", value));
            let mut found = vec![token.trim().to_owned()];
            if scheme.eq_ignore_ascii_case("basic")
                && let Ok(pair) = BASE64_STANDARD.decode(token.trim())
            {
                found.extend(String::from_utf8_lossy(&pair).splitn(2, ':').map(str::to_owned));
            }
            found
        }
    }
}

/// The secrets that the traffic of one run, or of one organization, has shown.
#[derive(Default)]
pub struct Secrets(Mutex<VecDeque<String>>);

impl Secrets {
    pub fn remember_header(&self, name: &str, value: &str) {
        if is_secret_name(name) {
            credentials_in(name, value).iter().for_each(|secret| self.remember(secret));
        }
    }

    fn remember(&self, secret: &str) {
        if REMEMBERED_BYTES.contains(&secret.len()) {
            let mut known = self.0.lock();
            known.retain(|other| other != secret);
            known.truncate(MAX_REMEMBERED - 1);
            known.push_front(secret.to_owned());
        }
    }

    /// For one value, such as a path or a key.
    pub fn redact(&self, text: &str) -> String {
        self.redact_known(&shapes::redact(text))
    }

    /// Replaces only what is surely a secret, and nothing that merely has the shape of one.
    pub fn redact_known(&self, text: &str) -> String {
        let mut text = without_api_keys(text).into_owned();
        let known = self.0.lock();
        let mut found = Vec::from_iter(known.iter().filter(|secret| text.contains(*secret)));
        // One secret may be the start of another.
        found.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        for secret in found {
            text = text.replace(secret, &placeholder(secret));
        }
        text
    }

    /// For a program's output or a command, where a secret may follow its name.
    pub fn redact_prose(&self, text: &str) -> String {
        static NAMED: LazyLock<Regex> = LazyLock::new(|| {
            let scheme = r"(?:bearer|basic) +";
            let name = r#"(?:secret|token|password|api[_-]?key|cookie|cv[cv])\W{0,2} *[=:] *["']?"#;
            let user = r"://[^/\s:@]+:";
            // What starts with `$` is a variable, and what starts with `[` is redacted already.
            let value = r#"[^\s"'&,;@$\[][^\s"'&,;@]{2,}"#;
            let pattern = format!("(?i)({scheme}|{name})({value})|({user})({value})@");
            Regex::new(&pattern).expect("the pattern is valid")
        });
        let text = self.redact(text);
        let hide = |found: &Captures| match found.get(1) {
            Some(name) => format!("{}{}", name.as_str(), placeholder(&found[2])),
            None => format!("{}{}@", &found[3], placeholder(&found[4])),
        };
        NAMED.replace_all(&text, hide).into_owned()
    }

    /// Redacts a body in place, and remembers what it finds under a secret's name.
    pub fn redact_json(&self, body: &mut Value) {
        self.redact_member(body, "", false);
    }

    fn redact_member(&self, value: &mut Value, name: &str, is_secret: bool) {
        let text = match value {
            Value::Null | Value::Bool(_) => return,
            Value::Array(items) => {
                return items.iter_mut().for_each(|item| self.redact_member(item, name, is_secret));
            }
            Value::Object(members) => {
                let is_card = name.ends_with("card");
                for (inner, mut member) in std::mem::take(members) {
                    let is_secret =
                        is_secret || is_secret_name(&inner) || (is_card && inner == "number");
                    self.redact_member(&mut member, &inner, is_secret);
                    members.insert(self.redact(&inner), member);
                }
                return;
            }
            Value::Number(number) => &number.to_string(),
            Value::String(text) => &*text,
        };
        if is_secret {
            self.remember(text);
        }
        let redacted = if is_secret { placeholder(text) } else { self.redact(text) };
        if redacted != *text {
            *value = redacted.into();
        }
    }
}
