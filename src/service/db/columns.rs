//! How ids, times, currencies and words are stored in a column.

use rusqlite::types::{FromSql, FromSqlResult, ToSql, ToSqlOutput, ValueRef};

use crate::value::id::*;
use crate::value::{Amount, Currency, Day, Name, Timestamp};

/// Each type is stored as its one field is.
macro_rules! stored_as_field {
    ($($name:ident),*) => {$(
        impl ToSql for $name {
            fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
                self.0.to_sql()
            }
        }

        impl FromSql for $name {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                FromSql::column_result(value).map(Self)
            }
        }
    )*};
}

stored_as_field!(AgentId, AttemptId, AuthorizationId, CredentialId, EntryId, EventId, OrderId);
stored_as_field!(OrganizationId, QuoteId, RequestId, SignalId, TransactionId, WebhookId);
stored_as_field!(Amount, Currency, Day, Name, Timestamp);

/// Each [`choice!`](crate::value::choice) is stored as its word.
macro_rules! stored_as_word {
    ($($name:ident),*) => {$(
        impl rusqlite::ToSql for $name {
            fn to_sql(&self) -> rusqlite::Result<rusqlite::types::ToSqlOutput<'_>> {
                Ok(self.word().into())
            }
        }

        impl rusqlite::types::FromSql for $name {
            fn column_result(
                value: rusqlite::types::ValueRef<'_>,
            ) -> rusqlite::types::FromSqlResult<Self> {
                Self::from_word(value.as_str()?).ok_or(rusqlite::types::FromSqlError::InvalidType)
            }
        }
    )*};
}

pub(crate) use stored_as_word;
