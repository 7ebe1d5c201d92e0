//! The tables that hold an organization's rows, and a walk through all such rows, for work that
//! needs to know nothing of what they mean.

use std::ops::ControlFlow;
use std::sync::Arc;

use rusqlite::params_from_iter;
use rusqlite::types::Value;

use super::Tx;
use crate::service::Result;
use crate::value::OrganizationId;

/// Who may spend, and by which rules. Here and below, a table stands after those that it refers to.
pub const RULES: [&str; 6] =
    ["agents", "policies", "credentials", "grants", "services", "webhooks"];

/// What has happened under those rules.
pub const ACTIVITY: [&str; 22] = [
    "quotes",
    "orders",
    "authorizations",
    "budget_authorizations",
    "outcomes",
    "transactions",
    "answers",
    "entries",
    "ledgers",
    "reservations",
    "thresholds",
    "signals",
    "parts",
    "part_sums",
    "denials",
    "revocations",
    "events",
    "idempotency_keys",
    "webhook_attempts",
    "webhook_retries",
    "indexed_authorizations",
    "indexed_events",
];

// A stretch ends at the first of these.
const ROWS_PER_STRETCH: usize = 400;
const BYTES_PER_STRETCH: usize = 1 << 20;
const ROWS_LOOKED_AT: usize = 10_000;

/// Deletes an organization's rows from these tables, however long that takes.
pub fn empty(tx: &Tx, tables: &[&str], organization: OrganizationId) -> Result<()> {
    tables.iter().rev().try_for_each(|table| {
        tx.run(&format!("DELETE FROM {table} WHERE organization_id = ?"), [organization]).map(drop)
    })
}

struct Table {
    name: &'static str,
    /// The columns of its primary key.
    key: Vec<String>,
    /// All of its columns, those of the key first.
    columns: Vec<String>,
}

impl Table {
    fn read(tx: &Tx, name: &'static str) -> Result<Self> {
        let names = |condition| {
            let sql =
                format!("SELECT name FROM pragma_table_info(?) WHERE {condition} ORDER BY pk");
            tx.values::<String>(&sql, [name])
        };
        // A table with no declared key has its unique column first.
        let (mut key, mut others) = (names("pk > 0")?, names("pk = 0")?);
        if key.is_empty() {
            key.push(others.remove(0));
        }
        Ok(Self { name, columns: [key.clone(), others].concat(), key })
    }
}

fn placeholders(columns: &[String]) -> String {
    vec!["?"; columns.len()].join(", ")
}

/// Some rows of one table.
pub struct Stretch {
    table: Arc<Table>,
    rows: Vec<Vec<Value>>,
}

impl Stretch {
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn insert(&self, tx: &Tx) -> Result<()> {
        let Table { name, columns, .. } = &*self.table;
        let (names, values) = (columns.join(", "), placeholders(columns));
        let sql = format!("INSERT INTO {name} ({names}) VALUES ({values})");
        self.rows.iter().try_for_each(|row| tx.run(&sql, params_from_iter(row)).map(drop))
    }

    pub fn delete(&self, tx: &Tx) -> Result<()> {
        let Table { name, key, .. } = &*self.table;
        let sql =
            format!("DELETE FROM {name} WHERE ({}) = ({})", key.join(", "), placeholders(key));
        let delete = |row: &Vec<Value>| tx.run(&sql, params_from_iter(&row[..key.len()])).map(drop);
        self.rows.iter().try_for_each(delete)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    /// Each row comes after those that it refers to.
    ForInserting,
    ForDeleting,
}

/// Goes through each table by its key, since not every table has an index by organization.
pub struct Walk {
    organization: OrganizationId,
    order: Order,
    /// The last is the one that is being read.
    tables: Vec<Arc<Table>>,
    /// The key of the last row that was looked at there.
    passed: Vec<Value>,
}

impl Walk {
    pub fn start(tx: &Tx, organization: OrganizationId, order: Order) -> Result<Self> {
        let read = |name| Table::read(tx, name).map(Arc::new);
        let mut tables = RULES.into_iter().chain(ACTIVITY).map(read).collect::<Result<Vec<_>>>()?;
        if order == Order::ForInserting {
            tables.reverse();
        }
        Ok(Self { organization, order, tables, passed: Vec::new() })
    }

    /// `None` at the end. Each call may be in another transaction.
    pub fn next(&mut self, tx: &Tx) -> Result<Option<Stretch>> {
        let Some(table) = self.tables.last().cloned() else { return Ok(None) };
        let (sql, passed) = (self.query(&table), std::mem::take(&mut self.passed));
        let (mut rows, mut bytes, mut looked_at) = (Vec::new(), 0, 0);
        tx.each(&sql, params_from_iter(passed), |row| {
            let values = |columns: &[String]| -> rusqlite::Result<Vec<Value>> {
                (0..columns.len()).map(|n| row.get(n)).collect()
            };
            if row.get::<_, OrganizationId>(table.columns.len())? == self.organization {
                let own = values(&table.columns)?;
                bytes += own.iter().map(length).sum::<usize>();
                rows.push(own);
            }
            looked_at += 1;
            if rows.len() < ROWS_PER_STRETCH
                && bytes < BYTES_PER_STRETCH
                && looked_at < ROWS_LOOKED_AT
            {
                return Ok(ControlFlow::Continue(()));
            }
            self.passed = values(&table.key)?;
            Ok(ControlFlow::Break(()))
        })?;
        if self.passed.is_empty() {
            self.tables.pop();
        }
        Ok(Some(Stretch { table, rows }))
    }

    fn query(&self, Table { name, key, columns }: &Table) -> String {
        let (beyond, direction) = match self.order {
            Order::ForInserting => (">", "ASC"),
            Order::ForDeleting => ("<", "DESC"),
        };
        let condition = match self.passed.is_empty() {
            true => "true".to_owned(),
            false => format!("({}) {beyond} ({})", key.join(", "), placeholders(key)),
        };
        let order = Vec::from_iter(key.iter().map(|column| format!("{column} {direction}")));
        let (columns, order) = (columns.join(", "), order.join(", "));
        format!("SELECT {columns}, organization_id FROM {name} WHERE {condition} ORDER BY {order}")
    }
}

fn length(value: &Value) -> usize {
    match value {
        Value::Text(text) => text.len(),
        Value::Blob(bytes) => bytes.len(),
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_table_is_overlooked_and_each_stands_after_those_that_it_refers_to() {
        let of_the_server =
            ["installation", "earlier_signing_keys", "cluster", "probe", "organizations"];
        let known = [&of_the_server[..], &RULES, &ACTIVITY].concat();
        let place = |text: &str| {
            let name = text.split(|c: char| !c.is_alphabetic() && c != '_').next();
            known.iter().position(|known| Some(*known) == name).expect(text)
        };
        let tables =
            Vec::from_iter(include_str!("../../../schema.sql").split("CREATE TABLE ").skip(1));
        assert_eq!(tables.len(), known.len());
        for table in tables {
            assert!(
                table.split("REFERENCES ").all(|other| place(other) <= place(table)),
                "{table}"
            );
        }
    }
}
