//! Marks a file as semel's and brings an older one up to date.

use rusqlite::Connection;

use super::FileError;

/// `seml` in ASCII.
const APPLICATION_ID: i32 = 0x7365_6d6c;

pub(super) struct Schema {
    current: &'static str,
    /// Step `n` takes a file from version `n + 1` to `n + 2`. A released step is never edited.
    steps: &'static [&'static str],
}

pub(super) const SCHEMA: Schema = Schema {
    current: include_str!("../../../schema.sql"),
    steps: &[include_str!("migrate/to_format_2.sql"), include_str!("migrate/to_format_3.sql")],
};

/// The format of the files that this semel writes.
pub fn current_format() -> u32 {
    SCHEMA.version()
}

impl Schema {
    pub fn version(&self) -> u32 {
        self.steps.len() as u32 + 1
    }

    pub fn create(&self, connection: &Connection) -> rusqlite::Result<()> {
        connection.execute_batch(self.current)?;
        connection.pragma_update(None, "application_id", APPLICATION_ID)?;
        connection.pragma_update(None, "user_version", self.version())
    }

    /// The file's version, if this build can open it. Writes nothing.
    pub fn recognize(&self, connection: &Connection) -> Result<u32, FileError> {
        let mark = |name| connection.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
        let (application, found) = (mark("application_id")?, mark("user_version")?);
        match u32::try_from(found) {
            Ok(found @ 1..) if application == APPLICATION_ID && found <= self.version() => {
                Ok(found)
            }
            Ok(found @ 1..) if application == APPLICATION_ID => {
                Err(FileError::Newer { found, known: self.version() })
            }
            _ => Err(FileError::Foreign),
        }
    }

    /// Runs every missing step in one transaction: the file ends up current or untouched.
    pub fn upgrade(&self, connection: &mut Connection) -> Result<(), FileError> {
        let missing = &self.steps[self.recognize(connection)? as usize - 1..];
        if !missing.is_empty() {
            super::search::define_fold(connection)?;
            let transaction = connection.transaction()?;
            missing.iter().try_for_each(|step| transaction.execute_batch(step))?;
            transaction.pragma_update(None, "user_version", self.version())?;
            transaction.commit()?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: Schema = Schema { current: "CREATE TABLE t (a)", steps: &[] };
    const THIRD: Schema = Schema {
        current: "CREATE TABLE t (a, b, c)",
        steps: &["ALTER TABLE t ADD b DEFAULT 2", "ALTER TABLE t ADD c DEFAULT 3"],
    };

    fn first_version_file() -> (tempfile::TempDir, Connection) {
        let folder = tempfile::tempdir().unwrap();
        let connection = Connection::open(folder.path().join("db")).unwrap();
        FIRST.create(&connection).unwrap();
        connection.execute("INSERT INTO t VALUES (1)", []).unwrap();
        (folder, connection)
    }

    #[test]
    fn an_old_file_takes_each_step_once_and_keeps_its_rows() {
        let (_folder, mut connection) = first_version_file();
        THIRD.upgrade(&mut connection).unwrap();
        THIRD.upgrade(&mut connection).unwrap();
        let row = connection.query_row("SELECT a, b, c FROM t", [], |row| row.try_into());
        assert_eq!(row, Ok((1, 2, 3)));
        assert!(matches!(FIRST.upgrade(&mut connection), Err(FileError::Newer { found: 3, .. })));
    }

    #[test]
    fn a_failed_step_leaves_the_file_as_it_was() {
        let (_folder, mut connection) = first_version_file();
        let broken = Schema { current: "", steps: &["ALTER TABLE t ADD b", "NOT SQL"] };
        assert!(broken.upgrade(&mut connection).is_err());
        assert_eq!(FIRST.recognize(&connection).unwrap(), 1);
        assert!(connection.prepare("SELECT b FROM t").is_err());
    }
}
