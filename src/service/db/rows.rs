//! Reading and writing one row. As in a struct's literal, a column's name alone stands for the
//! field or the variable of that name. The SQL is put together at compile time.

/// A struct whose fields before the `;` are read from the columns of the same names.
macro_rules! from_row {
    ($row:ident, $name:ident { $($column:ident),+ $(; $($others:tt)+)? }) => {
        $name { $($column: $row.get(stringify!($column))?,)+ $($($others)+)? }
    };
}

/// Its first column must be written with its value.
macro_rules! insert {
    ($tx:expr, $table:literal, $first:ident: $key:expr, $($column:ident $(: $value:expr)?),+) => {
        $tx.run(
            concat!(
                "INSERT INTO ", $table, " (", stringify!($first $(, $column)+), ") VALUES (?",
                $($crate::service::db::column_part!(placeholder $column),)+ ")"
            ),
            rusqlite::params![$key, $($crate::service::db::column_part!($column $(: $value)?)),+],
        )
        .map(drop)
    };
}

/// The first column finds the row, and the others are set.
macro_rules! update {
    ($tx:expr, $table:literal, $first:ident: $key:expr, $($column:ident $(: $value:expr)?),+) => {
        $tx.run(
            concat!(
                "UPDATE ", $table, " SET ", stringify!($($column = ?),+),
                " WHERE ", stringify!($first = ?)
            ),
            rusqlite::params![$($crate::service::db::column_part!($column $(: $value)?),)+ $key],
        )
        .map(drop)
    };
}

/// One column's placeholder in the SQL, or its value.
macro_rules! column_part {
    (placeholder $column:ident) => {
        ", ?"
    };
    ($column:ident) => {
        $column
    };
    ($column:ident: $value:expr) => {
        $value
    };
}

pub(crate) use {column_part, from_row, insert, update};
