//! Turns parsed JSON into a checked type, or into a refusal that names the field.

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, Deserializer, Error as _, IntoDeserializer, Visitor};
use serde_json::Value;
use serde_path_to_error::Segment;

use crate::service::{Error, Result};
use crate::value::{Object, text};

pub fn typed<T: DeserializeOwned>(object: &Object) -> Result<T> {
    explain(serde_path_to_error::deserialize(members(object)), None)
}

/// As [`typed`], for a value found at `field`.
pub fn typed_at<T: DeserializeOwned>(field: &str, value: &Value) -> Result<T> {
    explain(serde_path_to_error::deserialize(Strict(value)), Some(field))
}

fn explain<T>(
    result: Result<T, serde_path_to_error::Error<serde_json::Error>>,
    root: Option<&str>,
) -> Result<T> {
    result.map_err(|error| {
        let mut path: Vec<String> = root.map(str::to_owned).into_iter().collect();
        path.extend(error.path().iter().map(|segment| match segment {
            Segment::Seq { index } => index.to_string(),
            other => other.to_string(),
        }));
        let mut problem = error.inner().to_string();
        if let Some(name) = problem.strip_prefix("missing field `") {
            path.push(name.trim_end_matches('`').to_owned());
            problem = "is required".to_owned();
        } else if problem.starts_with("unknown field") {
            let known = problem.rsplit_once("`, expected ").map_or("", |(_, known)| known);
            return unknown_field(&path.join("."), known.split('`').skip(1).step_by(2));
        }
        Error::invalid(&path.join("."), problem)
    })
}

/// Refuses the field at a dotted path, and names the one that was most likely meant.
pub fn unknown_field<'a>(path: &str, known: impl IntoIterator<Item = &'a str>) -> Error {
    let known = Vec::from_iter(known);
    let name = path.rsplit('.').next().unwrap_or_default();
    match text::nearest(name, known.iter().copied()) {
        Some((nearest, _)) => {
            let all = known.join(", ");
            let problem = format!("is not a known field. The nearest is {nearest}, among {all}");
            Error::invalid(path, problem).with("nearest", nearest)
        }
        None => Error::invalid(path, "is not a known field, and this request takes none"),
    }
}

/// serde_json would read `[1, 2]` as a struct's first two fields and name Rust types in its
/// errors. This reads a struct from an object only, and speaks of JSON.
struct Strict<'a>(&'a Value);

fn members(object: &Object) -> impl Deserializer<'_, Error = serde_json::Error> {
    MapDeserializer::new(object.iter().map(|(name, value)| (name.as_str(), Strict(value))))
}

impl<'de> IntoDeserializer<'de, serde_json::Error> for Strict<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for Strict<'de> {
    type Error = serde_json::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> serde_json::Result<V::Value> {
        self.0.deserialize_any(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> serde_json::Result<V::Value> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> serde_json::Result<V::Value> {
        visitor.visit_bool(self.0.as_bool().ok_or_else(|| must_be("true or false"))?)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> serde_json::Result<V::Value> {
        let items = self.0.as_array().ok_or_else(|| must_be("an array"))?;
        visitor.visit_seq(SeqDeserializer::new(items.iter().map(Strict)))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> serde_json::Result<V::Value> {
        members(self.0.as_object().ok_or_else(|| must_be("an object"))?).deserialize_map(visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> serde_json::Result<V::Value> {
        self.deserialize_map(visitor)
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct
        newtype_struct tuple tuple_struct enum identifier ignored_any
    }
}

fn must_be(expected: &str) -> serde_json::Error {
    serde_json::Error::custom(format_args!("must be {expected}"))
}
