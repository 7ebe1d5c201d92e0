//! A report as a spreadsheet opens it: amounts as numbers, and everyone's text as text.

use csv::{QuoteStyle, Terminator, WriterBuilder};
use serde_json::json;

use super::{Entry, Group};
use crate::service::{Code, Result};
use crate::value::text::{fold, one_line};

/// Without it, spreadsheets read the file in the machine's own legacy encoding.
const BYTE_ORDER_MARK: &str = "\u{feff}";

/// A column's heading, and how a row gives its cell.
type Column<T> = (&'static str, fn(&T) -> String);

pub trait Table: Sized + 'static {
    const COLUMNS: &[Column<Self>];
}

impl Table for Entry {
    const COLUMNS: &[Column<Self>] = &[
        ("day", |entry| entry.day.to_string()),
        ("kind", |entry| entry.kind.to_string()),
        ("amount", |entry| entry.currency.major_units(entry.amount_minor.into())),
        ("currency", |entry| entry.currency.to_string()),
        ("agent_name", |entry| text([&entry.agent_name])),
        ("merchant", |entry| text(&entry.merchant)),
        ("purpose", |entry| text(&entry.purpose)),
        ("budgets", |entry| text(entry.budgets.iter().map(|budget| &budget.name))),
        ("approvers", |entry| text(&entry.approvers)),
        ("reference", |entry| text(&entry.reference)),
        ("note", |entry| text(&entry.note)),
        ("bound_on", |entry| entry.bound_on.to_string()),
        ("at", |entry| entry.at.to_string()),
        ("entry_id", |entry| entry.entry_id.to_string()),
        ("authorization_id", |entry| entry.authorization_id.to_string()),
        ("agent_id", |entry| entry.agent_id.to_string()),
        ("budget_ids", |entry| {
            Vec::from_iter(entry.budgets.iter().map(|budget| budget.id.to_string())).join("; ")
        }),
        ("attributes", |entry| text(&entry.attributes.as_ref().map(|all| json!(all).to_string()))),
    ];
}

impl Table for Group {
    const COLUMNS: &[Column<Self>] = &[
        ("key", |group| group.label(&group.key)),
        ("name", |group| group.label(&group.name)),
        ("amount", |group| group.currency.major_units(group.amount_minor)),
        ("currency", |group| group.currency.to_string()),
        ("entries", |group| group.entries.to_string()),
    ];
}

impl Group {
    /// A day is meant to be read as a date.
    fn label(&self, label: &Option<String>) -> String {
        if self.is_day { label.clone().unwrap_or_default() } else { text(label) }
    }
}

/// The start of a file.
pub fn head<T: Table>() -> Vec<u8> {
    let headings = Vec::from_iter(T::COLUMNS.iter().map(|(heading, _)| *heading));
    format!("{BYTE_ORDER_MARK}{}\r\n", headings.join(",")).into()
}

pub fn rows<T: Table>(rows: &[T]) -> Result<Vec<u8>> {
    // All text is quoted, since some spreadsheets also part cells at a semicolon.
    let mut writer = (WriterBuilder::new().quote_style(QuoteStyle::NonNumeric))
        .terminator(Terminator::CRLF)
        .from_writer(Vec::new());
    for row in rows {
        let cells = T::COLUMNS.iter().map(|(_, cell)| cell(row));
        writer.write_record(cells).map_err(|error| Code::Internal.caused_by(error))?;
    }
    writer.into_inner().map_err(|error| Code::Internal.caused_by(error))
}

/// People's text as one cell. An apostrophe goes before what a spreadsheet would run as a formula,
/// or would turn into a number or a date. One that was there already gets another, so a program
/// can always take the first one off.
fn text<'a>(parts: impl IntoIterator<Item = &'a String>) -> String {
    let cell = Vec::from_iter(parts.into_iter().map(|part| one_line(part))).join("; ");
    // A spreadsheet reads a full-width sign as the usual one, and may skip what cannot be seen.
    let folded = fold(&cell);
    let plain = || folded.chars();
    let starts_a_formula = plain().next().is_some_and(|first| "=+-@'".contains(first));
    let reads_as_a_number =
        || plain().all(|c| !c.is_alphabetic() || c == 'e') && plain().any(|c| c.is_ascii_digit());
    if starts_a_formula || reads_as_a_number() { format!("'{cell}") } else { cell }
}
