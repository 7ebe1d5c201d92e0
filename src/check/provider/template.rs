//! Texts and JSON in which `{{expression}}` stands for a value.

use std::iter::repeat_n;
use std::str::FromStr;

use serde_json::Value;

use super::expression::{Expression, Scope};
use crate::value::{Object, read_from_text};

read_from_text!(Text, Json);

#[derive(Clone)]
pub struct Text {
    /// What stands before the first expression.
    pub start: String,
    /// Each expression, with the text that follows it.
    rest: Vec<(Expression, String)>,
}

impl Text {
    pub fn fill(&self, scope: &Scope) -> String {
        self.fill_with(scope, |value| value)
    }

    /// `escape` is applied to each value.
    pub fn fill_with(&self, scope: &Scope, escape: impl Fn(String) -> String) -> String {
        let filled = self.rest.iter().flat_map(|(expression, after)| {
            [escape(expression.text(scope).unwrap_or_default()), after.clone()]
        });
        filled.fold(self.start.clone(), |text, next| text + &next)
    }

    pub fn roots(&self) -> Vec<&str> {
        self.rest.iter().flat_map(|(expression, _)| expression.roots()).collect()
    }

    /// Its expression, if it is nothing but one.
    fn alone(&self) -> Option<&Expression> {
        match &self.rest[..] {
            [(expression, after)] if self.start.is_empty() && after.is_empty() => Some(expression),
            _ => None,
        }
    }
}

impl FromStr for Text {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut parts = text.split("{{");
        let start = parts.next().unwrap_or_default().to_owned();
        let rest = parts.map(|part| {
            let (expression, after) = part.split_once("}}").ok_or("has a {{ with no }}")?;
            Ok((expression.parse()?, after.to_owned()))
        });
        Ok(Self { start, rest: rest.collect::<Result<_, String>>()? })
    }
}

/// A string that is nothing but one expression becomes its value, of whatever type, and is left out
/// if there is none. A field named `*` stands for all the fields of its value. In a list, an
/// object with the field `*each` stands there once for each item of that field's value.
#[derive(Clone)]
pub enum Json {
    Plain(Value),
    Text(Text),
    List(Vec<Json>),
    Object(Vec<(Text, Json)>),
}

impl Json {
    pub fn fill(&self, scope: &Scope) -> Option<Value> {
        Some(match self {
            Self::Plain(value) => value.clone(),
            Self::Text(text) => match text.alone() {
                Some(expression) => expression.value(scope)?,
                None => text.fill(scope).into(),
            },
            Self::List(items) => {
                let copies = items.iter().flat_map(|item| repeat_n(item, item.copies(scope)));
                copies.filter_map(|item| item.fill(scope)).collect()
            }
            Self::Object(fields) => {
                let mut filled = Object::new();
                for (name, value) in fields {
                    match (name.fill(scope), value.fill(scope)) {
                        (name, Some(Value::Object(all))) if name == "*" => filled.extend(all),
                        (name, Some(value)) if !name.starts_with('*') => {
                            drop(filled.insert(name, value))
                        }
                        _ => {}
                    }
                }
                filled.into()
            }
        })
    }

    /// How often it stands in a list.
    fn copies(&self, scope: &Scope) -> usize {
        let Self::Object(fields) = self else { return 1 };
        let Some((_, list)) = fields.iter().find(|(name, _)| name.start == "*each") else {
            return 1;
        };
        list.fill(scope).and_then(|list| Some(list.as_array()?.len())).unwrap_or_default()
    }

    pub fn roots(&self) -> Vec<&str> {
        match self {
            Self::Plain(_) => Vec::new(),
            Self::Text(text) => text.roots(),
            Self::List(items) => items.iter().flat_map(Self::roots).collect(),
            Self::Object(fields) => fields
                .iter()
                .flat_map(|(name, value)| [name.roots(), value.roots()])
                .flatten()
                .collect(),
        }
    }

    fn of(value: Value) -> Result<Self, String> {
        Ok(match value {
            Value::String(text) => Self::Text(text.parse()?),
            Value::Array(items) => {
                Self::List(items.into_iter().map(Self::of).collect::<Result<_, _>>()?)
            }
            Value::Object(fields) => {
                let field = |(name, value): (String, _)| Ok((name.parse()?, Self::of(value)?));
                Self::Object(fields.into_iter().map(field).collect::<Result<_, String>>()?)
            }
            plain => Self::Plain(plain),
        })
    }
}

impl FromStr for Json {
    type Err = String;

    /// One expression alone needs no quotes.
    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim() {
            alone if alone.starts_with("{{") => alone.parse().map(Self::Text),
            _ => Self::of(
                text.parse().map_err(|error| format!("must be JSON: {error} of its text"))?,
            ),
        }
    }
}
