//! Reads a form or a query into fields, so that it can be compared by value.

use std::collections::{HashMap, HashSet};

use percent_encoding::percent_decode;
use serde_json::Value;

use crate::value::Object;

/// A longer name is no form's.
const MAX_NAME_BYTES: usize = 1024;

/// What lies deeper in a name's brackets is not kept apart.
const MAX_DEPTH: usize = 16;

/// A name that is repeated has an array of its values. Other text that is labelled as a form, such
/// as XML, gives `None`, since its secrets would be shown as parts of names.
pub fn fields(bytes: &[u8]) -> Option<Object> {
    let (mut fields, mut lists) = (Object::new(), Lists::default());
    for pair in bytes.split(|byte| *byte == b'&').filter(|pair| !pair.is_empty()) {
        let mut parts = pair.splitn(2, |byte| *byte == b'=').map(decoded);
        let name = String::from_utf8(parts.next()?).ok()?;
        if name.contains(['<', '{', '\n']) || name.len() > MAX_NAME_BYTES {
            return None;
        }
        // A value in another encoding than UTF-8 keeps its bytes, so that two of them stay apart.
        let value = String::from_utf8(parts.next().unwrap_or_default())
            .unwrap_or_else(|other| other.as_bytes().escape_ascii().to_string());
        match fields.entry(lists.numbered(&name)).or_insert(Value::Null) {
            free @ Value::Null => *free = value.into(),
            Value::Array(values) => values.push(value.into()),
            first => *first = vec![first.take(), value.into()].into(),
        }
    }
    Some(fields)
}

/// The fields as the objects and lists that their names describe, as `items[0][price]` does.
pub fn nested(fields: &Object) -> Value {
    let mut nested = Value::Object(Object::new());
    for (name, value) in fields {
        let names = name.trim_start_matches('?').split('[').map(|part| part.trim_end_matches(']'));
        let place = names.take(MAX_DEPTH).filter(|name| !name.is_empty()).fold(&mut nested, inner);
        // A field with no name has no place.
        if place.is_null() {
            let is_one_item = name.ends_with("[]") && !value.is_array();
            *place = if is_one_item { vec![value.clone()].into() } else { value.clone() };
        }
    }
    nested
}

/// The place of a field, or of a list's next item. It is made if it is not there.
fn inner<'a>(outer: &'a mut Value, name: &str) -> &'a mut Value {
    if outer.is_null() && name == "0" {
        *outer = Value::Array(Vec::new());
    }
    let length = outer.as_array().map(Vec::len);
    if let Some(index) = name.parse().ok().filter(|index| Some(*index) <= length) {
        if let Value::Array(items) = outer {
            items.resize(items.len().max(index + 1), Value::Null);
        }
        return &mut outer[index];
    }
    if !outer.is_object() {
        *outer = Value::Object(Object::new());
    }
    &mut outer[name]
}

/// The text with `value` for the field `name`, and every other byte as it was.
pub fn with_field(text: &str, name: &str, value: &str) -> String {
    let pairs = text.split('&').map(|pair| match pair.split_once('=') {
        Some((own, _)) if decoded(own.as_bytes()) == name.as_bytes() => format!("{own}={value}"),
        _ => pair.to_owned(),
    });
    Vec::from_iter(pairs).join("&")
}

/// `items[0][price]` as its form may have spelt it: `items[][price]`.
pub fn unnumbered(name: &str) -> String {
    let is_index = |part: &str| part.strip_suffix(']').is_some_and(|n| n.parse::<u32>().is_ok());
    Vec::from_iter(name.split('[').map(|part| if is_index(part) { "]" } else { part })).join("[")
}

fn decoded(bytes: &[u8]) -> Vec<u8> {
    let spaced = Vec::from_iter(bytes.iter().map(|&byte| if byte == b'+' { b' ' } else { byte }));
    percent_decode(&spaced).collect()
}

/// For each list of objects, the number of its last item and the fields which that item has.
#[derive(Default)]
struct Lists(HashMap<String, (usize, HashSet<String>)>);

impl Lists {
    /// Makes `items[0][price]` of `items[][price]`. As in Rails, a field starts a new item if the
    /// last item has that field already.
    fn numbered(&mut self, mut name: &str) -> String {
        let mut numbered = String::new();
        while let Some((list, field)) = name.split_once("[]").filter(|(_, rest)| !rest.is_empty()) {
            numbered += list;
            let (item, fields) = self.0.entry(numbered.clone()).or_default();
            if !field.contains("[]") && !fields.insert(field.to_owned()) {
                *item += 1;
                *fields = [field.to_owned()].into();
            }
            numbered += &format!("[{item}]");
            name = field;
        }
        numbered + name
    }
}
