//! Finds a request's idempotency key, and puts another in its place.

use hyper::header::{CONTENT_ENCODING, HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use super::body::Body;
use super::client::Outgoing;
use super::form;
use crate::check::history::KeyPlace;
use crate::value::text::words_of;
use crate::value::{Digest, Object, digest, fresh_key, json};

/// The endings of the names that hold nothing but a key, besides those that speak of idempotency.
const NAMES_OF_KEYS: &str =
    "requestid requestkey requesttoken clienttoken uniquetoken deduplicationid dedupeid dedupid";

/// The endings of the names under which APIs take a key that is data too.
const NAMES_OF_REFERENCES: &str = "senderbatchid customertransactionid";

const MAX_LOOKALIKES: usize = 8;

pub fn text_of(value: &HeaderValue) -> String {
    String::from_utf8_lossy(value.as_bytes()).into_owned()
}

/// The keys at that place. More than one is a mistake. A field that holds one is taken out.
pub fn take(
    place: &KeyPlace,
    headers: &HeaderMap,
    query: &mut Object,
    body: &mut Body,
) -> Vec<String> {
    match place {
        KeyPlace::Header(name) => headers.get_all(name).iter().map(text_of).collect(),
        KeyPlace::Field(name) if name.starts_with('?') => match query.shift_remove(name) {
            Some(Value::String(key)) => vec![key],
            several => several.and_then(|all| serde_json::from_value(all).ok()).unwrap_or_default(),
        },
        KeyPlace::Field(path) => Vec::from_iter(body.take_member(path)),
    }
}

/// The headers and fields whose names suggest that they hold a key.
pub fn lookalikes(headers: &HeaderMap, query: &Object, body: &Body) -> Vec<(KeyPlace, Digest)> {
    let mut found = Vec::new();
    let mut note = |name: &str, place: fn(String) -> KeyPlace, value: String| {
        let is_telling = has_a_keys_name(name) || ends_in(NAMES_OF_REFERENCES, name);
        if is_telling && !value.is_empty() && found.len() < MAX_LOOKALIKES {
            found.push((place(format!("{name:.255}")), digest(value)));
        }
    };
    for fields in body.value().into_iter().chain([query.clone().into()]) {
        json::leaves(&fields, |path, value| match value {
            Value::String(text) => note(path, KeyPlace::Field, text.clone()),
            Value::Number(number) => note(path, KeyPlace::Field, number.to_string()),
            _ => {}
        });
    }
    headers.iter().for_each(|(name, value)| note(name.as_str(), KeyPlace::Header, text_of(value)));
    found
}

fn has_a_keys_name(name: &str) -> bool {
    joined(name).contains("idempoten") || ends_in(NAMES_OF_KEYS, name)
}

fn ends_in(endings: &str, name: &str) -> bool {
    endings.split(' ').any(|ending| joined(name).ends_with(ending))
}

/// The last name of a path, as one word in lower case.
fn joined(path: &str) -> String {
    words_of(path.rsplit(['.', '[']).next().unwrap_or(path)).concat()
}

/// Puts a fresh key in the place of `key`. A field such as `authorization_id` is data too, and is
/// left as it is.
pub fn refresh(place: &KeyPlace, key: &str, body: &Body, outgoing: &mut Outgoing) {
    let fresh = fresh_key();
    match place {
        KeyPlace::Header(name) => {
            let name: HeaderName = name.parse().expect("the settings hold a header's name");
            let fresh = if key.starts_with('"') { format!("\"{fresh}\"") } else { fresh };
            let fresh = HeaderValue::try_from(fresh).expect("a UUID fits in a header");
            outgoing.replaced_key = outgoing.headers.insert(&name, fresh).map(|own| (name, own));
        }
        KeyPlace::Field(name) if !has_a_keys_name(name) && joined(name) != "key" => {}
        KeyPlace::Field(name) if name.starts_with('?') => {
            if let Some((path, query)) = outgoing.target.split_once('?') {
                outgoing.target = format!("{path}?{}", form::with_field(query, &name[1..], &fresh));
            }
        }
        KeyPlace::Field(path) => {
            if let Some(rewritten) = body.with_member(path, &fresh) {
                outgoing.headers.remove(CONTENT_ENCODING);
                outgoing.body = rewritten;
            }
        }
    }
}
