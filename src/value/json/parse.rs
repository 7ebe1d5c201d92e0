//! Reads a body strictly enough that it has one meaning: no repeated members, bounded depth, and
//! one form for each number.

use std::fmt;

use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use super::{MAX_INTEGER, Object};
use crate::error::{Code, Error, Result};

const MAX_DEPTH: usize = 64;

/// An empty body counts as `{}`. A byte-order mark selects UTF-8 or UTF-16.
pub fn parse(bytes: &[u8]) -> Result<Object> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed {
        return Err(Code::InvalidJson.because("The body is not valid UTF-8. Save it as UTF-8."));
    }
    if is_blank(bytes) {
        return Ok(Object::new());
    }
    let mut reader = serde_json::Deserializer::from_str(&text);
    let value = Nested { levels_left: MAX_DEPTH }
        .deserialize(&mut reader)
        .and_then(|value| reader.end().map(|()| value))
        .map_err(|error| {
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
    if object.values().any(has_large_number)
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

fn has_large_number(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_large_number),
        Value::Object(members) => members.values().any(has_large_number),
        plain => plain.as_f64().is_some_and(|number| number.abs() > MAX_INTEGER as f64),
    }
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

/// Reads any JSON value. Use it in place of `Value::deserialize`. serde_json's `raw_value` feature
/// makes that give the member name `$serde_json::private::RawValue` a meaning of its own, so that a
/// user's object is misread or cannot be read at all.
pub fn any<'de, D: Deserializer<'de>>(from: D) -> Result<Value, D::Error> {
    // What was stored may sit a few levels deeper than it did in its request.
    Nested { levels_left: 2 * MAX_DEPTH }.deserialize(from)
}

/// The value in a JSON text of any kind, read by [`any`].
pub fn value_in(text: &[u8]) -> Option<Value> {
    let mut reader = serde_json::Deserializer::from_slice(text);
    any(&mut reader).ok().filter(|_| reader.end().is_ok())
}

/// An object whose members a user chose, read by [`any`].
#[derive(serde::Serialize)]
pub struct FreeForm(pub Object);

impl<'de> Deserialize<'de> for FreeForm {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match any(from)? {
            Value::Object(members) => Ok(Self(members)),
            _ => Err(de::Error::custom("must be an object")),
        }
    }
}

#[derive(Clone, Copy)]
struct Nested {
    levels_left: usize,
}

impl Nested {
    fn deeper<E: de::Error>(self) -> Result<Self, E> {
        if self.levels_left == 0 {
            return Err(E::custom(format_args!("nested deeper than {MAX_DEPTH} levels")));
        }
        Ok(Self { levels_left: self.levels_left - 1 })
    }
}

impl<'de> DeserializeSeed<'de> for Nested {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<Value, D::Error> {
        from.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Nested {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        let whole = value.fract() == 0.0 && value.abs() <= MAX_INTEGER as f64;
        Ok(if whole { (value as i64).into() } else { value.into() })
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut source: A) -> Result<Value, A::Error> {
        let (inner, mut items) = (self.deeper()?, Vec::new());
        while let Some(item) = source.next_element_seed(inner)? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut source: A) -> Result<Value, A::Error> {
        let (inner, mut members) = (self.deeper()?, Object::new());
        while let Some(name) = source.next_key::<String>()? {
            if members.contains_key(&name) {
                return Err(de::Error::custom(format_args!("the member `{name:.64}` is repeated")));
            }
            members.insert(name, source.next_value_seed(inner)?);
        }
        Ok(members.into())
    }
}
