//! Reads a body strictly enough that it has one meaning: no repeated members, bounded depth, and
//! one form for each number.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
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
    if text.trim_ascii().is_empty() {
        return Ok(Object::new());
    }
    let mut reader = serde_json::Deserializer::from_str(&text);
    let value = Nested { depth: 0 }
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
    match inexact_among(object.iter()) {
        Some(path) => Err(Error::invalid(&path, format_args!("must be within ±{MAX_INTEGER}"))),
        None => Ok(object),
    }
}

/// The path of the first integer that a double cannot hold, and so a fingerprint could not tell
/// from its neighbour.
fn inexact_among<'a>(
    mut members: impl Iterator<Item = (impl fmt::Display, &'a Value)>,
) -> Option<String> {
    members.find_map(|(name, value)| {
        let below = match value {
            Value::Number(number) if number.as_f64()?.abs() > MAX_INTEGER as f64 => {
                return Some(name.to_string());
            }
            Value::Array(items) => inexact_among(items.iter().enumerate()),
            Value::Object(members) => inexact_among(members.iter()),
            _ => None,
        };
        below.map(|path| format!("{name}.{path}"))
    })
}

#[derive(Clone, Copy)]
struct Nested {
    depth: usize,
}

impl Nested {
    fn deeper<E: de::Error>(self) -> Result<Self, E> {
        if self.depth == MAX_DEPTH {
            return Err(E::custom(format_args!("nested deeper than {MAX_DEPTH} levels")));
        }
        Ok(Self { depth: self.depth + 1 })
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
