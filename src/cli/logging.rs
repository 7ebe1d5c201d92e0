//! The log on stderr: a line a request, as text or as JSON.

use std::io::{self, Write};

use env_logger::fmt::Formatter;
use log::kv::{self, Key, VisitSource};
use log::{LevelFilter, Record};
use serde_json::{Value, json};

use crate::value::{Object, Timestamp};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// `RUST_LOG` overrides the level. Libraries stay silent unless it names them: they would report
/// each fault that the sandbox injects as an error.
pub fn start(format: Format, quiet: bool) {
    let level = if quiet { LevelFilter::Warn } else { LevelFilter::Info };
    env_logger::Builder::from_env(
        env_logger::Env::new().default_filter_or(format!("semel={level}")),
    )
    .format(move |out, record| match format {
        Format::Text => as_text(out, record),
        Format::Json => as_json(out, record),
    })
    .init();
}

fn as_text(out: &mut Formatter, record: &Record) -> io::Result<()> {
    let message = record.args().to_string().replace(char::is_control, " ");
    write!(out, "{} {:5} {message}", Timestamp::wall(), record.level())?;
    for (name, value) in fields(record) {
        match value {
            Value::String(text) => write!(out, " {name}={}", text.escape_debug())?,
            number => write!(out, " {name}={number}")?,
        }
    }
    writeln!(out)
}

fn as_json(out: &mut Formatter, record: &Record) -> io::Result<()> {
    let mut line = Object::from_iter([
        ("time".to_owned(), json!(Timestamp::wall())),
        ("level".to_owned(), json!(record.level().as_str().to_lowercase())),
        ("message".to_owned(), json!(record.args().to_string())),
    ]);
    line.extend(fields(record));
    writeln!(out, "{}", Value::Object(line))
}

/// The record's fields, without the empty ones.
fn fields(record: &Record) -> Vec<(String, Value)> {
    struct Fields(Vec<(String, Value)>);

    impl VisitSource<'_> for Fields {
        fn visit_pair(&mut self, name: Key, value: kv::Value) -> Result<(), kv::Error> {
            let number = value.to_u64().map(Value::from).or(value.to_f64().map(Value::from));
            let value = number.unwrap_or_else(|| value.to_string().into());
            self.0.extend((value != "").then(|| (name.to_string(), value)));
            Ok(())
        }
    }

    let mut fields = Fields(Vec::new());
    // The visitor never fails.
    let _ = record.key_values().visit(&mut fields);
    fields.0
}
