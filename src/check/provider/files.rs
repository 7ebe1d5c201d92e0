//! The provider files that are compiled in. Each is named after its dialect.

use std::str::FromStr;

use include_dir::{Dir, File, include_dir};

use crate::value::{read_from_text, schema};

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/check/provider/files");

/// The name of one of those files, such as `stripe`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, derive_more::Display)]
pub struct Dialect(&'static str);

read_from_text!(Dialect);
schema!(Dialect as "DialectName", String, enum_values(Some(Dialect::all().map(Dialect::name))));

impl Dialect {
    /// The default, on which every other file builds.
    pub const IETF: Self = Self("ietf");

    /// In the order of the alphabet.
    pub fn all() -> impl Iterator<Item = Self> {
        FILES.files().filter_map(|file| Some(Self(file.path().file_stem()?.to_str()?)))
    }

    pub fn name(self) -> &'static str {
        self.0
    }

    pub fn text(self) -> &'static str {
        let file = FILES.get_file(format!("{self}.toml"));
        file.and_then(File::contents_utf8).expect("each dialect is a file of text")
    }
}

impl FromStr for Dialect {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::all().find(|dialect| dialect.0 == text).ok_or_else(|| {
            let names = Self::all().map(|dialect| format!(" `{dialect}`"));
            format!("must be one of{}", String::from_iter(names))
        })
    }
}
