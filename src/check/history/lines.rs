//! A history as JSON lines. The first line has all but the exchanges, and each other line has one.

use serde_json::{Value, json};

use super::History;
use crate::value::Secrets;

impl History {
    /// A value may have been found to be a secret only after it was recorded, so `secrets` are
    /// taken out once more.
    pub fn to_lines(&self, secrets: &Secrets) -> String {
        let exchanges = self.exchanges.iter().map(|exchange| json!(exchange));
        let lines = [json!(self)].into_iter().chain(exchanges).map(|mut line| {
            redact(&mut line, secrets);
            format!("{line}\n")
        });
        lines.collect()
    }

    #[cfg(test)]
    pub fn from_lines(text: &str) -> serde_json::Result<Self> {
        let mut lines = text.lines();
        let rest: Self = serde_json::from_str(lines.next().unwrap_or_default())?;
        Ok(Self { exchanges: lines.map(serde_json::from_str).collect::<Result<_, _>>()?, ..rest })
    }
}

fn redact(value: &mut Value, secrets: &Secrets) {
    match value {
        Value::String(text) => *text = secrets.redact_known(text),
        Value::Array(items) => items.iter_mut().for_each(|item| redact(item, secrets)),
        Value::Object(members) => members.values_mut().for_each(|member| redact(member, secrets)),
        _ => {}
    }
}
