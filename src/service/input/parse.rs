//! Reads a request's body, or refuses it with the line or the field that is at fault.

use std::fmt;

use serde_json::Value;

use crate::service::{Code, Error, Result};
use crate::value::json::Object;
use crate::value::{MAX_INTEGER, json};

/// An empty body counts as `{}`. A byte-order mark selects UTF-8 or UTF-16.
pub fn parse(bytes: &[u8]) -> Result<Object> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed {
        return Err(Code::InvalidJson.because("The body is not valid UTF-8. Save it as UTF-8."));
    }
    if is_blank(bytes) {
        return Ok(Object::new());
    }
    let value = json::sent_value(&text).map_err(|error| {
        Code::InvalidJson
            .because(format!("The body is not valid JSON: {error}."))
            .with("line", error.line())
            .with("column", error.column())
    })?;
    let Value::Object(object) = value else {
        let refusal = Code::InvalidJson.because("The body must be a JSON object.");
        return Err(refusal.with("line", 1).with("column", 1));
    };
    // Few bodies have a large number, and only those need their text read a second time.
    let is_large = |value: &Value| value.as_f64().is_some_and(|n| n.abs() > MAX_INTEGER as f64);
    if object.values().any(|value| json::has_leaf(value, is_large))
        && let Some(path) = inexact_among(object.iter(), &mut numbers_in(&text))
    {
        return Err(Error::invalid(&path, format_args!("must be within ±{MAX_INTEGER}")));
    }
    Ok(object)
}

/// Whether a body has nothing in it but spacing, and perhaps a byte-order mark.
pub fn is_blank(bytes: &[u8]) -> bool {
    !bytes.starts_with(b"{") && encoding_rs::UTF_8.decode(bytes).0.trim_ascii().is_empty()
}

/// The path of an integer that a double cannot hold, and so a fingerprint could not tell from its
/// neighbour. A number such as `1E30` claims no exact digits, and only the way that it was written
/// shows that. `written` has the text of each number among `members`, in order.
fn inexact_among<'a>(
    mut members: impl Iterator<Item = (impl fmt::Display, &'a Value)>,
    written: &mut dyn Iterator<Item = &str>,
) -> Option<String> {
    members.find_map(|(name, value)| {
        let below = match value {
            Value::Number(_) if is_inexact_integer(written.next()?) => {
                return Some(name.to_string());
            }
            Value::Array(items) => inexact_among(items.iter().enumerate(), written),
            Value::Object(members) => inexact_among(members.iter(), written),
            _ => None,
        };
        below.map(|path| format!("{name}.{path}"))
    })
}

fn is_inexact_integer(number: &str) -> bool {
    let digits = number.trim_start_matches('-');
    let is_integer = digits.bytes().all(|byte| byte.is_ascii_digit());
    is_integer && !digits.parse::<i64>().is_ok_and(|integer| integer <= MAX_INTEGER)
}

/// The numbers of a valid JSON text, as they are written.
fn numbers_in(text: &str) -> impl Iterator<Item = &str> {
    let (mut in_string, mut escaped) = (false, false);
    let is_outside_number = move |character: char| {
        in_string ^= character == '"' && !escaped;
        escaped = character == '\\' && !escaped;
        in_string || !matches!(character, '0'..='9' | '-' | '+' | '.' | 'e' | 'E')
    };
    // The last letter of `true` or `false` is left over too.
    text.split(is_outside_number).filter(|piece| !matches!(*piece, "" | "e"))
}
