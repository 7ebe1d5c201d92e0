//! Where an upstream's requests go: to a URL, or to the stub.

use std::net::IpAddr;
use std::str::FromStr;

use hyper::Uri;

use crate::value::{read_from_text, schema};

const MAX_URL_BYTES: usize = 2048;

read_from_text!(Address);
schema!(Address, String, max_length(Some(MAX_URL_BYTES)));

#[derive(Clone, derive_more::Display)]
#[display("{}{}", self.origin().as_deref().unwrap_or("stub"), self.base_path())]
pub enum Address {
    /// semel answers by itself.
    Stub,
    Url(Uri),
}

impl Address {
    /// The scheme, the host and the port.
    pub fn origin(&self) -> Option<String> {
        let Self::Url(url) = self else { return None };
        Some(format!("{}://{}", url.scheme()?, url.authority()?))
    }

    pub fn base_path(&self) -> &str {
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
