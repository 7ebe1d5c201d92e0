//! The secrets that can be told by the name that they stand under.

use std::ops::Range;

use crate::value::text::words_of;

/// The endings of names whose value is a secret, whatever it looks like.
const SURE: &str = "password passwd passphrase pwd secret token apikey secretkey privatekey";

/// The endings of names that are also used for harmless things, as in `sort_key`.
const LIKELY: &str = "key credential authorization auth assertion cookie session sessionid \
    signature cvc cvv securitycode cardnumber accountnumber iban ssn";

/// These are sure too, but only as whole words, since `bypass` and `japan` end in them.
const SHORT: &str = "pass pin pan sig";

/// Last words that say nothing of what a value is, as in `secret_value`.
const FILLERS: &str = "value values string hash data confirmation";

/// A longer name is known by its end.
const MAX_NAME_BYTES: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Secrecy {
    Likely,
    Sure,
}

pub(super) fn secrecy_of(name: &str) -> Option<Secrecy> {
    let mut words = words_of(name);
    words.pop_if(|last| FILLERS.split(' ').any(|filler| filler == last));
    let joined = words.concat();
    let joined = joined.trim_end_matches(|c: char| c.is_ascii_digit());
    // The list of `sessions` or `authorizations` in an answer is no secret.
    let singular = joined.strip_suffix('s').filter(|rest| !rest.ends_with("ion"));
    let ends_in_one_of = |endings: &str| {
        let mut endings = endings.split(' ');
        endings.any(|end| joined.ends_with(end) || singular.is_some_and(|s| s.ends_with(end)))
    };
    let is_short = words.last().is_some_and(|last| SHORT.split(' ').any(|word| word == last));
    if joined.contains("idempoten") {
        None
    } else if is_short || ends_in_one_of(SURE) {
        Some(Secrecy::Sure)
    } else {
        let speaks_of_one = words.iter().any(|word| ["password", "secret"].contains(&&**word));
        (speaks_of_one || ends_in_one_of(LIKELY)).then_some(Secrecy::Likely)
    }
}

pub fn is_secret_name(name: &str) -> bool {
    secrecy_of(name).is_some()
}

/// As `expired`, `Invalid`, `CARD_DECLINED` and `is required` are, and `hunter2` and `aBc` are not.
pub(super) fn is_ordinary(text: &str) -> bool {
    text.trim_end_matches(['.', '!', '?', ':']).split([' ', '_']).all(|word| {
        let rest = word.strip_prefix(char::is_uppercase).unwrap_or(word);
        word.len() < 16
            && (rest.chars().all(char::is_lowercase) || word.chars().all(char::is_uppercase))
    })
}

/// The name that `text` ends with, and what comes before that name.
pub(super) fn last_name(text: &str) -> (&str, &str) {
    let text = text.trim_end_matches([' ', '"', '\'', '\\', ']']);
    let is_in_a_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-".contains(byte);
    let length = text.bytes().rev().take(MAX_NAME_BYTES).take_while(is_in_a_name).count();
    let (before, name) = text.split_at(text.len() - length);
    (name, before)
}

/// Where `text` has a secret after its name, as a query, a header, JSON, a URL's login and a
/// command's flag do.
pub(super) fn find(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::<Range<usize>>::new();
    for (at, mark) in text.match_indices(['=', ':', '%']) {
        if found.last().is_some_and(|last| at < last.end) {
            continue;
        }
        let (head, rest) = (&text[..at], &text[at + 1..]);
        let secret = match mark {
            "%" => rest.strip_prefix("3D").and_then(|rest| named_value(head, rest, false)),
            ":" if rest.starts_with("//") => password_in(&rest[2..]),
            _ => named_value(head, rest.strip_prefix('>').unwrap_or(rest), mark == ":"),
        };
        found.extend(secret.map(|secret| range_of(secret, text)));
    }
    let after_flags = text.split(" --").skip(1).filter_map(|rest| {
        let (flag, rest) = rest.split_once(' ').filter(|(flag, _)| !flag.contains('='))?;
        secrecy_of(flag)
            .and(first_value(rest))
            .filter(|value| !value.starts_with('-') && !is_ordinary(value))
    });
    found.extend(after_flags.map(|secret| range_of(secret, text)));
    found
}

/// `slice` must be a slice of that very text.
pub(super) fn range_of(slice: &str, text: &str) -> Range<usize> {
    let start = slice.as_ptr().addr() - text.as_ptr().addr();
    start..start + slice.len()
}

/// `url` starts after its `://`.
fn password_in(url: &str) -> Option<&str> {
    let authority = url.split(|c: char| c.is_whitespace() || "/\"'".contains(c)).next()?;
    let (login, _) = authority.rsplit_once('@')?;
    let token = Some(login).filter(|login| login.len() >= 16);
    login.split_once(':').map(|(_, password)| password).or(token).filter(|text| is_literal(text))
}

/// The secret at the start of `rest`, if `head` ends with a secret's name.
fn named_value<'a>(head: &str, rest: &'a str, follows_a_colon: bool) -> Option<&'a str> {
    let (name, before) = last_name(head);
    let secrecy = secrecy_of(name)?;
    let rest = rest.trim_start_matches(' ');
    let mut schemes = ["Bearer ", "bearer ", "Basic ", "basic ", "Token "].into_iter();
    let after_a_scheme = schemes.find_map(|scheme| rest.strip_prefix(scheme));
    if let Some(credential) = after_a_scheme.filter(|_| secrecy == Secrecy::Likely) {
        return first_value(credential);
    }
    let value = first_value(rest)?;
    // In "Invalid token: expired" and "token: not found", the colon is part of a sentence.
    let after = &rest[range_of(value, rest).end..];
    let is_in_a_sentence = rest.starts_with(value)
        && (before.strip_suffix(' ').is_some_and(|before| before.ends_with(char::is_alphabetic))
            || after.strip_prefix(' ').is_some_and(|after| after.starts_with(char::is_alphabetic)));
    let may_be_harmless = match secrecy {
        Secrecy::Sure => follows_a_colon && is_in_a_sentence,
        Secrecy::Likely => !before.ends_with(['?', '&']),
    };
    (!(may_be_harmless && is_ordinary(value))).then_some(value)
}

/// What stands between the quotes or the brackets that `text` starts with, or else its first word.
pub(super) fn first_value(text: &str) -> Option<&str> {
    // In JSON that stands inside a string, each quote has backslashes before it.
    let opening = text.len() - text.trim_start_matches('\\').len();
    let inside = text.get(opening + 1..).unwrap_or_default();
    let until = |ends: &dyn Fn(usize, char) -> bool| {
        let end = inside.char_indices().find(|&(at, c)| c == '\n' || ends(at, c));
        &inside[..end.map_or(inside.len(), |(at, _)| at)]
    };
    let backslashes_before = |at: usize| at - inside[..at].trim_end_matches('\\').len();
    let value = match text[opening..].chars().next()? {
        _ if !is_literal(text) => return None,
        quote @ ('"' | '\'') => {
            until(&|at, c| c == quote && backslashes_before(at) == opening).trim_end_matches('\\')
        }
        '[' => until(&|_, c| c == ']'),
        '{' => until(&|_, c| c == '}'),
        _ => text.split(|c: char| c.is_whitespace() || "\"'`&,;)}\\".contains(c)).next()?,
    };
    let is_a_keyword = ["null", "None", "true", "false", "undefined"].contains(&value);
    (is_literal(value) && !is_a_keyword).then_some(value)
}

/// Whether it is neither empty, nor a variable, a mask, a placeholder or the rest of an operator.
fn is_literal(text: &str) -> bool {
    let is_variable = text.strip_prefix('$').is_some_and(|name| {
        name.starts_with(|c: char| c.is_ascii_uppercase() || "{(_".contains(c))
    });
    let marks = ["[redacted", "{id}", "=", ":"];
    !(text.is_empty() || is_variable || marks.iter().any(|mark| text.starts_with(mark)))
}
