//! Where a webhook may point. An owner's URL must not turn the server into a way into the network
//! that it stands in.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use hyper::Uri;
use hyper_util::client::legacy::connect::dns::Name;
use tower_service::Service;

use crate::service::{Error, Result};

const MAX_URL_BYTES: usize = 2048;
const PRIVATE: &str = "points at a loopback, private or link-local address, which this server \
    refuses without --allow-private-webhooks";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    PublicOnly,
    Anywhere,
}

impl Reach {
    /// Refuses at once what can be seen from the URL. A name is judged at each connection.
    pub fn check(self, url: &str) -> Result<()> {
        let uri = url.parse::<Uri>().ok().filter(|_| url.len() <= MAX_URL_BYTES);
        let host = (uri.as_ref())
            .filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")))
            .and_then(|uri| uri.host().filter(|host| !host.is_empty()))
            .ok_or_else(|| {
                Error::invalid("url", "must be an http or https URL of 2048 bytes at most")
            })?;
        let private = match host.trim_matches(['[', ']']).parse() {
            Ok(address) => !is_public(address),
            Err(_) => host.eq_ignore_ascii_case("localhost"),
        };
        if private && self == Self::PublicOnly {
            return Err(Error::invalid("url", PRIVATE));
        }
        Ok(())
    }
}

/// The client connects only to what this returns, so a name cannot pass the check with one address
/// and then be used with another.
impl Service<Name> for Reach {
    type Response = std::vec::IntoIter<SocketAddr>;
    type Error = io::Error;
    type Future = BoxFuture<'static, io::Result<Self::Response>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, name: Name) -> Self::Future {
        let reach = *self;
        Box::pin(async move {
            let found = Vec::from_iter(tokio::net::lookup_host((name.as_str(), 0)).await?);
            if reach == Self::PublicOnly && !found.iter().all(|address| is_public(address.ip())) {
                return Err(io::Error::other(format!("the URL {PRIVATE}")));
            }
            Ok(found.into_iter())
        })
    }
}

fn is_public(address: IpAddr) -> bool {
    let embedded = |high: u16, low: u16| Ipv4Addr::from(u32::from(high) << 16 | u32::from(low));
    match address.to_canonical() {
        IpAddr::V4(v4) => !matches!(
            v4.octets(),
            [0 | 10 | 127 | 224.., ..]
                | [100, 64..=127, ..]
                | [169, 254, ..]
                | [172, 16..=31, ..]
                | [192, 0, 0 | 2, _]
                | [192, 168, ..]
                | [198, 18..=19, ..]
                | [198, 51, 100, _]
                | [203, 0, 113, _]
        ),
        IpAddr::V6(v6) => match v6.segments() {
            // NAT64 and 6to4 lead to the IPv4 address inside.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                is_public(embedded(high, low).into())
            }
            [0x2001, 0..=0x1ff | 0xdb8, ..] => false,
            [first, ..] => (0x2000..0x3fff).contains(&first),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_name_that_resolves_to_a_private_address_is_refused() {
        let resolve = |mut reach: Reach| reach.call("localhost".parse().unwrap());
        assert!(resolve(Reach::PublicOnly).await.unwrap_err().to_string().contains(PRIVATE));
        assert!(resolve(Reach::Anywhere).await.is_ok());
    }

    #[test]
    fn only_globally_routed_addresses_are_public() {
        let private = "0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.1 127.255.0.1 169.254.1.1 172.16.0.1 \
            172.31.255.255 192.168.1.1 198.18.0.1 224.0.0.1 255.255.255.255 :: ::1 ::127.0.0.1 \
            ::ffff:10.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 2002:7f00:1:: 2001::1 fc00::1 fe80::1 ff02::1";
        let public = "1.1.1.1 100.128.0.1 172.32.0.1 ::ffff:1.1.1.1 64:ff9b::101:101 2606:4700::1";
        for (addresses, expected) in [(private, false), (public, true)] {
            for address in addresses.split_whitespace() {
                assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
            }
        }
    }
}
