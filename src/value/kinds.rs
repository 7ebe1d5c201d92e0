//! Macros that define a checked value once for JSON and OpenAPI.

use std::fmt::Display;
use std::str::FromStr;

use serde::de::{Deserializer, Error};
use serde_json::Value;

/// Reads any JSON value and keeps it if `check` does. The refusal says what is `expected` and
/// does not repeat the value, which may be huge or secret.
pub fn read<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    expected: impl Display,
    check: impl FnOnce(Value) -> Option<T>,
) -> Result<T, D::Error> {
    check(super::json::any(deserializer)?)
        .ok_or_else(|| D::Error::custom(format_args!("must be {expected}")))
}

/// Reads a text, or a list of texts, as a list.
pub fn one_or_more<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
    from: D,
) -> Result<Vec<T>, D::Error> {
    let texts: Vec<String> = read(from, "a text, or a list of texts", |value| match value {
        Value::String(text) => Some(vec![text]),
        list => serde_json::from_value(list).ok(),
    })?;
    texts.iter().map(|text| text.parse().map_err(D::Error::custom)).collect()
}

/// Makes a type deserialize through [`read`].
macro_rules! read_as {
    ($name:ty, $expected:expr, $check:expr) => {
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                $crate::value::read(from, $expected, $check)
            }
        }
    };
}

/// Makes each type deserialize from a string, with the type's own message for a wrong one.
macro_rules! read_from_text {
    ($($name:ty),*) => {$(
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                let text = <String as serde::Deserialize>::deserialize(from)?;
                text.parse().map_err(serde::de::Error::custom)
            }
        }
    )*};
}

/// Makes each type serialize as the text that it displays.
macro_rules! written_as_text {
    ($($name:ty),*) => {$(
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.collect_str(self)
            }
        }
    )*};
}

/// Gives a type its schema: a JSON type, then calls to utoipa's `ObjectBuilder`.
macro_rules! schema {
    ($name:ty $(as $released:literal)?, $json_type:ident $(, $method:ident($argument:expr))*) => {
        impl utoipa::PartialSchema for $name {
            fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
                utoipa::openapi::ObjectBuilder::new()
                    .schema_type(utoipa::openapi::Type::$json_type)
                    $(.$method($argument))*
                    .into()
            }
        }

        impl utoipa::ToSchema for $name {
            $(fn name() -> std::borrow::Cow<'static, str> {
                $released.into()
            })?
        }
    };
}

/// An enum that is one of a few fixed words. `as "Name"` keeps the name under which its schema was
/// released, since generated clients name a type after it. With `, method: Type`, each word is
/// followed by `=> value`, which that method gives.
macro_rules! choice {
    (
        $(#[$meta:meta])* $name:ident, $method:ident: $type:ty {
            $($(#[$about:meta])* $variant:ident = $word:literal => $value:expr,)+
        }
    ) => {
        $crate::value::choice! { $(#[$meta])* $name { $($(#[$about])* $variant = $word,)+ } }

        impl $name {
            pub(crate) fn $method(self) -> $type {
                match self { $(Self::$variant => $value),+ }
            }
        }
    };
    (
        $(#[$meta:meta])* $name:ident $(as $released:literal)? {
            $($(#[$about:meta])* $variant:ident = $word:literal,)+
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum $name { $($(#[$about])* $variant),+ }

        impl $name {
            pub(crate) const ALL: &[Self] = &[$(Self::$variant),+];

            pub(crate) fn word(self) -> &'static str {
                match self { $(Self::$variant => $word),+ }
            }

            pub(crate) fn from_word(word: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|choice| choice.word() == word)
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.word())
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.serialize_str(self.word())
            }
        }

        $crate::value::read_as!($name, concat!("one of" $(, " `", $word, "`")+), |value| {
            Self::from_word(value.as_str()?)
        });

        $crate::value::schema!($name $(as $released)?, String, enum_values(Some([$($word),+])));
    };
}

/// An integer within bounds.
macro_rules! whole_number {
    ($(#[doc = $about:literal])? $name:ident, $least:expr, $most:expr) => {
        $(#[doc = $about])?
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
        pub struct $name(pub i64);

        $crate::value::read_as!(
            $name,
            format_args!("a whole number from {} to {}", $least, $most),
            |value| value.as_i64().filter(|n| ($least..=$most).contains(n)).map(Self)
        );

        $crate::value::schema!($name, Integer, minimum(Some($least)), maximum(Some($most)) $(, description(Some($about.trim())))?);
    };
}

pub(crate) use {choice, read_as, read_from_text, schema, whole_number, written_as_text};
