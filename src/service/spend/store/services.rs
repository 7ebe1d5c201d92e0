//! Services: a merchant and a price under one id.

use rusqlite::Row;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::service::db::from_row;
use crate::service::{Code, Error, Page, Result, Scope};
use crate::value::{Amount, Name, id, text};

#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Service {
    /// Letters, digits, `_` and `-`.
    pub service_id: Name,
    pub merchant: Name,
    pub amount_minor: Amount,
}

impl Service {
    pub fn check(&self) -> Result<()> {
        let fits_a_path = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        if self.service_id.is_empty() || !self.service_id.chars().all(fits_a_path) {
            return Err(Error::invalid("service_id", "must be made of letters, digits, _ and -"));
        }
        if text::is_blank(&self.merchant) {
            return Err(Error::invalid("merchant", "must not be blank"));
        }
        Ok(())
    }
}

fn read(row: &Row) -> Result<Service> {
    Ok(from_row!(row, Service { service_id, merchant, amount_minor }))
}

/// Gives the new row's id.
pub fn insert(scope: &Scope, service: &Service) -> Result<i64> {
    let id = id::next();
    let inserted = scope.run(
        "INSERT INTO services (id, organization_id, service_id, merchant, amount_minor)
         VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
        (id, scope.org, &service.service_id, &service.merchant, service.amount_minor),
    )?;
    if inserted == 0 { Err(Code::ServiceExists.into()) } else { Ok(id) }
}

/// Gives its row's id.
pub fn update(scope: &Scope, service: &Service) -> Result<i64> {
    scope.value(
        "UPDATE services SET merchant = ?, amount_minor = ?
         WHERE organization_id = ? AND service_id = ? RETURNING id",
        (&service.merchant, service.amount_minor, scope.org, &service.service_id),
    )
}

pub fn find(scope: &Scope, service_id: &str) -> Result<Service> {
    let found = scope.first(
        "SELECT service_id, merchant, amount_minor FROM services
         WHERE organization_id = ? AND service_id = ?",
        (scope.org, service_id),
        read,
    )?;
    found.ok_or_else(|| Error::not_found("service"))
}

pub fn list(scope: &Scope, after: Option<&str>, limit: usize) -> Result<Page> {
    scope.page(
        "SELECT service_id, merchant, amount_minor FROM services
         WHERE organization_id = ?1 AND id < iif(?2 IS NULL, ?3,
               (SELECT id FROM services WHERE organization_id = ?1 AND service_id = ?2))
         ORDER BY id DESC",
        (scope.org, after, i64::MAX),
        limit,
        read,
    )
}
