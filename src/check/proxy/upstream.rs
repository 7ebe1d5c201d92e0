//! What a user says of an upstream: where it is, its dialect, and where its keys are.

use std::net::IpAddr;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use hyper::Uri;
use hyper::header::HeaderName;
use serde::Deserialize;
use utoipa::ToSchema;

use super::dialect::{DIALECTS, Dialect, WRITE_METHODS};
use crate::check::Request;
use crate::check::history::{KeyPlace, fits};
use crate::value::{Name, schema, whole_number};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_URL_BYTES: usize = 2048;
const MAX_LISTED: usize = 100;

/// Reads a type from a string, with the type's own message for a wrong one.
macro_rules! from_text {
    ($($name:ty),*) => {$(
        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                String::deserialize(from)?.parse().map_err(serde::de::Error::custom)
            }
        }
    )*};
}

from_text!(Address, DialectName, RoutePattern, KeyHeader);
schema!(Address, String, max_length(Some(MAX_URL_BYTES)));
schema!(DialectName, String, enum_values(Some(DIALECTS.iter().map(|dialect| dialect.name))));
schema!(RoutePattern, String);
schema!(KeyHeader, String);
whole_number!(TimeoutSeconds, 1, 600);

/// An upstream in a config file or in `POST /_sandbox/upstreams`.
#[derive(Clone, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = NewUpstream)]
pub struct Settings {
    /// An http or https URL, or `stub` for an upstream that needs no server.
    #[schema(required = true, nullable = false)]
    pub url: Option<Address>,
    /// `ietf` by default.
    pub dialect: Option<DialectName>,
    /// The header that holds the key, if it is not `Idempotency-Key`.
    key_header: Option<KeyHeader>,
    /// The member of a JSON or form body that holds the key. A dot leads into a JSON object, and
    /// `?name` is a query parameter.
    key_member: Option<Name>,
    /// The only members of a body that are compared. All of them, by default.
    #[serde(default)]
    compare: Vec<Name>,
    /// Members that are not compared. `?name` is a query parameter.
    #[serde(default)]
    ignore: Vec<Name>,
    /// Routes that are safe to repeat, such as `POST /oauth/token`.
    #[serde(default)]
    pub repeatable: Vec<RoutePattern>,
    /// How long the upstream may take over a request: 10 by default.
    timeout_seconds: Option<TimeoutSeconds>,
}

/// A setting that is wrong, and what is wrong with it. The text follows the setting's name.
pub type Invalid = (&'static str, String);

impl Settings {
    /// `name` is what reports call the upstream; its URL by default. It makes no connection.
    pub fn settle(self, name: Option<&str>, allow_remote: bool) -> Result<Upstream, Invalid> {
        let address = self.url.ok_or(("url", "is required".to_owned()))?;
        if !allow_remote && !address.is_loopback() {
            let problem = "is not on loopback. Writes are repeated on purpose here, so any other \
                           upstream needs --allow-remote";
            return Err(("url", problem.to_owned()));
        }
        let dialect = self.dialect.map_or(DIALECTS[0], |DialectName(dialect)| dialect);
        let has_no_keys = format!("cannot go with the dialect {}, which has no keys", dialect.name);
        let key_place = match (self.key_header, self.key_member) {
            (Some(_), Some(_)) => return Err(("key_member", "cannot go with key_header".into())),
            (Some(_), _) if dialect.methods.is_empty() => return Err(("key_header", has_no_keys)),
            (_, Some(_)) if dialect.methods.is_empty() => return Err(("key_member", has_no_keys)),
            (Some(KeyHeader(name)), None) => Some(KeyPlace::Header(name.to_string())),
            (None, Some(Name(member))) => Some(KeyPlace::Field(member)),
            (None, None) => None,
        };
        let lists = [
            ("compare", self.compare.len()),
            ("ignore", self.ignore.len()),
            ("repeatable", self.repeatable.len()),
        ];
        if let Some((list, _)) = lists.into_iter().find(|(_, length)| *length > MAX_LISTED) {
            return Err((list, format!("can have {MAX_LISTED} items at most")));
        }
        let timeout = self.timeout_seconds.map(|seconds| Duration::from_secs(seconds.0 as u64));
        Ok(Upstream {
            name: name.map_or_else(|| address.to_string().into(), Arc::from),
            address,
            dialect,
            key_place,
            compare: self.compare,
            ignore: self.ignore,
            repeatable: self.repeatable,
            timeout: timeout.unwrap_or(DEFAULT_TIMEOUT),
        })
    }
}

#[derive(Clone)]
pub struct Upstream {
    pub name: Arc<str>,
    pub address: Address,
    pub dialect: &'static Dialect,
    /// `None` unless the user has named it.
    pub(super) key_place: Option<KeyPlace>,
    pub(super) compare: Vec<Name>,
    pub(super) ignore: Vec<Name>,
    pub(super) repeatable: Vec<RoutePattern>,
    pub(super) timeout: Duration,
}

#[derive(Clone)]
struct KeyHeader(HeaderName);

impl FromStr for KeyHeader {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.trim().parse().map(Self).or(Err("must be a header's name, such as PayPal-Request-Id"))
    }
}

#[derive(Clone, derive_more::Display)]
#[display("{}{}", self.origin().as_deref().unwrap_or("stub"), self.base_path())]
pub enum Address {
    /// Answers every write with 200 and a new `id`.
    Stub,
    Url(Uri),
}

impl Address {
    /// The scheme, the host and the port.
    pub fn origin(&self) -> Option<String> {
        let Self::Url(url) = self else { return None };
        Some(format!("{}://{}", url.scheme()?, url.authority()?))
    }

    pub(super) fn base_path(&self) -> &str {
        match self {
            Self::Stub => "",
            Self::Url(url) => url.path().trim_end_matches('/'),
        }
    }

    /// Judged from the URL alone. A name other than `localhost` could resolve to anything.
    pub fn is_loopback(&self) -> bool {
        let Self::Url(url) = self else { return true };
        let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
        host.eq_ignore_ascii_case("localhost")
            || host.parse::<IpAddr>().is_ok_and(|address| address.to_canonical().is_loopback())
    }
}

/// No message repeats the text, which may hold a password.
impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "must be `stub` or a URL such as http://127.0.0.1:12111";
        let text = text.trim();
        if text == "stub" {
            return Ok(Self::Stub);
        }
        let url = text.parse::<Uri>().ok().filter(|_| text.len() <= MAX_URL_BYTES);
        let url = url.filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
        let url = url.ok_or(EXPECTED)?;
        let authority = url.authority().map_or("", |authority| authority.as_str());
        let host = url.host().unwrap_or_default();
        if authority.contains('@') || text.contains(['?', '#']) {
            Err("must have no user, password, query or fragment")
        } else if host.is_empty() || (authority != host && url.port().is_none()) {
            Err(EXPECTED)
        } else {
            Ok(Self::Url(url))
        }
    }
}

#[derive(Clone, Copy)]
pub struct DialectName(pub &'static Dialect);

impl FromStr for DialectName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = DIALECTS.iter().find(|dialect| dialect.name == text);
        found.map(|dialect| Self(dialect)).ok_or_else(|| {
            let names = DIALECTS.iter().map(|dialect| format!(" `{}`", dialect.name));
            format!("must be one of{}", String::from_iter(names))
        })
    }
}

/// A method and a path, in which `*` or `{id}` stands for one segment.
#[derive(Clone, derive_more::Display)]
#[display("{method} {path}")]
pub struct RoutePattern {
    method: &'static str,
    path: String,
}

impl RoutePattern {
    pub(super) fn matches(&self, method: &str, path: &str) -> bool {
        self.method == method && fits(&self.path, path)
    }

    pub fn covers(&self, request: &Request) -> bool {
        self.method == request.method && request.fits(&self.path)
    }
}

impl FromStr for RoutePattern {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let read = || {
            let (method, path) = text.trim().split_once(' ')?;
            let method = WRITE_METHODS.iter().find(|m| m.eq_ignore_ascii_case(method))?;
            let path = path.trim_start().to_owned();
            (path.starts_with('/') && !path.contains(['?', ' '])).then_some(Self { method, path })
        };
        read().ok_or("must be a write's method and a path with no query, such as POST /oauth/token")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_host_that_cannot_lead_elsewhere_is_loopback() {
        let is_loopback = |host| format!("http://{host}").parse::<Address>().unwrap().is_loopback();
        for host in ["LOCALHOST", "127.0.0.2:80", "[::1]:80", "[::ffff:127.0.0.1]"] {
            assert!(is_loopback(host), "{host}");
        }
        for host in ["localhost.example", "127.0.0.1.example", "a.localhost", "192.0.2.1", "[::]"] {
            assert!(!is_loopback(host), "{host}");
        }
    }
}
