//! Patterns that choose requests by their route, and hosts by their name.

use std::str::FromStr;

use crate::check::Request;
use crate::check::history::fits;
use crate::value::{Object, read_from_text, schema};

pub const WRITE_METHODS: &[&str] = &["POST", "PUT", "PATCH", "DELETE"];

const MAX_HOST_BYTES: usize = 253;

read_from_text!(Route, WriteRoute, HostPattern);
schema!(WriteRoute as "RoutePattern", String);

/// A method and a path. In the path, `*` and `{name}` stand for one segment, and one `**` stands
/// for any number of them.
#[derive(Clone, derive_more::Display)]
#[display("{method} {path}")]
pub struct Route {
    pub method: &'static str,
    path: String,
}

impl Route {
    pub fn matches(&self, method: &str, path: &str) -> bool {
        self.parameters(method, path).is_some()
    }

    /// What stands in the place of each `{name}`, if the request is on this route.
    pub fn parameters(&self, method: &str, path: &str) -> Option<Object> {
        let mut wanted = Vec::from_iter(self.path.split('/'));
        let mut given = Vec::from_iter(path.split('/'));
        if let Some(at) = wanted.iter().position(|segment| *segment == "**") {
            wanted.remove(at);
            let extra = given.len().checked_sub(wanted.len())?;
            given.drain(at..at + extra);
        }
        let pairs = || wanted.iter().zip(&given);
        let fit = pairs().all(|(wanted, given)| name_in(wanted).is_some() || fits(wanted, given));
        let named = pairs().filter_map(|(w, given)| Some((name_in(w)?.into(), (*given).into())));
        (self.method == method && wanted.len() == given.len() && fit).then(|| named.collect())
    }

    pub fn covers(&self, request: &Request) -> bool {
        let short = request.path.strip_prefix(&*request.optional_prefix);
        short.into_iter().chain([&*request.path]).any(|path| self.matches(&request.method, path))
    }
}

fn name_in(segment: &str) -> Option<&str> {
    segment.strip_prefix('{')?.strip_suffix('}').filter(|name| !name.contains('}'))
}

impl FromStr for Route {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let read = || {
            let (method, path) = text.trim().split_once(' ')?;
            let mut methods = WRITE_METHODS.iter().chain(&["GET", "HEAD"]);
            let method = methods.find(|known| known.eq_ignore_ascii_case(method))?;
            let path = path.trim_start().to_owned();
            let is_a_path = path.starts_with('/') && !path.contains(['?', ' ']);
            (is_a_path && path.matches("**").count() <= 1).then_some(Self { method, path })
        };
        read().ok_or("must be a method and a path with no query, such as GET /v1/charges/*")
    }
}

#[derive(Clone, derive_more::Deref, derive_more::Display)]
pub struct WriteRoute(Route);

impl FromStr for WriteRoute {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let route = text.parse().ok().filter(|route: &Route| WRITE_METHODS.contains(&route.method));
        let problem =
            "must be a write's method and a path with no query, such as POST /oauth/token";
        route.map(Self).ok_or(problem)
    }
}

/// A host's name, in lower case. A `*` at its start stands for any text. It has a dot, so a name of
/// one word must end in one.
#[derive(Clone, PartialEq, Eq, derive_more::Display)]
pub struct HostPattern(String);

impl HostPattern {
    pub fn matches(&self, host: &str) -> bool {
        let pattern = self.0.trim_end_matches('.');
        pattern.strip_prefix('*').map_or(pattern == host, |ending| host.ends_with(ending))
    }
}

impl FromStr for HostPattern {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let name = text.strip_prefix('*').unwrap_or(text);
        let is_a_host = name.contains('.')
            && name.len() <= MAX_HOST_BYTES
            && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '_'));
        let problem =
            "must be a host's name with no port, such as api.example.com or *.example.com";
        is_a_host.then(|| Self(text.to_ascii_lowercase())).ok_or(problem)
    }
}
